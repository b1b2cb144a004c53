//! Joins the work of a stage's shards into the folder that one process would have written.

use std::path::Path;

use anyhow::{Context, Result};

use super::summary::{self, Tally};
use super::{Mill, parts};
use crate::job::{Outcome, Workspace, files};
use crate::tables::{self, Table};

/// The finished shards in `from` stay whole, so a kill loses nothing.
pub fn gather(from: &Path, workspace: &Workspace) -> Result<Outcome> {
    let is_tagged = !tables::parts_of(from, Table::Entities)?.is_empty();
    let (tables, mut tally) = (Mill::tables_of(is_tagged), Tally::default());
    for &table in tables {
        tables::parts_of(workspace.folder(), table)?.iter().try_for_each(|part| fs_err::remove_file(&part.path))?;
    }
    for part in tables::parts_of(from, Table::Documents)? {
        let note = parts::finished(tables, from, part.shard, part.number);
        tally
            .add(note.with_context(|| format!("{} is damaged; remove {}", part.path.display(), from.display()))?.tally);
        for table in tables {
            let source = table.part_path(from, part.shard, part.number);
            let target = table.part_path(workspace.folder(), workspace.shard(), part.number);
            fs_err::create_dir_all(target.with_file_name(""))?;
            // Never copied in place: a target that is there may be the source itself.
            let copy = |_| files::write_with(&target, |to| Ok(std::io::copy(&mut fs_err::File::open(&source)?, to)?));
            fs_err::hard_link(&source, &target).map(|()| 0).or_else(copy)?;
        }
    }
    summary::outcome(tally, workspace, tables)
}
