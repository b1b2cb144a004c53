//! Computes the CRF's features of each word. A saved model has weights for these names, so keep their spelling.

use std::sync::LazyLock;

use regex::RegexSet;
use serde::{Deserialize, Serialize};

use super::Gazetteer;
use crate::text::Word;

const LONGEST_AFFIX: usize = 4;
/// A longer word is represented by its start and its affixes.
const LONGEST_WORD: usize = 60;

const PATTERNS: [(&str, &str); 20] = [
    ("call", r"[A-Za-z0-9_]\(.*\);?$"),
    ("member", r"^[A-Za-z_$@][A-Za-z0-9_]*((\.|::|->|#)[A-Za-z_][A-Za-z0-9_]*)+"),
    ("lower camel", r"^[a-z]+[A-Z]"),
    ("upper camel", r"^[A-Z][a-z]+[A-Z]"),
    ("snake", r"[A-Za-z0-9]_[A-Za-z0-9]"),
    ("constant", r"^[A-Z][A-Z0-9]*(_[A-Z0-9]+)+$"),
    ("accessor", r"(^|\.)(get|set|is|has|on|to|add|create)[A-Z_]"),
    ("sigil", r"^[$@_]+[A-Za-z]"),
    ("markup", r"^</?[A-Za-z][^>]*>$"),
    ("generic", r"^[A-Za-z]+<.*>$"),
    ("index", r"[A-Za-z0-9_]\[.*\]"),
    ("operator", r"[=+*|&;{}]"),
    ("option", r"^--?[A-Za-z]"),
    ("file", r"^[^() ]+\.[a-z][a-z0-9]{0,4}$"),
    ("extension", r"^\*?\.[A-Za-z0-9]{1,6}$"),
    ("path", r"^[^:]*[/\\].*[/\\]|^[A-Za-z]:\\"),
    ("address", r"^(https?://|www\.)|\.(com|org|io)$"),
    ("version", r"^[vV]?[0-9]+(\.([0-9]+|[xX]))+"),
    ("number", r"^[-+]?[0-9][0-9.,]*[A-Za-z%]{0,2}$|^0x[0-9A-Fa-f]+$"),
    ("quoted", r#"^["'].*["']$"#),
];

static PATTERN_SET: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(PATTERNS.map(|(_, pattern)| pattern)).expect("the patterns are valid"));

/// The feature groups that can be switched off. Orthographic features are always used.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FeatureGroups {
    pub context: bool,
    pub markup: bool,
    pub patterns: bool,
    pub gazetteers: bool,
}

impl Default for FeatureGroups {
    fn default() -> Self {
        FeatureGroups { context: true, markup: true, patterns: true, gazetteers: true }
    }
}

impl FeatureGroups {
    /// Returns the names of each word's features.
    pub(super) fn word_features(self, words: &[Word], tags: &Gazetteer, mentions: &Gazetteer) -> Vec<Vec<String>> {
        let lowered = Vec::from_iter(words.iter().map(|word| format!("{:.LONGEST_WORD$}", word.text).to_lowercase()));
        let shapes = Vec::from_iter(words.iter().map(|word| shape(word.text)));
        let of_word = |(at, word): (usize, &Word)| {
            let near = |offset: isize| at.checked_add_signed(offset).filter(|at| *at < words.len());
            let [lower, shape] = [&lowered, &shapes].map(|all| move |offset| near(offset).map_or("", |at| &all[at]));
            let mut names = orthography(word.text);
            names.extend([format!("lower={}", lower(0)), format!("shape={}", shape(0))]);
            if self.context {
                names.extend([-2, -1, 1, 2].map(|offset| format!("lower{offset:+}={}", lower(offset))));
                names.extend([-1, 1].map(|offset| format!("shapes{offset:+}={} {}", shape(offset), shape(0))));
                names.extend([-1, 1].map(|offset| format!("beside{offset:+}={} {}", lower(offset), shape(0))));
                names.extend([-1, 1].map(|offset| format!("pair{offset:+}={} {}", lower(offset), lower(0))));
            }
            if self.markup {
                let in_code = [-1, 0, 1].map(|offset| u8::from(near(offset).is_some_and(|at| words[at].in_code)));
                names.push(format!("code={in_code:?}"));
                names.extend(word.in_code.then(|| format!("code shape={}", shape(0))));
            }
            if self.patterns {
                names.extend(
                    PATTERN_SET.matches(word.text).iter().map(|index| format!("pattern={}", PATTERNS[index].0)),
                );
            }
            names
        };
        let mut features = Vec::from_iter(words.iter().enumerate().map(of_word));
        for (list, gazetteer) in [("tag", tags), ("mention", mentions)].into_iter().filter(|_| self.gazetteers) {
            for (range, known) in gazetteer.matches(words) {
                let place = |at| {
                    if range.len() == 1 {
                        "alone"
                    } else if at == range.start {
                        "first"
                    } else {
                        "later"
                    }
                };
                range.clone().for_each(|at| features[at].push(format!("{list} {}={known}", place(at))));
            }
        }
        features
    }
}

fn orthography(word: &str) -> Vec<String> {
    let letters = Vec::from_iter(word.to_lowercase().chars());
    let mut names = vec![format!("word={word:.LONGEST_WORD$}"), format!("length={}", letters.len().max(1).ilog2())];
    for length in 1..=LONGEST_AFFIX.min(letters.len().saturating_sub(1)) {
        names.push(format!("prefix={}", String::from_iter(&letters[..length])));
        names.push(format!("suffix={}", String::from_iter(&letters[letters.len() - length..])));
    }
    // The last part of a name, such as `Exception` or `xml`, often tells its type.
    let stem = word.trim_end_matches(|letter: char| !letter.is_alphabetic());
    let last_part =
        stem.rfind(|letter: char| !letter.is_lowercase()).map(|at| &stem[at..]).filter(|part| *part != stem);
    names.extend(last_part.map(|part| format!("last part={part:.LONGEST_WORD$}")));
    names
}

/// Returns the word's shape. For example, `getName2()` has the shape `aAa0()`.
fn shape(word: &str) -> String {
    let class = |letter: char| match letter {
        _ if letter.is_uppercase() => 'A',
        _ if letter.is_alphabetic() => 'a',
        _ if letter.is_numeric() => '0',
        _ => letter,
    };
    let mut classes = Vec::from_iter(word.chars().map(class));
    classes.dedup();
    // A long shape keeps only its ends.
    classes.drain(classes.len().min(3)..classes.len().saturating_sub(3).max(classes.len().min(3)));
    String::from_iter(classes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::taggers::LabelledPost;

    #[test]
    fn each_group_adds_its_own_features() {
        let words =
            [("Visual", false), ("Studio", false), ("getName()", true)].map(|(text, in_code)| Word { text, in_code });
        let posts = LabelledPost::of(vec![vec![words.to_vec()]], &[["B-App", "I-App", "O"].map(String::from).into()]);
        let (tags, mentions) =
            (Gazetteer::of_tags([("visual-studio".into(), 20)].into()), Gazetteer::of_mentions(posts.iter()));
        let none = FeatureGroups { context: false, markup: false, patterns: false, gazetteers: false };
        let has = |groups: FeatureGroups, at: usize, name: &str| {
            groups.word_features(&words, &tags, &mentions)[at].contains(&name.into())
        };
        assert!(has(none, 2, "shape=aAa()") && has(none, 2, "last part=Name"));
        for (groups, at, name) in [
            (FeatureGroups { context: true, ..none }, 1, "lower-1=visual"),
            (FeatureGroups { markup: true, ..none }, 1, "code=[0, 0, 1]"),
            (FeatureGroups { patterns: true, ..none }, 2, "pattern=call"),
            (FeatureGroups { gazetteers: true, ..none }, 0, "tag first=2"),
            (FeatureGroups { gazetteers: true, ..none }, 1, "mention later=mostly App"),
        ] {
            assert!(has(groups, at, name) && !has(none, at, name), "{name}");
        }
    }
}
