//! Predicted tags, checked against the corpus that they are for.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::conll::{Row, is_tag};
use super::{LabelledCorpus, Layout, somd, stack_overflow};
use crate::job::files::read_text;

const REMEDY: &str = "give predictions for the same sentences, in the same order";

/// Reads a CoNLL file, or a file with one sentence's tags on each line.
pub fn read_predictions(path: &Path, gold: &LabelledCorpus) -> Result<Vec<Vec<String>>> {
    parse(&read_text(path)?, gold).with_context(|| path.display().to_string())
}

pub(super) fn parse(text: &str, gold: &LabelledCorpus) -> Result<Vec<Vec<String>>> {
    let rows = (1..).zip(text.lines()).map(|(line, text)| Row { line, cells: text.split_ascii_whitespace().collect() });
    let rows: Vec<_> = rows.filter(|row| !row.cells.is_empty()).collect();
    if 2 * rows.iter().filter(|row| is_tag(row.cells[0])).count() < rows.len() {
        return from_conll(text, gold);
    }
    let tag = |row: &Row, column: usize| match gold.layout {
        Layout::Somd => somd::known_tag(row.cells[column]).with_context(|| format!("line {}", row.line)),
        _ => row.tag(column),
    };
    let tags = rows.iter().map(|row| (0..row.cells.len()).map(|column| tag(row, column)).collect());
    let tags = tags.collect::<Result<Vec<_>>>()?;
    check_lengths(&tags, rows.iter().map(|row| row.line), gold)?;
    Ok(tags)
}

fn from_conll(text: &str, gold: &LabelledCorpus) -> Result<Vec<Vec<String>>> {
    let LabelledCorpus { sentences, mut tags, .. } = LabelledCorpus::parse_as(text, true)?;
    check_lengths(&tags, sentences.iter().map(|sentence| sentence.first_line), gold)?;
    for (own, gold) in sentences.iter().zip(&gold.sentences) {
        let mut pairs = (own.first_line..).zip(own.words.iter().zip(&gold.words));
        if let Some((line, (word, expected))) = pairs.find(|(_, (word, expected))| word != expected) {
            bail!("line {line} has the token {word:?} where the labelled data has {expected:?}; {REMEDY}");
        }
    }
    if gold.is_stack_overflow_layout() {
        tags.iter_mut().flatten().for_each(stack_overflow::merge_type);
    }
    Ok(tags)
}

fn check_lengths(tags: &[Vec<String>], lines: impl Iterator<Item = usize>, gold: &LabelledCorpus) -> Result<()> {
    let total = gold.sentences.len();
    for (index, (tags, line)) in tags.iter().zip(lines).enumerate() {
        let Some(sentence) = gold.sentences.get(index) else {
            bail!("line {line} comes after all {total} sentences of the labelled data; {REMEDY}");
        };
        ensure!(
            tags.len() == sentence.words.len(),
            "the sentence at line {line} has {} tags, and the one at line {} of the labelled data has {} tokens; {REMEDY}",
            tags.len(),
            sentence.first_line,
            sentence.words.len()
        );
    }
    ensure!(
        tags.len() == total,
        "the file ends after {} of the labelled data's {total} sentences; {REMEDY}",
        tags.len()
    );
    Ok(())
}
