//! Weighs the evidence on whether a name is that of a package, which SoMeSci calls a `PlugIn`, or of an application.
//!
//! The classifier reads one sentence at a time, but an article often says only once that its software is an R package.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;

use crate::job::files;
use crate::text::Word;

pub const FILE: &str = "packages.json";

// Each of these is added to the log-odds of a package. They were chosen by cross-validation over SoMeSci's articles.
const LISTED_PACKAGE: f32 = 3.0;
const LISTED_APPLICATION: f32 = -2.0;
const PACKAGE_OF_HOST: f32 = 3.0;
const PLUG_IN: f32 = 2.0;
const IN_REPOSITORY: f32 = 2.0;

// A cue must lie within this many words of the name.
const REPOSITORY_REACH: usize = 60;
const WORDS_BEFORE: usize = 5;
const WORDS_AFTER: usize = 8;
const HOSTS: [&str; 18] = [
    "r",
    "bioconductor",
    "cran",
    "python",
    "matlab",
    "octave",
    "perl",
    "julia",
    "java",
    "stata",
    "spss",
    "spm",
    "excel",
    "imagej",
    "fiji",
    "cytoscape",
    "arcgis",
    "arcview",
];
const PACKAGES: [&str; 8] =
    ["package", "packages", "library", "libraries", "module", "modules", "toolbox", "toolboxes"];
const PLUG_INS: [&str; 7] = ["plugin", "plugins", "plug", "macro", "macros", "extension", "addon"];
const REPOSITORIES: [&str; 3] = ["cran", "bioconductor", "pypi"];
const REPOSITORY_ADDRESSES: [&str; 2] = ["cran.r", "bioconductor.org"];

/// Maps the [`key`] of each listed name to whether it is a package. The others are applications.
#[derive(Default)]
pub struct Packages(BTreeMap<String, bool>);

impl Packages {
    /// Reads the sure names of tables that `make names` built. Of two tables, the earlier wins.
    pub fn of_name_tables<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<Self> {
        let mut listed = BTreeMap::new();
        for path in paths {
            for line in files::read_text(path)?.lines() {
                if let [key, "sure", _, kind @ ("Library" | "Application")] = Vec::from_iter(line.split('\t'))[..] {
                    listed.entry(key.to_owned()).or_insert(kind == "Library");
                }
            }
        }
        Ok(Packages(listed))
    }

    pub fn load(folder: &Path) -> Result<Self> {
        files::read_json(&folder.join(FILE)).map(Packages)
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        files::write(&folder.join(FILE), serde_json::to_vec(&self.0)?)
    }

    /// Returns the evidence for a package, as log-odds. Each of the name's `mentions` is a sentence and a place in it.
    pub fn log_odds<'a>(&self, key: &str, mentions: impl Iterator<Item = (&'a [Word<'a>], Range<usize>)>) -> f32 {
        let listed =
            self.0.get(key).map_or(0.0, |is_package| if *is_package { LISTED_PACKAGE } else { LISTED_APPLICATION });
        let either = |one: [f32; 3], other: [f32; 3]| [0, 1, 2].map(|cue| one[cue].max(other[cue]));
        listed + mentions.map(|(words, name)| cues(words, name)).fold([0.0; 3], either).iter().sum::<f32>()
    }
}

/// Spellings that differ only in case, spaces, hyphens or underscores have one key.
pub fn key(name: &[Word]) -> String {
    name.iter().filter(|word| !["-", "_"].contains(&word.text)).map(|word| word.text.to_lowercase()).collect()
}

/// Returns the weight of each of the three cues that the words around a name hold, and 0 for each that they lack.
fn cues(words: &[Word], name: Range<usize>) -> [f32; 3] {
    let around = |before: usize, after: usize| {
        let (before, after) =
            (&words[name.start.saturating_sub(before)..name.start], words[name.end..].iter().take(after));
        let lower = |word: &Word| word.text.to_lowercase();
        Vec::from_iter(before.iter().map(lower).chain([String::new()]).chain(after.map(lower)))
    };
    let (near, wider) = (around(WORDS_BEFORE, WORDS_AFTER), around(REPOSITORY_REACH, REPOSITORY_REACH));
    let has = |words: &[String], list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    // This finds both "an R package" and "a package for R".
    let has_host = |at: usize| {
        let after = &near[at + 1..near.len().min(at + 3)];
        has(&near[at.saturating_sub(3)..at], &HOSTS) || has(after, &HOSTS) && has(&after[..1], &["for", "in", "of"])
    };
    let is_address = |word: &String| REPOSITORY_ADDRESSES.iter().any(|address| word.contains(address));
    [
        ((0..near.len()).any(|at| has(&near[at..=at], &PACKAGES) && has_host(at)), PACKAGE_OF_HOST),
        (has(&near, &PLUG_INS), PLUG_IN),
        (has(&wider, &REPOSITORIES) || wider.iter().any(is_address), IN_REPOSITORY),
    ]
    .map(|(holds, weight)| if holds { weight } else { 0.0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_sentence_or_a_list_speaks_for_all_the_mentions_of_a_name() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs_err::write(file.path(), "lme4\tsure\tlme4\tLibrary\nspss\tsure\tSPSS\tApplication\ngo\tword\tGo\tLibrary\n")
            .unwrap();
        let packages = Packages::of_name_tables([file.path()].into_iter()).unwrap();
        let odds = |key: &str, sentences: &[&str]| {
            let words = Vec::from_iter(
                sentences.iter().map(|own| Vec::from_iter(own.split(' ').map(|text| Word { text, in_code: false }))),
            );
            packages.log_odds(key, words.iter().map(|words| (&words[..], 0..1)))
        };
        assert_eq!(["lme4", "spss", "go"].map(|key| odds(key, &["X ran"])), [LISTED_PACKAGE, LISTED_APPLICATION, 0.0]);
        assert_eq!(odds("x", &["X ran", "X is an R package", "X is a package for R"]), PACKAGE_OF_HOST);
        assert_eq!(odds("x", &["X is a software package"]), 0.0);
        assert_eq!(odds("x", &["X is a plugin", "X is on CRAN"]), PLUG_IN + IN_REPOSITORY);
    }
}
