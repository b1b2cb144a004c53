//! Writes the workers' row groups, in the order of the input, into the files of each part.

use std::sync::mpsc::{Receiver, SyncSender};

use anyhow::{Context, Result, anyhow};

use super::older_format;
use super::parts::PartMetadata;
use super::summary::RowCounts;
use super::worker::ChunkOutput;
use crate::job::{Progress, Workspace};
use crate::tables::{Table, TableFile};

/// What the writer is to do next.
pub enum Step {
    /// Wait for a worker's output, and append it to the part's files.
    Rows { part: u64, output: Receiver<Result<ChunkOutput>> },
    /// Finish and publish the current part's files.
    EndPart { fingerprint: u64 },
    /// Add the counts of a part that an earlier run finished, or of something that lies in no part.
    Count(RowCounts),
}

/// Sends steps to the writer. It holds them back until [`Self::begin`], so that a run that fails before its first
/// document leaves the folder as it was.
pub struct StepSender<'a> {
    workspace: &'a Workspace,
    channel: SyncSender<Step>,
    /// The steps that are held back. It is `None` once the run has begun.
    held: Option<Vec<Step>>,
}

impl<'a> StepSender<'a> {
    pub fn new(workspace: &'a Workspace, channel: SyncSender<Step>) -> Self {
        StepSender { workspace, channel, held: Some(Vec::new()) }
    }

    /// Marks the workspace as begun, and sends the steps that were held back.
    pub fn begin(&mut self) -> Result<()> {
        self.workspace.begin()?;
        self.held.is_some().then(|| older_format::remove_parts(self.workspace)).transpose()?;
        self.held.take().into_iter().flatten().try_for_each(|step| self.send(step))
    }

    pub fn send(&mut self, step: Step) -> Result<()> {
        match &mut self.held {
            Some(held) => held.push(step),
            None => self.channel.send(step).map_err(|_| anyhow!("the tables cannot be written"))?,
        }
        Ok(())
    }
}

/// Follows `steps` until they end, and returns the total counts. A part that they leave open is not published.
pub fn write(tables: &[Table], workspace: &Workspace, steps: Receiver<Step>, progress: &Progress) -> Result<RowCounts> {
    let (mut total, mut counts, mut files) = (RowCounts::default(), RowCounts::default(), Vec::new());
    let mut rejects = None;
    let unwritable = || format!("cannot write to {}; make room there, and run again", workspace.folder().display());
    for step in steps {
        match step {
            Step::Rows { part, output } => {
                let output = output.recv()??;
                let rejects_path = Table::Rejects.part_path(workspace.folder(), workspace.shard(), part);
                // The rows that this part once skipped may have been mended since.
                if files.is_empty() && rejects_path.exists() {
                    workspace.remove(|name| workspace.folder().join(name) == rejects_path)?;
                }
                if let Some(rows) = output.rejects {
                    let file = rejects.take().map_or_else(|| TableFile::create(&rejects_path, &rows), Ok)?;
                    rejects.insert(file).append(rows).with_context(unwritable)?;
                }
                for (index, (table, rows)) in tables.iter().zip(output.row_groups).enumerate() {
                    if files.len() == index {
                        let path = table.part_path(workspace.folder(), workspace.shard(), part);
                        files.push(TableFile::create(&path, &rows)?);
                    }
                    files[index].append(rows).with_context(unwritable)?;
                }
                counts.add(output.counts);
            }
            Step::EndPart { fingerprint } => {
                let metadata = PartMetadata { fingerprint, counts: std::mem::take(&mut counts) };
                let json = serde_json::to_string(&metadata)?;
                let mut all = rejects.take().into_iter().chain(files.drain(..));
                all.try_for_each(|file| file.finish(&json)).with_context(unwritable)?;
                total.add_and_report(metadata.counts, progress);
            }
            Step::Count(other) => total.add_and_report(other, progress),
        }
    }
    Ok(total)
}
