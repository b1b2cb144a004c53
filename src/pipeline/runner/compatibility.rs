//! A finished `corpus` or `tag` stays done where this stackmill would read its dump otherwise, and `status` tells of it.

use std::path::PathBuf;

use anyhow::Result;

use super::{Runner, Step};
use crate::job::{Recipe, StageStatus};
use crate::pipeline::StageKind;
use crate::processing::{self, DocumentPipeline};
use crate::sources::Input;
use crate::stages::common::input::listing_fingerprint;

impl Runner {
    fn local_dump(&self, kind: &StageKind) -> Option<PathBuf> {
        let dump = self.job.inputs(kind).into_iter().find(|input| input.role == "dump")?;
        self.local_path(&dump).filter(|path| path.exists())
    }

    /// Gives `recipe` the dump's fingerprint that the finished stage has, if only the files to be read have changed.
    pub(super) fn keep_earlier_listing(&self, kind: &StageKind, recipe: &mut Recipe) -> Result<()> {
        let Some(dump) = self.local_dump(kind).filter(|path| path.is_dir()) else { return Ok(()) };
        let (folder, scope) = (self.folder(kind), self.scope(kind));
        let last = scope.manifest(&folder)?.filter(processing::is_earlier);
        if last.is_none_or(|last| last.recipe.inputs.get("dump") == recipe.inputs.get("dump")) {
            return Ok(());
        }
        let (site, mut as_it_was) = (recipe.settings["site"].as_str(), recipe.clone());
        let print = listing_fingerprint(&processing::read_earlier(Input::find(&[dump], site)?), site.is_none())?;
        as_it_was.inputs.insert("dump".to_owned(), print);
        if matches!(scope.standing(&folder, &as_it_was)?, StageStatus::Done(_)) {
            *recipe = as_it_was;
        }
        Ok(())
    }

    pub(super) fn reading_remark(&self, step: &Step) -> String {
        let last = self.scope(step.kind).manifest(&self.folder(step.kind)).ok().flatten();
        let Some(last) = last.filter(processing::is_earlier) else { return String::new() };
        let inputs = || self.posts(step.kind).unwrap_or_default();
        let reader = DocumentPipeline { inputs: inputs(), ..DocumentPipeline::default() };
        let is_folder = self.local_dump(step.kind).is_some_and(|dump| dump.is_dir());
        let change = match is_folder && processing::read_earlier(inputs()).len() < reader.inputs.len() {
            true => Some("it left out text files that this stackmill reads"),
            false => reader.change_since(&last),
        };
        change.map(|change| format!("; {change}: remove its folder to redo it")).unwrap_or_default()
    }
}
