//! Computes each stage's recipe, and compares the stage's folder with it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Runner;
use crate::job::large::LargeFiles;
use crate::job::{Recipe, Scope, StageStatus, files};
use crate::pipeline::{OutputArea, StageKind};
use crate::processing::PIPE_FINGERPRINT;
use crate::stages::Origin;

/// A step is one stage in a plan.
pub(super) struct Step {
    pub kind: &'static StageKind,
    pub recipe: Recipe,
    pub status: StageStatus,
    /// This says which input is missing, in case the stage has to run.
    pub missing_input: Option<String>,
    /// This is an archived folder of the same recipe, which will replace the present one.
    pub archived: Option<PathBuf>,
    reads_a_pipe: bool,
    /// This is set if the stage must run even when its manifest has the same recipe.
    pub must_run: bool,
}

impl Step {
    pub fn is_done(&self) -> bool {
        matches!(self.status, StageStatus::Done(_))
    }

    /// Returns the fingerprint that stands for the step's outputs in the recipes of later stages.
    fn fingerprint(&self) -> String {
        let manifest = match &self.status {
            StageStatus::Done(manifest) => Some(*manifest.clone()),
            _ => self.archived.as_ref().and_then(|archived| Scope::Folder.manifest(archived).ok()?),
        };
        let own = match (self.kind.area, manifest) {
            (OutputArea::Checkpoints, Some(manifest)) => manifest.fingerprint,
            (OutputArea::Checkpoints, None) => Some("untrained".to_owned()),
            (_, Some(manifest)) if manifest.is_edited => manifest.recipe.contents_fingerprint(),
            (_, Some(manifest)) => manifest.outcome.counts.get(PIPE_FINGERPRINT).map(|hash| format!("{hash:x}")),
            (_, None) => None,
        };
        self.recipe.fingerprint() + &own.map(|hash| format!(" {hash}")).unwrap_or_default()
    }

    pub fn describe(&self) -> String {
        match (&self.status, &self.archived) {
            (_, Some(archived)) => format!("to bring back from {}", archived.display()),
            (StageStatus::New, _) => "to run".to_owned(),
            (StageStatus::Begun, _) => "to resume".to_owned(),
            (StageStatus::Stale(reason), _) => format!("to redo, as {reason}"),
            (StageStatus::Done(manifest), _) => format!("done, in {:.1} s", manifest.seconds),
        }
    }

    pub fn refuse_missing_input(&self) -> Result<()> {
        match &self.missing_input {
            Some(missing) if !self.is_done() => bail!("{missing}"),
            _ => Ok(()),
        }
    }
}

pub(super) fn step_named<'a>(steps: &'a [Step], name: &str) -> &'a Step {
    steps.iter().find(|step| step.kind.name == name).expect("needs are planned first")
}

impl Runner {
    /// Plans the `wanted` stages and those that they need, in order. Changes nothing.
    pub(super) fn plan(&self, wanted: &[String]) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for kind in self.job.order(wanted)? {
            steps.push(self.plan_step(kind, &steps).context(kind.name)?);
        }
        Ok(steps)
    }

    /// Plans the stages and downloads their models. A missing input or model is refused now, and not after hours of
    /// earlier stages.
    pub(super) fn plan_to_run(&self, wanted: &[String]) -> Result<Vec<Step>> {
        let steps = self.plan(wanted)?;
        steps.iter().try_for_each(Step::refuse_missing_input)?;
        for step in steps.iter().filter(|step| !step.is_done()) {
            let name = step.kind.name;
            let is_alone = wanted == [name];
            ensure!(is_alone || !step.reads_a_pipe, "{name} reads a pipe; run it alone, and then the rest without it");
            self.refuse_inputs_in(step.kind, &steps)?;
            self.input_paths(step.kind)?;
        }
        self.refuse_leaks(&steps, 0)?;
        Ok(steps)
    }

    /// Refuses a path that is given to one of `steps` and lies in the folder that `kind` is about to write.
    fn refuse_inputs_in(&self, kind: &StageKind, steps: &[Step]) -> Result<()> {
        let (name, folder) = (kind.name, self.folder(kind));
        for input in steps.iter().flat_map(|step| self.job.inputs(step.kind)) {
            let Origin::Path(path) = input.origin else { continue };
            ensure!(
                matches!(self.scope(kind), Scope::Downloads) || !files::lies_in(&path, &folder),
                "{} lies in {}, which {name} is about to write; move it, or give @{name} if you mean its output",
                path.display(),
                folder.display()
            );
        }
        Ok(())
    }

    /// Plans one stage. `earlier` must hold the steps of the stages that it needs.
    pub(super) fn plan_step(&self, kind: &'static StageKind, earlier: &[Step]) -> Result<Step> {
        let (folder, scope) = (self.folder(kind), self.scope(kind));
        let mut recipe = Recipe { stage: kind.name.to_owned(), settings: self.job.settings(kind), ..Recipe::default() };
        let (mut missing_input, mut reads_a_pipe, mut large_posts) = (None, false, LargeFiles::default());
        for input in self.job.inputs(kind) {
            let role = input.role;
            // The last run's fingerprints stay valid, so later stages need no path to an input that has been consumed.
            let from_last_run = || {
                let mut last = scope.last_recipe(&folder)?.unwrap_or_default();
                anyhow::Ok((last.inputs.remove(&role).unwrap_or_default(), last.contents.remove(&role)))
            };
            let mut from_disk = |path: &Path| {
                let (hash, large) = ((input.fingerprint)(path)?, self.large_files(kind, &role, path)?);
                let contents = large.fingerprint()?;
                if role == "dump" {
                    large_posts = large;
                }
                anyhow::Ok((hash, contents))
            };
            let needs = format!("{} needs its input {role}", kind.name);
            let (hash, contents) = match input.origin {
                Origin::Stage { name, inside } => {
                    let needed = step_named(earlier, &name);
                    let path = self.folder(needed.kind).join(&inside);
                    match self.scope(needed.kind) {
                        // A download is identified by its content, so that fetching one more file redoes nothing.
                        Scope::Downloads if path.exists() && !needed.must_run => from_disk(&path)?,
                        Scope::Downloads => {
                            if needed.is_done() {
                                let remedy = format!("put it there, or have [{name}] download it");
                                missing_input.get_or_insert(format!("{needs} at {}; {remedy}", path.display()));
                            }
                            from_last_run()?
                        }
                        _ => {
                            (format!("@{name}/{inside} {}", needed.fingerprint()), needed.recipe.contents_fingerprint())
                        }
                    }
                }
                Origin::Path(path) => {
                    reads_a_pipe |= role == "dump" && !path.is_file() && !path.is_dir();
                    ensure!(
                        role != "dump" || !self.writes_inside(&path),
                        "{} would hold the job's own outputs; name the files to read, or give another --root",
                        path.display()
                    );
                    from_disk(&path).with_context(|| format!("input {role}"))?
                }
                Origin::Shipped(shipped) => (shipped.fingerprint(), None),
                Origin::Hub(name) => (name, None),
                Origin::Unset { is_optional: true, .. } if from_last_run()?.0.is_empty() => continue,
                Origin::Unset { remedy, .. } => {
                    missing_input.get_or_insert(format!("{needs}; give {remedy}"));
                    from_last_run()?
                }
            };
            recipe.contents.extend(contents.map(|contents| (role.clone(), contents)));
            recipe.inputs.insert(role, hash);
        }
        let recipe = Recipe { contents: recipe.contents.clone(), ..self.effective_recipe(kind, recipe)? };
        let damage = self.job.stages[kind.name].stage.find_damage(&folder);
        let mut must_run = reads_a_pipe || damage.is_some();
        let status = match (scope.status(&folder, &recipe)?, damage) {
            (StageStatus::Done(_), Some(damage)) => StageStatus::Stale(damage),
            (StageStatus::Done(manifest), _)
                if reads_a_pipe || scope.may_miss_edit(&folder, &manifest, &large_posts) =>
            {
                must_run = true;
                StageStatus::Begun
            }
            (status, _) => status,
        };
        let archived =
            self.run_archive(kind).filter(|_| !status.has_work()).and_then(|run_archive| run_archive.find(&recipe));
        Ok(Step { kind, recipe, status, missing_input, archived, reads_a_pipe, must_run })
    }

    /// Returns the large files of an input. In a folder of posts, only the files that are read count.
    fn large_files(&self, kind: &StageKind, role: &str, path: &Path) -> Result<LargeFiles> {
        let all = LargeFiles::among([path])?;
        match role == "dump" && path.is_dir() && !all.0.is_empty() {
            true => LargeFiles::among(self.posts(kind)?.iter().flat_map(|input| input.files())),
            false => Ok(all),
        }
    }

    /// Returns whether the job's outputs would lie in `folder`.
    fn writes_inside(&self, folder: &Path) -> bool {
        let root = std::path::absolute(&self.root).unwrap_or_default();
        let existing = root.ancestors().find_map(|above| above.canonicalize().ok());
        existing.zip(folder.canonicalize().ok()).is_some_and(|(root, folder)| root.starts_with(folder))
    }
}
