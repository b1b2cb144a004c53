//! What a stage gives the runner, and what it gets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::estimate::{Estimate, SizeForecast};
use super::leaks::{self, Leaks};
use super::{GlobalSettings, Input};
use crate::job::{Outcome, Scope, Workspace};
use crate::nn::Runtime;
use crate::sources;
use crate::train::Ranks;

/// A stage is its settings. Those that serialize are its recipe: mark input paths, and settings that
/// cannot change the outputs, with `#[serde(skip_serializing)]`.
pub trait Stage: Sync {
    /// Refuses bad settings, before any stage runs.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn inputs(&self, shared: &GlobalSettings) -> Vec<Input>;

    /// The files that it learns from, in the role `train`, and those that it scores, as `dev`, `github` or `test`.
    fn labelled_files(&self, shared: &GlobalSettings) -> Vec<Input> {
        self.inputs(shared).into_iter().filter(|input| leaks::is_trained(input) || leaks::is_scored(input)).collect()
    }

    /// Those of Stack Overflow's threads that it keeps out of its tables. `own` gives those of the job's labelled files.
    fn threads_to_leave_out(&self, _own: &dyn Fn() -> BTreeSet<u64>) -> BTreeSet<u64> {
        BTreeSet::new()
    }

    /// Whether the job's seed decides the outputs.
    fn is_seeded(&self) -> bool {
        false
    }

    fn scope(&self) -> Scope {
        Scope::Folder
    }

    /// What is wrong with the outputs in `folder` that their manifest cannot show.
    fn fault_in(&self, _folder: &Path) -> Option<String> {
        None
    }

    /// None if the stage is small, or its input's size is not known.
    fn estimate(&self, _: &SizeForecast) -> Option<Estimate> {
        None
    }

    fn run(&self, run: &Run) -> Result<Outcome>;
}

/// One run of a stage.
pub struct Run<'a> {
    pub stage: &'static str,
    pub workspace: &'a Workspace,
    pub seed: u64,
    /// The memory budget in bytes.
    pub memory: u64,
    pub runtime: Runtime,
    /// Several only for a stage that is spread over ranks, all of which run it.
    pub ranks: &'a Ranks,
    pub leaks: &'a Leaks,
    pub threads_to_leave_out: BTreeSet<u64>,
    pub paths: BTreeMap<String, PathBuf>,
    pub unpacked_folder: PathBuf,
}

impl Run<'_> {
    /// Where the input that the stage declared as `role` lies.
    pub fn input(&self, role: &str) -> &Path {
        &self.paths[role]
    }

    pub fn optional_input(&self, role: &str) -> Option<&Path> {
        self.paths.get(role).map(PathBuf::as_path)
    }

    /// The posts of the input `dump`, from unpacked copies where there are any.
    pub fn posts(&self, site: Option<&str>) -> Result<Vec<sources::Input>> {
        let inputs = sources::Input::find(&[self.input("dump").to_owned()], site)?;
        inputs.into_iter().map(|input| input.or_unpacked(&self.unpacked_folder)).collect()
    }

    pub fn folder(&self) -> &Path {
        self.workspace.folder()
    }
}
