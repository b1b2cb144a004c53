//! Finds the threads that a folder's posts belong to.

use std::path::Path;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{RecordBatch, StringArray};

use super::Table;
use super::read::{for_each_batch, parts_of};

const COLUMNS: [&str; 4] = ["source", "doc_id", "post_type", "parent_id"];

/// Visits the source and the question's id of each question and answer.
pub fn for_each_thread(folder: &Path, mut visit: impl FnMut(&str, u64)) -> Result<()> {
    fn typed(batch: &RecordBatch) -> Option<[StringArray; 4]> {
        let [source, id, kind, parent] = COLUMNS.map(|name| batch.column_by_name(name)?.as_string_opt().cloned());
        Some([source?, id?, kind?, parent?])
    }
    for part in parts_of(folder, Table::Documents)? {
        for_each_batch(&part.path, &COLUMNS, typed, |[sources, ids, kinds, parents]| {
            for (row, kind) in kinds.iter().enumerate() {
                let thread = match kind {
                    Some("question") => ids.value(row),
                    Some("answer") => parents.value(row),
                    _ => continue,
                };
                thread.trim().parse().into_iter().for_each(|thread| visit(sources.value(row), thread));
            }
            Ok(())
        })?;
    }
    Ok(())
}
