//! Reads and writes SOMD's layout.
//!
//! It has a sentence on each line of `NAME.data.txt`, and its tags on the same line of `NAME.labels.txt`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::built_in::{SOMD_TEST_LABELS, SomdSplit};
use super::corpus::{LabelledCorpus, Layout, Sentence};
use crate::job::files::{self, read_text};

const TEXT_SUFFIX: &str = ".data.txt";
const LABELS_SUFFIX: &str = ".labels.txt";
const ARTICLES_SUFFIX: &str = ".articles.tsv";
const SOFTWARE_KINDS: [&str; 5] =
    ["Application", "OperatingSystem", "PlugIn", "ProgrammingEnvironment", "SoftwareCoreference"];
const MENTION_KINDS: [&str; 4] = ["Creation", "Deposition", "Mention", "Usage"];

/// The files of one split.
pub struct SomdFiles {
    pub text: PathBuf,
    /// This file may be absent for SOMD's published test text, whose labels are built in.
    pub labels: PathBuf,
    /// This file may be absent. The articles of SOMD's published texts are built in, and in any other text each
    /// sentence then stands alone.
    pub articles: PathBuf,
}

impl SomdFiles {
    pub fn named(folder: &Path, name: &str) -> Self {
        let [text, labels, articles] =
            [TEXT_SUFFIX, LABELS_SUFFIX, ARTICLES_SUFFIX].map(|suffix| folder.join(format!("{name}{suffix}")));
        SomdFiles { text, labels, articles }
    }

    /// Returns the files that go with a file of text or labels.
    pub fn beside(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let name = name.strip_suffix(TEXT_SUFFIX).or_else(|| name.strip_suffix(LABELS_SUFFIX))?;
        Some(SomdFiles::named(path.parent()?, name))
    }

    /// Whether there are sentences, and tags for them.
    pub fn is_labelled(&self) -> Result<bool> {
        if self.labels.exists() || !self.text.exists() {
            return Ok(self.labels.exists());
        }
        Ok(published(&rows(&read_text(&self.text)?)).is_some_and(|split| split.labels.is_some()))
    }

    pub fn read(&self) -> Result<LabelledCorpus> {
        let layout =
            || format!("SOMD's layout has the files NAME{TEXT_SUFFIX} and NAME{LABELS_SUFFIX}; name CoNLL otherwise");
        let text = read_text(&self.text).with_context(layout)?;
        let sentences = rows(&text);
        let published = published(&sentences);
        let labels = match published.and_then(|split| split.labels) {
            Some(built_in) if !self.labels.exists() => built_in.to_owned(),
            _ => read_text(&self.labels).with_context(layout)?,
        };
        let tags = rows(&labels);
        let (text_name, labels_name) = (self.text.display(), self.labels.display());
        let mut corpus = LabelledCorpus { layout: Layout::Somd, ..Default::default() };
        for ((first_line, words), (line, tags)) in sentences.iter().zip(&tags) {
            let known = tags.iter().map(|tag| known_tag(tag)).collect::<Result<Vec<_>>>();
            ensure!(
                words.len() == tags.len(),
                "{labels_name}, line {line} has {} tags, and {text_name}, line {first_line} has {} tokens; \
                 give each token one tag, with spaces between them",
                tags.len(),
                words.len()
            );
            corpus.tags.push(known.with_context(|| format!("{labels_name}, line {line}"))?);
            let (in_code, words) = (vec![false; words.len()], words.iter().map(|word| word.to_string()).collect());
            corpus.sentences.push(Sentence { first_line: *first_line, words, in_code });
        }
        for (longer, name, other) in [(&sentences, &text_name, &labels_name), (&tags, &labels_name, &text_name)] {
            if let Some((line, _)) = longer.get(corpus.tags.len()) {
                bail!("{name}, line {line} comes after the end of {other}; give both files the same sentences");
            }
        }
        ensure!(!sentences.is_empty(), "{text_name} has no sentences; put one on each line");
        corpus.has_rebuilt_labels = corpus.tags.iter().map(|tags| tags.join(" ")).eq(SOMD_TEST_LABELS.lines());
        let articles = match (self.articles.exists(), published) {
            (true, _) => parse_articles(&read_text(&self.articles)?, &self.articles, sentences.len())?,
            (false, Some(split)) => parse_articles(split.articles, &self.articles, sentences.len())?,
            (false, None) => vec![(1, false); sentences.len()],
        };
        for (length, is_development) in articles {
            let start = corpus.posts.last().map_or(0, |post| post.end);
            corpus.development.extend(is_development.then_some(corpus.posts.len()));
            corpus.posts.push(start..start + length);
        }
        Ok(corpus)
    }

    /// Writes the posts of `corpus` at `indices`, each as an article, and returns their number of sentences.
    pub fn write(&self, corpus: &LabelledCorpus, indices: &[usize]) -> Result<usize> {
        let posts = indices.iter().map(|index| corpus.posts[*index].clone());
        let lines =
            |line: &dyn Fn(usize) -> String| posts.clone().flatten().map(|at| line(at) + "\n").collect::<String>();
        files::write(&self.text, lines(&|at| corpus.sentences[at].words.join(" ")))?;
        files::write(&self.labels, lines(&|at| corpus.tags[at].join(" ")))?;
        let lengths: String = posts.clone().map(|post| format!("{}\n", post.len())).collect();
        files::write(&self.articles, format!("sentences\n{lengths}"))?;
        Ok(posts.map(|post| post.len()).sum())
    }
}

/// Returns the number and the words of each line that has any.
fn rows(text: &str) -> Vec<(usize, Vec<&str>)> {
    let rows = (1..).zip(text.lines().map(|line| line.split_ascii_whitespace().collect::<Vec<_>>()));
    rows.filter(|(_, words)| !words.is_empty()).collect()
}

/// Returns the published split that has these sentences, if any does.
fn published(sentences: &[(usize, Vec<&str>)]) -> Option<SomdSplit> {
    SomdSplit::of(sentences.iter().map(|(_, words)| words.len()))
}

/// Returns the tag in the corpus's own letter case. Fails if it is not one of SOMD's.
pub(super) fn known_tag(tag: &str) -> Result<String> {
    let among = |names: &[&'static str], name: &str| names.iter().copied().find(|own| own.eq_ignore_ascii_case(name));
    let typed = || {
        let (prefix, name) = tag.split_once('-')?;
        let (software, mention) = name.split_once('_')?;
        let (software, mention) = (among(&SOFTWARE_KINDS, software)?, among(&MENTION_KINDS, mention)?);
        Some(format!("{}-{software}_{mention}", among(&["B", "I"], prefix)?))
    };
    among(&["O"], tag).map(String::from).or_else(typed).with_context(|| {
        let (software, mention) = (SOFTWARE_KINDS.join(", "), MENTION_KINDS.join(", "));
        format!("{tag:?} is not a label of SOMD; write O, or B- or I-, one of {software}, then _ and one of {mention}")
    })
}

/// Returns each article's number of sentences, and whether it is in the development split.
fn parse_articles(text: &str, path: &Path, sentences: usize) -> Result<Vec<(usize, bool)>> {
    let shown = path.display();
    let cells = |line: &str| {
        Vec::from_iter(line.split(['\t', ',', ';']).map(|cell| cell.trim().trim_matches('"').to_lowercase()))
    };
    let mut rows = (1..).zip(text.lines().map(cells)).filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty()));
    let column = |cells: &[String], name: &str| cells.iter().position(|cell| cell == name);
    let (length, first, split) = rows
        .find_map(|(_, cells)| {
            Some((column(&cells, "sentences")?, column(&cells, "first_line"), column(&cells, "somesci_split")))
        })
        .with_context(|| format!("{shown} has no column named sentences; restore the file, or remove it"))?;
    let mut listed = 0;
    let article = |(line, cells): (usize, Vec<String>)| {
        let count =
            cells.get(length).and_then(|cell| cell.parse().ok()).filter(|count| (1..=sentences).contains(count));
        let count = count.with_context(|| format!("{shown}, line {line}: sentences must be from 1 to {sentences}"))?;
        let follows = first.is_none_or(|first| cells.get(first) == Some(&(listed + 1).to_string()));
        ensure!(follows, "{shown}, line {line}: first_line must be {}; sort the rows by it", listed + 1);
        listed += count;
        Ok((count, split.and_then(|split| cells.get(split)).is_some_and(|cell| cell == "devel")))
    };
    let articles = rows.map(article).collect::<Result<Vec<_>>>()?;
    ensure!(listed == sentences, "{shown} lists {listed} sentences, and the text has {sentences}; mend or remove it");
    Ok(articles)
}
