//! Reads the code of the snippets table back.

use std::path::Path;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{RecordBatch, StringArray};

use super::Table;
use super::read::{PartFile, finished_parts, for_each_batch};

/// Reads the code blocks of a finished folder, in the same order at any shard count.
pub struct SnippetReader {
    parts: Vec<PartFile>,
    rows: u64,
}

impl SnippetReader {
    pub fn open(folder: &Path) -> Result<Self> {
        finished_parts(folder, Table::Snippets).map(|(parts, rows)| SnippetReader { parts, rows })
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn for_each_batch(&self, mut visit: impl FnMut(&[&str]) -> Result<()>) -> Result<()> {
        fn typed(batch: &RecordBatch) -> Option<StringArray> {
            batch.column_by_name("code")?.as_string_opt().cloned()
        }
        self.parts.iter().try_for_each(|part| {
            for_each_batch(&part.path, &["code"], typed, |code| visit(&Vec::from_iter(code.iter().flatten())))
        })
    }
}
