//! Handles a row that cannot be read: it stops the run, or is listed in the table `rejects`.

use std::path::Path;

use anyhow::{Error, Result, bail};

use super::parts::{self, PartMetadata};
use super::pipeline::DocumentPipeline;
use crate::job::Shard;
use crate::sources::{Chunk, Chunks};
use crate::tables::Table;

/// An input that starts with this many bad rows is taken to be of another format.
const MAX_LEADING_BAD_ROWS: u64 = 1000;

/// The error of a run that an input's rows stopped. It holds the whole message.
#[derive(Debug)]
pub struct UnreadableRow(String);

impl std::fmt::Display for UnreadableRow {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for UnreadableRow {}

/// Returns the error that stops a run at the bad row that `report` describes.
pub fn bad_row_error(report: &str) -> Error {
    let remedy = "To go on without such rows, give --skip-bad-rows (in a job, set the stage's skip_bad_rows=true)";
    UnreadableRow(format!("{report}. {remedy}")).into()
}

impl DocumentPipeline<'_> {
    /// Whether a stored part may stay as far as its bad rows go: it has none, or they may be skipped and are listed.
    pub(super) fn accepts_bad_rows_of(&self, metadata: &PartMetadata, folder: &Path, shard: Shard, part: u64) -> bool {
        let listed = parts::finished(&[Table::Rejects], folder, shard, part).map(|listed| listed.fingerprint);
        match metadata.counts.has_bad_rows() {
            true => self.skips_bad_rows && listed == Some(metadata.fingerprint),
            false => listed.is_none(),
        }
    }
}

/// Looks for an input's first document, so that every shard refuses an input that has none.
#[derive(Default)]
pub struct FirstDocumentCheck {
    pub has_document: bool,
    bad_rows: u64,
    first_bad_row: Option<String>,
}

impl FirstDocumentCheck {
    /// Inspects the input's next chunk. A bad row before the first document stops the run before anything is replaced.
    pub fn inspect(&mut self, pipeline: &DocumentPipeline, chunk: &Chunk) -> Result<()> {
        let mut rows = chunk.rows();
        while !self.has_document
            && let Some(row) = rows.next()
        {
            self.has_document |= row.is_ok();
            if let Err(bad_row) = row {
                self.first_bad_row.get_or_insert_with(|| chunk.describe_error(&bad_row));
                self.bad_rows += 1;
            }
            if self.bad_rows == MAX_LEADING_BAD_ROWS {
                self.require_document()?;
            }
        }
        let first = self.first_bad_row.clone().filter(|_| self.has_document);
        match first.or_else(|| chunk.long_row().map(|bad_row| chunk.describe_error(bad_row))) {
            Some(report) if !pipeline.skips_bad_rows => Err(bad_row_error(&report)),
            _ => Ok(()),
        }
    }

    /// Ends the check, and returns whether the input is empty, which is allowed for one of several.
    /// An unreadable text file among several is a bad row.
    pub fn finish(&self, pipeline: &DocumentPipeline, chunks: &Chunks) -> Result<bool> {
        match (pipeline.inputs.len() > 1 && !self.has_document, &self.first_bad_row) {
            (true, None) => Ok(true),
            (true, Some(_)) if chunks.is_one_document() && pipeline.skips_bad_rows => Ok(false),
            (true, Some(_)) if chunks.has_articles() && pipeline.skips_bad_rows => Ok(false),
            (_, Some(report)) if chunks.has_articles() && !pipeline.skips_bad_rows => Err(bad_row_error(report)),
            (true, Some(report)) if chunks.is_one_document() => Err(bad_row_error(report)),
            _ => self.require_document().map(|()| false),
        }
    }

    fn require_document(&self) -> Result<()> {
        let remedy = "give a dump's Posts.xml, a table with a text column, an article, or text in a .txt file";
        match &self.first_bad_row {
            _ if self.has_document => Ok(()),
            Some(report) => bail!(UnreadableRow(format!("{report}. No row can be read; {remedy}"))),
            None => bail!(UnreadableRow(format!("it has no rows; {remedy}"))),
        }
    }
}
