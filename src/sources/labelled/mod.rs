//! Labelled sentences from CoNLL files or SOMD's, and predictions for them.

mod conll;
mod predictions;
mod somd;
mod stack_overflow;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::job::files::read_text;
use crate::text::{Post, Word};
use conll::{Columns, Row};
pub use predictions::read_predictions;
pub use somd::SomdFiles;

const DOCUMENT_MARKER: &str = "-DOCSTART-";

#[derive(Debug, Default)]
pub struct LabelledCorpus {
    sentences: Vec<Sentence>,
    tags: Vec<Vec<String>>,
    /// The sentences of each post.
    posts: Vec<Range<usize>>,
    question_ids: BTreeSet<u64>,
    /// The posts that a header line calls answers.
    answers: BTreeSet<usize>,
    /// The posts that the corpus sets aside for development.
    development: BTreeSet<usize>,
    layout: Layout,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    #[default]
    Conll,
    StackOverflow,
    Somd,
}

#[derive(Debug)]
struct Sentence {
    first_line: usize,
    words: Vec<String>,
    in_code: Vec<bool>,
}

impl LabelledCorpus {
    pub fn read(path: &Path) -> Result<Self> {
        match SomdFiles::beside(path) {
            Some(files) => files.read(),
            None => Self::parse(&read_text(path)?).with_context(|| path.display().to_string()),
        }
    }

    /// Those that [`Self::read`] reads.
    pub fn files(path: &Path) -> Vec<PathBuf> {
        SomdFiles::beside(path).map_or(vec![path.to_owned()], |files| vec![files.text, files.labels, files.articles])
    }

    /// The text alone, as a model may see it.
    pub fn posts(&self) -> Vec<Post<'_>> {
        self.posts.iter().map(|post| self.sentences[post.clone()].iter().map(Sentence::words).collect()).collect()
    }

    /// The BIO tags of each sentence, in the order of [`Self::posts`].
    pub fn tags(&self) -> &[Vec<String>] {
        &self.tags
    }

    /// The threads that the header lines name. Only the StackOverflow layout has any.
    pub fn question_ids(&self) -> &BTreeSet<u64> {
        &self.question_ids
    }

    pub fn is_answer(&self, post: usize) -> bool {
        self.answers.contains(&post)
    }

    pub fn is_stack_overflow_layout(&self) -> bool {
        self.layout == Layout::StackOverflow
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    pub fn development(&self) -> &BTreeSet<usize> {
        &self.development
    }

    /// Makes a post of each run of `length` sentences.
    pub fn group_sentences(&mut self, length: usize) {
        let end = self.sentences.len();
        self.posts = (0..end).step_by(length).map(|start| start..end.min(start + length)).collect();
        self.development.clear();
    }

    fn parse(text: &str) -> Result<Self> {
        LabelledCorpus::parse_as(text, false)
    }

    fn parse_as(text: &str, is_predicted: bool) -> Result<Self> {
        let blocks = conll::blocks(text);
        let is_marker = |block: &[Row]| block[0].cells[0] == DOCUMENT_MARKER;
        let columns =
            Columns::find(blocks.iter().map(Vec::as_slice).filter(|block| !is_marker(block)).collect(), is_predicted)?;
        let is_stack_overflow_layout = blocks.iter().any(|block| stack_overflow::is_header(block));
        let has_posts = blocks
            .iter()
            .any(|block| is_marker(block) || is_stack_overflow_layout && stack_overflow::opens_post(block));

        let layout = if is_stack_overflow_layout { Layout::StackOverflow } else { Layout::Conll };
        let mut corpus = LabelledCorpus { layout, ..Default::default() };
        let (mut in_post, mut in_answer) = (false, false);
        for block in &blocks {
            if is_marker(block) {
                in_post = false;
            } else if is_stack_overflow_layout && stack_overflow::opens_post(block) {
                (in_post, in_answer) = (false, stack_overflow::opens_answer(block));
                corpus.question_ids.extend(stack_overflow::question_id(block));
            } else if !is_stack_overflow_layout || stack_overflow::is_prose(block) {
                corpus.push(block, &columns, in_post)?;
                corpus.answers.extend(in_answer.then_some(corpus.posts.len() - 1));
                in_post = has_posts;
            }
        }
        ensure!(!corpus.sentences.is_empty(), "there are only header lines; give a file with labelled sentences");
        Ok(corpus)
    }

    fn push(&mut self, block: &[Row], columns: &Columns, continues_post: bool) -> Result<()> {
        let mut tags = block.iter().map(|row| row.tag(columns.label)).collect::<Result<Vec<_>>>()?;
        if self.is_stack_overflow_layout() {
            tags.iter_mut().for_each(stack_overflow::merge_type);
        }
        self.tags.push(tags);
        self.sentences.push(Sentence {
            first_line: block[0].line,
            words: block.iter().map(|row| row.cells[columns.token].to_owned()).collect(),
            in_code: block.iter().map(|row| self.is_stack_overflow_layout() && stack_overflow::in_code(row)).collect(),
        });
        let end = self.sentences.len();
        match self.posts.last_mut() {
            Some(post) if continues_post => post.end = end,
            _ => self.posts.push(end - 1..end),
        }
        Ok(())
    }
}

impl Sentence {
    fn words(&self) -> Vec<Word<'_>> {
        self.words.iter().zip(&self.in_code).map(|(text, &in_code)| Word { text, in_code }).collect()
    }
}

#[cfg(test)]
mod tests;
