//! Labelled sentences from CoNLL files or SOMD's, and predictions for them.

mod built_in;
mod conll;
mod joined;
mod predictions;
mod somd;
mod stack_overflow;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::job::files::read_text;
use crate::text::{Post, Word};
pub use built_in::labelled_threads;
use conll::{Columns, Row, is_marker};
pub use predictions::read_predictions;
pub use somd::SomdFiles;

#[derive(Debug, Default)]
pub struct LabelledCorpus {
    sentences: Vec<Sentence>,
    tags: Vec<Vec<String>>,
    /// The sentences of each post.
    posts: Vec<Range<usize>>,
    /// The weight of each post in training. Those past its end have 1.
    weights: Vec<f64>,
    question_ids: BTreeSet<u64>,
    /// The posts that a header line calls answers.
    answers: BTreeSet<usize>,
    /// The posts that the corpus sets aside for development.
    development: BTreeSet<usize>,
    layout: Layout,
    /// How many columns its CoNLL file has.
    columns: usize,
    /// The last column of the StackOverflow corpus's four, for every token.
    markup: Vec<String>,
    has_rebuilt_labels: bool,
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

    /// What must be said of its labels beside any score on them.
    pub fn label_note(&self) -> Option<String> {
        self.has_rebuilt_labels.then(|| built_in::SOMD_TEST_NOTE.to_owned())
    }

    /// Gives predicted tags the types that this corpus's own got when they were read, and their letter case.
    pub fn align_types(&self, predicted: &mut [Vec<String>]) {
        let own: BTreeSet<&str> = self.tags.iter().flatten().filter_map(|tag| tag.get(2..)).collect();
        for tag in predicted.iter_mut().flatten() {
            if self.is_stack_overflow_layout() {
                stack_overflow::merge_type(tag);
            }
            let foreign = tag.get(2..).filter(|kind| !own.contains(kind));
            if let Some(kind) = foreign.and_then(|kind| own.iter().find(|own| own.eq_ignore_ascii_case(kind))) {
                tag.replace_range(2.., kind);
            }
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let blocks = conll::blocks(text);
        let mut corpus = LabelledCorpus::of_blocks(&blocks, &Columns::find(&blocks)?)?;
        if corpus.is_stack_overflow_layout() {
            corpus.tags.iter_mut().flatten().for_each(stack_overflow::merge_type);
        }
        Ok(corpus)
    }

    /// Its types are as the file has them.
    fn of_blocks(blocks: &[Vec<Row>], columns: &Columns) -> Result<Self> {
        let is_stack_overflow_layout = blocks.iter().any(|block| stack_overflow::is_header(block));
        let has_posts = blocks
            .iter()
            .any(|block| is_marker(block) || is_stack_overflow_layout && stack_overflow::opens_post(block));

        let layout = if is_stack_overflow_layout { Layout::StackOverflow } else { Layout::Conll };
        let mut corpus = LabelledCorpus { layout, columns: columns.count, ..Default::default() };
        let (mut in_post, mut in_answer) = (false, false);
        for block in blocks {
            if is_marker(block) {
                in_post = false;
            } else if is_stack_overflow_layout && stack_overflow::opens_post(block) {
                (in_post, in_answer) = (false, stack_overflow::opens_answer(block));
                corpus.question_ids.extend(stack_overflow::question_id(block));
            } else if !is_stack_overflow_layout || stack_overflow::is_prose(block) {
                corpus.push(block, columns, in_post)?;
                corpus.answers.extend(in_answer.then_some(corpus.posts.len() - 1));
                in_post = has_posts;
            }
        }
        ensure!(!corpus.sentences.is_empty(), "there are only header lines; give a file with labelled sentences");
        Ok(corpus)
    }

    fn push(&mut self, block: &[Row], columns: &Columns, continues_post: bool) -> Result<()> {
        self.tags.push(block.iter().map(|row| row.tag(columns.label)).collect::<Result<_>>()?);
        if columns.has_markup {
            self.markup.extend(block.iter().map(|row| row.cells[stack_overflow::MARKUP_COLUMN].to_owned()));
        }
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
