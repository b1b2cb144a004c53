//! Finds the stages that a job has finished, so that their results can be compared.

use std::path::PathBuf;

use anyhow::Result;

use super::Runner;
use crate::job::{Manifest, StageStatus};
use crate::pipeline::STAGE_KINDS;
use crate::pipeline::plan::position;
use crate::stages::Origin;

pub struct FinishedStage {
    pub folder: PathBuf,
    pub manifest: Manifest,
    /// This lists the encoders that the stage's model is built on, by their names in the job.
    pub backbone: String,
}

impl Runner {
    /// Returns `stage` if it is done with the job's present settings and inputs.
    pub fn finished(&self, stage: &str) -> Result<Option<FinishedStage>> {
        let folder = self.folder(&STAGE_KINDS[position(stage)?]);
        if !folder.exists() {
            return Ok(None);
        }
        let step = self.plan(&[stage.to_owned()])?.pop().expect("a stage is the last of its plan");
        let StageStatus::Done(manifest) = step.status else { return Ok(None) };
        let mut encoders = Vec::new();
        self.find_encoders(stage, &mut encoders)?;
        Ok(Some(FinishedStage { folder, manifest: *manifest, backbone: encoders.join(", ") }))
    }

    /// Returns the stages that are done with the job's present settings and inputs.
    pub fn finished_stages(&self) -> Vec<&'static str> {
        // A stage whose input is gone is not known to be done.
        STAGE_KINDS.iter().map(|kind| kind.name).filter(|stage| matches!(self.finished(stage), Ok(Some(_)))).collect()
    }

    /// Returns the file at `relative` under the job's `data`, if it exists.
    pub fn data_file(&self, relative: &str) -> Result<Option<PathBuf>> {
        Ok(self.locate(self.job.global.data_input("data", &None, relative).origin)?.filter(|path| path.exists()))
    }

    /// Adds the encoders that `stage` is built on to `found`, and returns whether it has any.
    fn find_encoders(&self, stage: &str, found: &mut Vec<String>) -> Result<bool> {
        let mut has_any = false;
        for input in self.job.inputs(&STAGE_KINDS[position(stage)?]) {
            if !["encoder", "extractor", "partner", "classifier"].contains(&input.role.as_str()) {
                continue;
            }
            has_any = true;
            let name = match input.origin {
                Origin::Stage { name, .. } if !self.find_encoders(&name, found)? => format!("@{name}"),
                Origin::Shipped(shipped) => shipped.name.to_owned(),
                Origin::Hub(name) => name.rsplit('/').next().unwrap_or_default().to_owned(),
                Origin::Path(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                Origin::Stage { .. } | Origin::Unset { .. } => continue,
            };
            if !found.contains(&name) {
                found.push(name);
            }
        }
        Ok(has_any)
    }
}
