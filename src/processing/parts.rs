//! Reads and checks the parts that are stored in a folder.
//!
//! A part is a stretch of one input, and has a file in each table. Each file's footer records what went into it.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::summary::RowCounts;
use crate::job::{Scope, Shard, Workspace};
use crate::tables::{self, Table};

/// What the footer of each of a part's files holds.
#[derive(Serialize, Deserialize)]
pub struct PartMetadata {
    /// The fingerprint of all the input up to the part's end.
    pub fingerprint: u64,
    #[serde(rename = "tally")]
    pub counts: RowCounts,
}

/// Returns the part's metadata, if all its files are there and come from the same input.
pub fn finished(tables: &[Table], folder: &Path, shard: Shard, part: u64) -> Option<PartMetadata> {
    let mut footers = tables.iter().map(|table| tables::part_metadata(&table.part_path(folder, shard, part)));
    let first = footers.next()??;
    footers.all(|footer| footer.as_ref() == Some(&first)).then(|| serde_json::from_str(&first).ok())?
}

/// Removes this shard's parts that are left from a longer input, and refuses other shards' parts of another input.
/// `fingerprints` are those of all the parts that this run has read.
pub fn remove_stale(tables: &[Table], workspace: &Workspace, fingerprints: &[u64]) -> Result<()> {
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
            let metadata = finished(tables, folder, shard, part);
            ensure!(metadata.map_or(!is_done, |metadata| metadata.fingerprint == fingerprint), mixed());
        }
    }
    Ok(())
}
