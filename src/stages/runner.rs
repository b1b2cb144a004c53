//! Runs a job's stages in order, skipping those that are fresh.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::KINDS;
use super::plan::{Job, position};
use super::stage::{Area, Kind, Origin, Run};
use crate::job::{Recipe, Standing, Workspace, fingerprint, hub};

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
}

impl Step {
    fn is_done(&self) -> bool {
        matches!(self.standing, Standing::Done(_))
    }
}

impl Runner {
    /// Runs the `wanted` stages and what they need, and prints each one's summary.
    pub fn run(&self, wanted: &[String], out: &mut dyn Write) -> Result<()> {
        let steps = self.plan(wanted)?;
        // Refuse now, not after hours of earlier stages.
        if let Some(missing) = steps.iter().filter(|step| !step.is_done()).find_map(|step| step.missing_input.as_ref())
        {
            bail!("{missing}");
        }
        // A model that the hub lacks is found out now, too.
        let to_run = steps.iter().filter(|step| !step.is_done());
        let mut paths = to_run
            .map(|step| Ok((step.kind.name, self.input_paths(step.kind)?)))
            .collect::<Result<BTreeMap<_, _>>>()?;
        for step in &steps {
            let (name, stage) = (step.kind.name, &self.job.stages[step.kind.name].stage);
            eprintln!("{name}: {}", describe(&step.standing));
            let summary = match &step.standing {
                Standing::Done(manifest) => manifest.outcome.summary.clone(),
                _ => {
                    let (seed, memory, paths) =
                        (self.job.shared.seed, self.memory, paths.remove(name).unwrap_or_default());
                    let work = |workspace: &Workspace| {
                        self.ensure_needs_stand(step.kind, &steps)?;
                        let outcome = stage.run(&Run { workspace, seed, memory, paths })?;
                        self.ensure_needs_stand(step.kind, &steps)?;
                        Ok(outcome)
                    };
                    let manifest = Workspace::ensure(&self.folder(step.kind), stage.scope(), step.recipe.clone(), work);
                    manifest.context(name)?.outcome.summary
                }
            };
            writeln!(out, "{name}: {summary}")?;
        }
        Ok(())
    }

    /// Only the folder being written is locked, so a run with other settings may have redone one that `kind` reads.
    fn ensure_needs_stand(&self, kind: &Kind, steps: &[Step]) -> Result<()> {
        for input in self.job.inputs(kind) {
            let Origin::Stage { name, .. } = input.origin else { continue };
            let needed = step_named(steps, &name);
            let (folder, scope) = (self.folder(needed.kind), self.job.stages[needed.kind.name].stage.scope());
            ensure!(
                matches!(scope.standing(&folder, &needed.recipe)?, Standing::Done(_)),
                "{} changed during this run; run one at a time, or give each its own --root",
                folder.display()
            );
        }
        Ok(())
    }

    /// Prints how each of the `wanted` stages and what they need stands. Changes nothing.
    pub fn status(&self, wanted: &[String], out: &mut dyn Write) -> Result<()> {
        for step in self.plan(wanted)? {
            let (name, folder) = (step.kind.name, self.folder(step.kind));
            write!(out, "{name:<10} {}: {}", folder.display(), describe(&step.standing))?;
            match &step.missing_input {
                Some(missing) if !step.is_done() => writeln!(out, " ({missing})")?,
                _ => writeln!(out)?,
            }
        }
        Ok(())
    }

    fn folder(&self, kind: &Kind) -> PathBuf {
        let area = match kind.area {
            Area::Corpus => "corpus",
            Area::Checkpoints => "checkpoints",
        };
        self.root.join(area).join(&self.job.name).join(kind.name)
    }

    fn plan(&self, wanted: &[String]) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for kind in self.job.order(wanted)? {
            steps.push(self.plan_step(kind, &steps).context(kind.name)?);
        }
        Ok(steps)
    }

    fn plan_step(&self, kind: &'static Kind, earlier: &[Step]) -> Result<Step> {
        let configured = &self.job.stages[kind.name];
        let (folder, scope) = (self.folder(kind), configured.stage.scope());
        let mut settings = configured.resolved_settings.clone();
        if configured.stage.is_seeded() {
            settings["seed"] = self.job.shared.seed.into();
        }
        let mut missing_input = None;
        let mut inputs = BTreeMap::new();
        for input in self.job.inputs(kind) {
            let role = input.role;
            let print = match input.origin {
                Origin::Stage { name, inside } => {
                    format!("@{name}/{inside} {}", step_named(earlier, &name).recipe.fingerprint())
                }
                Origin::Path(path) => fingerprint::of_path(&path).with_context(|| format!("input {role}"))?,
                Origin::Hub(name) => name,
                // What was read last time still stands, so later stages need no path to an input that is used up.
                Origin::Unset { remedy, is_optional } => {
                    let last = scope.manifest(&folder)?.and_then(|mut manifest| manifest.recipe.inputs.remove(&role));
                    if is_optional && last.is_none() {
                        continue;
                    }
                    missing_input.get_or_insert(format!("{} needs its input {role}; give {remedy}", kind.name));
                    last.unwrap_or_default()
                }
            };
            inputs.insert(role, print);
        }
        let recipe = Recipe { stage: kind.name.to_owned(), settings, inputs };
        Ok(Step { kind, standing: scope.standing(&folder, &recipe)?, recipe, missing_input })
    }

    fn input_paths(&self, kind: &Kind) -> Result<BTreeMap<String, PathBuf>> {
        let mut paths = BTreeMap::new();
        for input in self.job.inputs(kind) {
            let path = match input.origin {
                Origin::Stage { name, inside } if inside.is_empty() => self.folder(&KINDS[position(&name)?]),
                Origin::Stage { name, inside } => self.folder(&KINDS[position(&name)?]).join(inside),
                Origin::Path(path) => path,
                Origin::Hub(name) => hub::model_folder(&name)?,
                // `run` has refused those that are needed.
                Origin::Unset { .. } => continue,
            };
            paths.insert(input.role, path);
        }
        Ok(paths)
    }
}

fn step_named<'a>(steps: &'a [Step], name: &str) -> &'a Step {
    steps.iter().find(|step| step.kind.name == name).expect("needs are planned first")
}

fn describe(standing: &Standing) -> String {
    match standing {
        Standing::New => "to run".to_owned(),
        Standing::Begun => "to resume".to_owned(),
        Standing::Stale(reason) => format!("to redo, as {reason}"),
        Standing::Done(manifest) => format!("done, in {:.1} s", manifest.seconds),
    }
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
        let check = || ours.ensure_needs_stand(step_named(&steps, "pack").kind, &steps);
        ours.run(&["vocab".to_owned()], &mut Vec::new()).unwrap();
        check().unwrap();
        theirs.run(&["vocab".to_owned()], &mut Vec::new()).unwrap();
        assert!(check().unwrap_err().to_string().contains("vocab changed during this run"));
    }
}
