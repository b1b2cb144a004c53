//! `fetch` downloads the labelled corpora, and a dump if one is named.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use sevenz_rust2::{Archive, Password};

use super::{GlobalSettings, Input, Run, Stage};
use crate::job::{Checksum, Counts, Download, Outcome, Scope, redact};

const SO_NER_URL: &str = "https://raw.githubusercontent.com/jeniyat/StackOverflowNER/\
    d1f408d235fcfbb268f028ef53162398ecb8a328/resources/annotated_ner_data";
const SOMD_URL: &str = "https://raw.githubusercontent.com/thuynguyen2003/\
    NER-Three-Stage-Framework-for-Software-Mention-Recognition/8617eb3810ac080b222afef9e6e73c08bc3a3daf/data";
const DUMP_URL: &str = "https://archive.org/download/stackexchange";

/// Each entry has a file's path below its corpus's URL, and its SHA-256.
const SO_NER_FILES: &[(&str, &str)] = &[
    ("StackOverflow/train.txt", "dd10a161731f2eb3270af6643dbcd4a5a665face786b17549cceec1846745c93"),
    ("StackOverflow/dev.txt", "96d7427f9bcc91a73f21a2476b87c14e280efb3a027c53ece261cbe5bac9e157"),
    ("StackOverflow/test.txt", "e09ae70248e772e3794520dcb4a51d5ff8375d088506af40ebed302830ab4c50"),
    ("GitHub/GH_test_set.txt", "e69695d960b056ce1cd3689074b073aa48d2c94e656582a04c88834f0573b21b"),
];
const SOMD_FILES: &[(&str, &str)] = &[
    ("subtask1_train.data.txt", "0577878427ecf233bf08b55054792f282b089defd7dfd248b64b052421be05f0"),
    ("subtask1_train.labels.txt", "a120f8f38e857d5932ab6c52ca8a312e87d9469034ede913b247e9a1cbee10a9"),
    ("subtask1_test.data.txt", "57b255675a5ec2f7057860369c0e626fa25b1d0f386ed4204f2f0dd632bcfd5b"),
];

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fetch {
    /// These are folders or single files, named by their paths under the job's `data`.
    corpora: Vec<String>,
    /// This names an archive. There is none by default, since Stack Overflow's has 23 GB.
    dump: Option<String>,
    dump_sha256: Option<String>,
    #[serde(skip_serializing)]
    so_ner_url: String,
    #[serde(skip_serializing)]
    somd_url: String,
    #[serde(skip_serializing)]
    dump_url: String,
}

impl Default for Fetch {
    fn default() -> Self {
        Fetch {
            corpora: vec!["so-ner".to_owned(), "somd".to_owned()],
            dump: None,
            dump_sha256: None,
            so_ner_url: SO_NER_URL.to_owned(),
            somd_url: SOMD_URL.to_owned(),
            dump_url: DUMP_URL.to_owned(),
        }
    }
}

struct Source<'a> {
    /// The path is relative to the stage's folder.
    path: PathBuf,
    url: String,
    sha256: Option<&'a str>,
}

impl<'a> Source<'a> {
    fn new(folder: &str, base_url: &str, remote_path: &str, sha256: Option<&'a str>) -> Self {
        let path = Path::new(folder).join(Path::new(remote_path).file_name().unwrap_or_default());
        Source { path, url: format!("{}/{remote_path}", base_url.trim_end_matches('/')), sha256 }
    }

    fn is_in(&self, corpus: &str) -> bool {
        self.path.starts_with(corpus)
    }
}

impl Stage for Fetch {
    fn check(&self) -> Result<()> {
        for corpus in &self.corpora {
            let is_known = self.labelled().any(|source| source.is_in(corpus));
            ensure!(is_known, "corpora has {corpus}; give so-ner, somd, or one file such as so-ner/train.txt");
        }
        let is_archive = |name: &str| name.ends_with(".7z") && !name.starts_with('.') && !name.contains(['/', '\\']);
        ensure!(
            self.dump.as_deref().is_none_or(is_archive),
            "dump is an archive's name, such as beer.stackexchange.com.7z; the rest of its address goes in dump_url"
        );
        if let Some(sum) = &self.dump_sha256 {
            let is_sum = sum.len() == 64 && sum.bytes().all(|digit| digit.is_ascii_hexdigit());
            ensure!(is_sum && self.dump.is_some(), "dump_sha256 is 64 hexadecimal digits, and goes with dump");
        }
        for (key, url) in [("so_ner", &self.so_ner_url), ("somd", &self.somd_url), ("dump", &self.dump_url)] {
            // The message leaves the URL out, since the password in a malformed one cannot be found and hidden.
            let is_url = (url.starts_with("https://") || url.starts_with("http://"))
                && !url.contains(|letter: char| letter.is_whitespace() || letter == '"');
            ensure!(is_url, "{key}_url is not an http or https URL; write a space in it as %20, and a quote as %22");
        }
        Ok(())
    }

    fn inputs(&self, _: &GlobalSettings) -> Vec<Input> {
        Vec::new()
    }

    fn scope(&self) -> Scope {
        Scope::Downloads
    }

    fn find_damage(&self, folder: &Path) -> Option<String> {
        let unverified = self.chosen().into_iter().find(|source| source.sha256.is_none())?;
        let path = folder.join(&unverified.path);
        (path.exists() && check_archive(&path).is_err())
            .then(|| format!("{} is not a whole archive", unverified.path.display()))
    }

    fn run(&self, run: &Run) -> Result<Outcome> {
        let (sources, mut downloaded) = (self.chosen(), 0);
        for source in &sources {
            let path = run.folder().join(&source.path);
            let sum = source.sha256.map(Checksum::sha256);
            let download = Download { url: &source.url, bearer_token: None, sum, check_format: &check_archive };
            if source.sha256.is_none() && path.exists() && check_archive(&path).is_err() {
                set_aside(&path)?;
            }
            if path.symlink_metadata().is_ok() {
                let remedy = "replace it with an unchanged copy, or remove it to download one";
                download.check(&path).map_err(|cause| anyhow!("{}: {cause:#}; {remedy}", path.display()))?;
                continue;
            }
            fs_err::create_dir_all(path.parent().context("a download lies in a folder")?)?;
            download.save(&path).map_err(|cause| {
                anyhow!(
                    "cannot download {}: {cause:#}\n{}",
                    redact(&source.url),
                    manual_instructions(&sources, run.folder())
                )
            })?;
            downloaded += 1;
        }
        let (files, checked) = (sources.len(), sources.iter().filter(|source| source.sha256.is_some()).count());
        let counts = [("files", files), ("downloaded", downloaded), ("checked", checked)];
        Ok(Outcome {
            counts: Counts::from(counts.map(|(name, count)| (name.to_owned(), count as u64))),
            summary: format!("{files} files, {downloaded} downloaded, {checked} checked by SHA-256"),
            ..Outcome::default()
        })
    }
}

impl Fetch {
    fn labelled(&self) -> impl Iterator<Item = Source<'_>> {
        let corpora = [("so-ner", &self.so_ner_url, SO_NER_FILES), ("somd", &self.somd_url, SOMD_FILES)];
        corpora.into_iter().flat_map(|(folder, url, files)| {
            files.iter().map(move |(remote_path, sha256)| Source::new(folder, url, remote_path, Some(sha256)))
        })
    }

    fn chosen(&self) -> Vec<Source<'_>> {
        let dump = self.dump.iter().map(|name| Source::new("dumps", &self.dump_url, name, self.dump_sha256.as_deref()));
        self.labelled().filter(|source| self.corpora.iter().any(|corpus| source.is_in(corpus))).chain(dump).collect()
    }
}

/// Renames a damaged archive to a name that nothing reads. It is kept, since it may be a user's only copy of most of a
/// dump.
fn set_aside(path: &Path) -> Result<()> {
    let mut names = (1..).map(|number| path.with_added_extension(format!("damaged-{number}")));
    let free = names.find(|name| name.symlink_metadata().is_err()).expect("the names do not end");
    note!("fetch: {} is not a whole archive, and is kept as {}", path.display(), free.display());
    Ok(fs_err::rename(path, free)?)
}

/// Checks that an archive is whole by reading its index, which lies at its end and has a checksum of its own.
fn check_archive(path: &Path) -> Result<()> {
    let index = Archive::read(&mut fs_err::File::open(path)?, &Password::empty());
    ensure!(index.is_ok(), "it is not a whole 7z archive, but a part of one or something else, such as a login page");
    Ok(())
}

fn manual_instructions(sources: &[Source], folder: &Path) -> String {
    let placed = sources.iter().map(|source| (folder.join(&source.path), redact(&source.url)));
    let lines =
        placed.filter(|(path, _)| !path.exists()).map(|(path, url)| format!("\n  {}  from {url}", path.display()));
    format!("Run again to go on, or put these files in place and run again:{}", lines.collect::<String>())
}
