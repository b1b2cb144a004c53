//! Runs a job's stages in order, skipping those that are fresh.

mod audit;
mod forecast;
mod lasting;
mod results;
mod spread;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

pub use self::audit::LeakCache;
pub use self::results::Finished;
pub use self::spread::Pending;
use super::KINDS;
use super::plan::{Job, position};
use super::{Area, Kind, Origin, Run};
use crate::job::{Manifest, Outcome, Recipe, Scope, Shelf, Standing, Workspace, hub};
use crate::mill::{Mill, PIPE_FINGERPRINT};
use crate::train::Ranks;

pub struct Runner {
    pub job: Job,
    pub root: PathBuf,
    /// The memory budget in bytes.
    pub memory: u64,
}

struct Step {
    kind: &'static Kind,
    recipe: Recipe,
    standing: Standing,
    /// Why the stage could not run, should it have to.
    missing_input: Option<String>,
    /// An earlier folder of the same recipe, to take the place of the present one.
    shelved: Option<PathBuf>,
    reads_a_pipe: bool,
}

impl Step {
    fn is_done(&self) -> bool {
        matches!(self.standing, Standing::Done(_))
    }

    /// What its outputs count as in the recipes of later stages.
    fn fingerprint(&self) -> String {
        let piped = match &self.standing {
            Standing::Done(manifest) => manifest.outcome.counts.get(PIPE_FINGERPRINT),
            _ => None,
        };
        self.recipe.fingerprint() + &piped.map(|print| format!(" {print:x}")).unwrap_or_default()
    }

    fn describe(&self) -> String {
        match (&self.standing, &self.shelved) {
            (_, Some(shelved)) => format!("to bring back from {}", shelved.display()),
            (Standing::New, _) => "to run".to_owned(),
            (Standing::Begun, _) => "to resume".to_owned(),
            (Standing::Stale(reason), _) => format!("to redo, as {reason}"),
            (Standing::Done(manifest), _) => format!("done, in {:.1} s", manifest.seconds),
        }
    }
}

impl Runner {
    /// Runs the `wanted` stages and what they need, and prints each one's summary.
    pub fn run(&self, wanted: &[String], out: &mut dyn Write) -> Result<()> {
        self.run_helped(wanted, out, &|_| Ok(()))
    }

    /// As [`Self::run`]. `helper` first gets each stage that is not done, and may have other processes do it.
    pub fn run_helped(
        &self,
        wanted: &[String],
        out: &mut dyn Write,
        helper: &dyn Fn(&Pending) -> Result<()>,
    ) -> Result<()> {
        let (mut steps, mut printed) = (self.plan_to_run(wanted)?, Ok(()));
        for at in 0..steps.len() {
            let step = &steps[at];
            let name = step.kind.name;
            note!("{name}: {}{}", step.describe(), self.remark(step));
            let summary = match &step.standing {
                Standing::Done(manifest) => self.leaks(name, &LeakCache::default())?.noted(&manifest.outcome.summary),
                _ => {
                    self.refuse_leaks(&steps, at)?;
                    helper(&self.describe_pending(step.kind).context(name)?).context(name)?;
                    self.run_step(step, &steps).context(name)?.outcome.summary
                }
            };
            // The manifest has the summary too, so a closed terminal need not stop the later stages.
            printed = printed.and(writeln!(out, "{name}: {summary}"));
            // Downloads count by their content, which is known only now.
            if !step.is_done() && matches!(self.scope(step.kind), Scope::Downloads) {
                steps = self.plan_to_run(wanted)?;
            }
        }
        Ok(printed?)
    }

    /// Refuses an input that is not given, or a model that the hub lacks, now and not after hours of earlier stages.
    fn plan_to_run(&self, wanted: &[String]) -> Result<Vec<Step>> {
        let steps = self.plan(wanted)?;
        let to_run = steps.iter().filter(|step| !step.is_done());
        if let Some(missing) = to_run.clone().find_map(|step| step.missing_input.as_ref()) {
            bail!("{missing}");
        }
        for step in to_run {
            let name = step.kind.name;
            let is_alone = wanted == [name];
            ensure!(is_alone || !step.reads_a_pipe, "{name} reads a pipe; run it alone, and then the rest without it");
            self.input_paths(step.kind)?;
        }
        self.refuse_leaks(&steps, 0)?;
        Ok(steps)
    }

    fn run_step(&self, step: &Step, steps: &[Step]) -> Result<Manifest> {
        match self.finish_shards(step, steps)? {
            Some(manifest) => Ok(manifest),
            None => self.ensure_step(step, |workspace| self.work(step, steps, workspace, Ranks::ALONE)),
        }
    }

    fn ensure_step(&self, step: &Step, work: impl FnOnce(&Workspace) -> Result<Outcome>) -> Result<Manifest> {
        if let Some(shelf) = self.shelf(step.kind) {
            shelf.make_way_for(&step.recipe)?;
        }
        let (folder, scope, recipe) = (self.folder(step.kind), self.scope(step.kind), step.recipe.clone());
        match recipe.inputs.contains_key("dump") {
            true => Workspace::recheck(&folder, scope, recipe, Mill::recheck(step.reads_a_pipe), work),
            false => Workspace::ensure(&folder, scope, recipe, work),
        }
    }

    fn work(&self, step: &Step, steps: &[Step], workspace: &Workspace, ranks: &Ranks) -> Result<Outcome> {
        for (folder, manifest) in self.standing_needs(step.kind, steps)? {
            manifest.check_outputs(&folder)?;
        }
        let (seed, paths, unpacked_folder) =
            (self.job.shared.seed, self.input_paths(step.kind)?, self.unpacked_folder());
        let (stage, memory, leaks) = (step.kind.name, self.memory, &self.leaks(step.kind.name, &LeakCache::default())?);
        let threads_to_leave_out = self.threads_to_leave_out(step.kind, &LeakCache::default());
        let run = Run { stage, workspace, seed, memory, ranks, leaks, threads_to_leave_out, paths, unpacked_folder };
        let mut outcome = self.job.stages[stage].stage.run(&run)?;
        leaks.add_to(&mut outcome);
        self.standing_needs(step.kind, steps)?;
        Ok(outcome)
    }

    /// Only the folder being written is locked, so a run with other settings may have redone one that `kind` reads.
    fn standing_needs(&self, kind: &Kind, steps: &[Step]) -> Result<BTreeMap<PathBuf, Box<Manifest>>> {
        let mut manifests = BTreeMap::new();
        for input in self.job.inputs(kind) {
            let Origin::Stage { name, .. } = input.origin else { continue };
            let needed = step_named(steps, &name);
            let (folder, scope) = (self.folder(needed.kind), self.scope(needed.kind));
            let Standing::Done(manifest) = scope.standing(&folder, &needed.recipe)? else {
                bail!("{} changed during this run; run one at a time, or give each its own --root", folder.display());
            };
            manifests.insert(folder, manifest);
        }
        Ok(manifests)
    }

    /// Prints how each of the `wanted` stages and what they need stands. Changes nothing.
    pub fn status(&self, wanted: &[String], out: &mut dyn Write) -> Result<()> {
        for step in self.plan(wanted)? {
            let (name, folder) = (step.kind.name, self.folder(step.kind));
            write!(out, "{name:<15} {}: {}{}", folder.display(), step.describe(), self.remark(&step))?;
            match &step.missing_input {
                Some(missing) if !step.is_done() => writeln!(out, " ({missing})")?,
                _ => writeln!(out)?,
            }
        }
        Ok(())
    }

    /// The folders of the stages that have begun, in their order.
    pub fn begun_folders(&self) -> Vec<PathBuf> {
        super::KINDS.iter().map(|kind| self.folder(kind)).filter(|folder| folder.exists()).collect()
    }

    /// Where the job's tables, pages and other outputs lie that are no models.
    pub fn outputs_folder(&self) -> PathBuf {
        self.root.join("corpus").join(&self.job.name)
    }

    fn folder(&self, kind: &Kind) -> PathBuf {
        let area = match kind.area {
            Area::Corpus => "corpus",
            Area::Checkpoints => "checkpoints",
        };
        let own = self
            .job
            .marks
            .get(kind.name)
            .map_or(kind.name.to_owned(), |mark| format!("variations/{}-{mark}", kind.name));
        self.root.join(area).join(&self.job.name).join(own)
    }

    fn scope(&self, kind: &Kind) -> Scope {
        self.job.stages[kind.name].stage.scope()
    }

    /// Trained models are kept when they go stale. What lies under `corpus/` can be made again.
    fn shelf(&self, kind: &Kind) -> Option<Shelf> {
        matches!(kind.area, Area::Checkpoints).then(|| Shelf::of(&self.folder(kind)))
    }

    fn plan(&self, wanted: &[String]) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for kind in self.job.order(wanted)? {
            steps.push(self.plan_step(kind, &steps).context(kind.name)?);
        }
        Ok(steps)
    }

    fn plan_step(&self, kind: &'static Kind, earlier: &[Step]) -> Result<Step> {
        let (folder, scope, settings) = (self.folder(kind), self.scope(kind), self.job.settings(kind));
        let (mut missing_input, mut reads_a_pipe) = (None, false);
        let mut inputs = BTreeMap::new();
        for input in self.job.inputs(kind) {
            let role = input.role;
            // What was read last time still stands, so later stages need no path to an input that is used up.
            let last_print = || scope.last_recipe(&folder).map(|recipe| recipe?.inputs.remove(&role));
            let needs = format!("{} needs its input {role}", kind.name);
            let print = match input.origin {
                Origin::Stage { name, inside } => {
                    let needed = step_named(earlier, &name);
                    let path = self.folder(needed.kind).join(&inside);
                    match self.scope(needed.kind) {
                        // By content, so that fetching one more file redoes nothing.
                        Scope::Downloads if path.exists() => (input.fingerprint)(&path)?,
                        Scope::Downloads => {
                            if needed.is_done() {
                                let remedy = format!("put it there, or have [{name}] download it");
                                missing_input.get_or_insert(format!("{needs} at {}; {remedy}", path.display()));
                            }
                            last_print()?.unwrap_or_default()
                        }
                        _ => format!("@{name}/{inside} {}", needed.fingerprint()),
                    }
                }
                Origin::Path(path) => {
                    reads_a_pipe |= role == "dump" && !path.is_file() && !path.is_dir();
                    ensure!(
                        role != "dump" || !self.writes_inside(&path),
                        "{} would hold the job's own outputs; name the files to read, or give another --root",
                        path.display()
                    );
                    (input.fingerprint)(&path).with_context(|| format!("input {role}"))?
                }
                Origin::Hub(name) => name,
                Origin::Unset { is_optional: true, .. } if last_print()?.is_none() => continue,
                Origin::Unset { remedy, .. } => {
                    missing_input.get_or_insert(format!("{needs}; give {remedy}"));
                    last_print()?.unwrap_or_default()
                }
            };
            inputs.insert(role, print);
        }
        let recipe = self.lasting_recipe(kind, Recipe { stage: kind.name.to_owned(), settings, inputs })?;
        let standing = match scope.standing(&folder, &recipe)? {
            Standing::Done(_) if reads_a_pipe => Standing::Begun,
            standing => standing,
        };
        let shelved = self.shelf(kind).filter(|_| !standing.has_work()).and_then(|shelf| shelf.find(&recipe));
        Ok(Step { kind, recipe, standing, missing_input, shelved, reads_a_pipe })
    }

    fn writes_inside(&self, folder: &Path) -> bool {
        let root = std::path::absolute(&self.root).unwrap_or_default();
        let existing = root.ancestors().find_map(|above| above.canonicalize().ok());
        existing.zip(folder.canonicalize().ok()).is_some_and(|(root, folder)| root.starts_with(folder))
    }

    fn input_paths(&self, kind: &Kind) -> Result<BTreeMap<String, PathBuf>> {
        let mut paths = BTreeMap::new();
        for input in self.job.inputs(kind) {
            // `run` has refused those that are needed and not given.
            paths.extend(self.locate(input.origin)?.map(|path| (input.role, path)));
        }
        Ok(paths)
    }

    fn locate(&self, origin: Origin) -> Result<Option<PathBuf>> {
        Ok(Some(match origin {
            Origin::Stage { name, inside } if inside.is_empty() => self.folder(&KINDS[position(&name)?]),
            Origin::Stage { name, inside } => self.folder(&KINDS[position(&name)?]).join(inside),
            Origin::Path(path) => path,
            Origin::Hub(name) => hub::model_folder(&name)?,
            Origin::Unset { .. } => return Ok(None),
        }))
    }
}

fn step_named<'a>(steps: &'a [Step], name: &str) -> &'a Step {
    steps.iter().find(|step| step.kind.name == name).expect("needs are planned first")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stage_does_not_finish_on_an_input_that_another_run_redid() {
        let root = tempfile::tempdir().unwrap();
        let runner = |setting: &str| {
            let job = Job::load("demo", &[setting.to_owned()]).unwrap();
            Runner { job, root: root.path().to_owned(), memory: 1 << 30 }
        };
        let (ours, theirs) = (runner("vocab.size=100"), runner("vocab.size=200"));
        let steps = ours.plan(&["pack".to_owned()]).unwrap();
        let check = || ours.standing_needs(step_named(&steps, "pack").kind, &steps);
        ours.run(&["vocab".to_owned()], &mut Vec::new()).unwrap();
        check().unwrap();
        theirs.run(&["vocab".to_owned()], &mut Vec::new()).unwrap();
        assert!(check().unwrap_err().to_string().contains("vocab changed during this run"));
    }
}
