//! A part is a stretch of one input, and a file in each table. Each file's footer tells what went into it.

use std::path::Path;
use std::sync::mpsc::Receiver;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::summary::RowCounts;
use super::worker::ChunkOutput;
use crate::job::{Progress, Scope, Shard, Workspace};
use crate::tables::{self, Table, TableFile};

#[derive(Serialize, Deserialize)]
pub struct PartMetadata {
    /// Of all the input up to the part's end.
    pub fingerprint: u64,
    pub tally: RowCounts,
}

/// What the writer is to do next.
pub enum Step {
    Rows {
        part: u64,
        output: Receiver<Result<ChunkOutput>>,
    },
    EndPart {
        fingerprint: u64,
    },
    /// Count a part that an earlier run finished.
    Finished(RowCounts),
}

/// The part's note, if all its files are there and come from the same input.
pub fn finished(tables: &[Table], folder: &Path, shard: Shard, part: u64) -> Option<PartMetadata> {
    let mut notes = tables.iter().map(|table| tables::part_note(&table.part_path(folder, shard, part)));
    let first = notes.next()??;
    notes.all(|note| note.as_ref() == Some(&first)).then(|| serde_json::from_str(&first).ok())?
}

/// Follows `steps` until they end. A part that they leave open is not published.
pub fn write(tables: &[Table], workspace: &Workspace, steps: Receiver<Step>, progress: &Progress) -> Result<RowCounts> {
    let (mut total, mut tally, mut files) = (RowCounts::default(), RowCounts::default(), Vec::new());
    let mut rejects = None;
    let unwritable = || format!("cannot write to {}; make room there, and run again", workspace.folder().display());
    for step in steps {
        match step {
            Step::Rows { part, output } => {
                let output = output.recv()??;
                let rejects_path = Table::Rejects.part_path(workspace.folder(), workspace.shard(), part);
                // The rows that this part once skipped may be mended.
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
                tally.add(output.tally);
            }
            Step::EndPart { fingerprint } => {
                let note = PartMetadata { fingerprint, tally: std::mem::take(&mut tally) };
                let json = serde_json::to_string(&note)?;
                let mut all = rejects.take().into_iter().chain(files.drain(..));
                all.try_for_each(|file| file.finish(&json)).with_context(unwritable)?;
                total.add_and_report(note.tally, progress);
            }
            Step::Finished(earlier) => total.add_and_report(earlier, progress),
        }
    }
    Ok(total)
}

/// After reading an input whose parts had `fingerprints`, removes this shard's parts of a longer one,
/// and refuses other shards' parts of another one.
pub fn settle(tables: &[Table], workspace: &Workspace, fingerprints: &[u64]) -> Result<()> {
    let (folder, own) = (workspace.folder(), workspace.shard());
    let mixed = || format!("{} holds shards of another input; choose another folder, or remove it", folder.display());
    let is_past_the_end = |number: u64| number >= fingerprints.len() as u64;
    workspace.remove(|name| tables::part_at(name).is_some_and(|part| is_past_the_end(part.number)))?;
    for &table in tables.iter().chain([&Table::Rejects]) {
        if let Some(part) = tables::parts_of(folder, table)?.iter().find(|part| is_past_the_end(part.number)) {
            ensure!(part.shard == own, mixed());
            bail!("{} would be read as a part, and stackmill did not write it; move it", part.path.display());
        }
    }
    for shard in (0..own.count).map(|index| Shard { index, ..own }).filter(|&shard| shard != own) {
        let is_done = Scope::Shard(shard).manifest(folder)?.is_some();
        for (part, &fingerprint) in (0..).zip(fingerprints).filter(|&(part, _)| shard.takes(part)) {
            let note = finished(tables, folder, shard, part);
            ensure!(note.map_or(!is_done, |note| note.fingerprint == fingerprint), mixed());
        }
    }
    Ok(())
}
