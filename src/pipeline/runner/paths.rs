//! Finds the folder of each stage and the path of each input.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::Runner;
use crate::job::hub;
use crate::pipeline::plan::position;
use crate::pipeline::{OutputArea, STAGE_KINDS, StageKind};
use crate::sources;
use crate::stages::{Input, Origin};

impl Runner {
    /// The folders of the stages that have begun, in their order.
    pub fn begun_folders(&self) -> Vec<PathBuf> {
        STAGE_KINDS.iter().map(|kind| self.folder(kind)).filter(|folder| folder.exists()).collect()
    }

    /// Where the job's tables, pages and other outputs lie that are no models.
    pub fn outputs_folder(&self) -> PathBuf {
        self.root.join("corpus").join(&self.job.name)
    }

    pub(super) fn folder(&self, kind: &StageKind) -> PathBuf {
        let area = match kind.area {
            OutputArea::Corpus => "corpus",
            OutputArea::Checkpoints => "checkpoints",
        };
        let own = self
            .job
            .marks
            .get(kind.name)
            .map_or(kind.name.to_owned(), |mark| format!("variations/{}-{mark}", kind.name));
        self.root.join(area).join(&self.job.name).join(own)
    }

    fn path_in_stage(&self, stage: &str, inside: &str) -> Result<PathBuf> {
        let folder = self.folder(&STAGE_KINDS[position(stage)?]);
        Ok(if inside.is_empty() { folder } else { folder.join(inside) })
    }

    pub(super) fn unpacked_folder(&self) -> PathBuf {
        self.outputs_folder().join("unpacked")
    }

    pub(super) fn input_paths(&self, kind: &StageKind) -> Result<BTreeMap<String, PathBuf>> {
        let mut paths = BTreeMap::new();
        for input in self.job.inputs(kind) {
            // `run` has refused those that are needed and not given.
            paths.extend(self.locate(input.origin)?.map(|path| (input.role, path)));
        }
        Ok(paths)
    }

    pub(super) fn locate(&self, origin: Origin) -> Result<Option<PathBuf>> {
        Ok(Some(match origin {
            Origin::Stage { name, inside } => self.path_in_stage(&name, &inside)?,
            Origin::Path(path) => path,
            Origin::Shipped(shipped) => shipped.cached_folder()?,
            Origin::Hub(name) => hub::model_folder(&name)?,
            Origin::Unset { .. } => return Ok(None),
        }))
    }

    /// Downloads nothing.
    pub(super) fn local_path(&self, input: &Input) -> Option<PathBuf> {
        match &input.origin {
            Origin::Stage { name, inside } => self.path_in_stage(name, inside).ok(),
            Origin::Path(path) => Some(path.clone()),
            _ => None,
        }
    }

    /// Where `input` lies, if it exists and is no download that must be fetched again.
    pub(super) fn sound_path(&self, input: &Input) -> Option<PathBuf> {
        if let Origin::Stage { name, .. } = &input.origin
            && self.job.stages[name.as_str()].stage.fault_in(&self.folder(&STAGE_KINDS[position(name).ok()?])).is_some()
        {
            return None;
        }
        self.local_path(input).filter(|path| path.exists())
    }

    /// What a stage with shards reads, as far as that exists yet.
    pub(super) fn posts(&self, kind: &StageKind) -> Result<Vec<sources::Input>> {
        let dump = self.job.inputs(kind).into_iter().find(|input| input.role == "dump");
        let path = dump.and_then(|dump| self.sound_path(&dump));
        path.map_or(Ok(Vec::new()), |path| sources::Input::find(&[path], Some("")))
    }
}
