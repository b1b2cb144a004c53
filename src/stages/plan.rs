//! A job file, read and checked, and the order of its stages.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::KINDS;
use super::stage::{Configured, Input, Kind, Origin, Shared};
use crate::job::{files, settings};

const BUILT_IN: [(&str, &str); 2] =
    [("demo", include_str!("../../jobs/demo.toml")), ("cpu", include_str!("../../jobs/cpu.toml"))];

pub struct Job {
    pub(super) name: String,
    pub(super) shared: Shared,
    pub(super) stages: BTreeMap<&'static str, Configured>,
}

impl Job {
    /// `job` is a TOML file, or the name of one in `jobs/` or built in. `assignments` are `KEY=VALUE`.
    pub fn load(job: &str, assignments: &[String]) -> Result<Job> {
        let text = job_text(job)?;
        let name = Path::new(job).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        // `corpus/sample` holds the demo's source files.
        ensure!(name != "sample", "a job cannot be named sample; rename {job}");
        Job::parse(name, &text, assignments).with_context(|| format!("job {job}"))
    }

    fn parse(name: String, text: &str, assignments: &[String]) -> Result<Job> {
        let mut table = settings::parse(text)?;
        for assignment in assignments {
            settings::assign(&mut table, assignment)?;
        }
        let Value::Object(mut table) = table else { unreachable!("a TOML document is a table") };
        let mut stages = BTreeMap::new();
        for kind in KINDS {
            let section = table.remove(kind.name).unwrap_or(serde_json::json!({}));
            stages.insert(kind.name, (kind.configure)(kind.name, &section)?);
        }
        if let Some(unknown) = table.keys().find(|key| !Shared::KEYS.contains(&key.as_str())) {
            let known: Vec<&str> = Shared::KEYS.into_iter().chain(KINDS.iter().map(|kind| kind.name)).collect();
            let nearest = settings::nearest(unknown, &known).unwrap_or_default();
            bail!("unknown key {unknown}; the nearest known one is {nearest}");
        }
        Ok(Job { name, shared: settings::typed("", &Value::Object(table))?, stages })
    }

    pub(super) fn inputs(&self, kind: &Kind) -> Vec<Input> {
        self.stages[kind.name].stage.inputs(&self.shared)
    }

    /// The `wanted` stages, or else the job's own list, each after all that it needs.
    pub(super) fn order(&self, wanted: &[String]) -> Result<Vec<&'static Kind>> {
        let wanted = if wanted.is_empty() { &self.shared.stages } else { wanted };
        ensure!(!wanted.is_empty(), "job {} has no `stages` list; add one, or name a stage", self.name);
        let mut positions = wanted.iter().map(|name| position(name)).collect::<Result<Vec<_>>>()?;
        for (at, kind) in KINDS.iter().enumerate().rev() {
            if !positions.contains(&at) {
                continue;
            }
            for input in self.inputs(kind) {
                if let Origin::Stage { name, .. } = input.origin {
                    let needed = position(&name)?;
                    ensure!(needed < at, "{} cannot read @{name}, which does not come before it", kind.name);
                    positions.push(needed);
                }
            }
        }
        Ok(KINDS.iter().enumerate().filter(|(at, _)| positions.contains(at)).map(|(_, kind)| kind).collect())
    }
}

pub(super) fn position(stage: &str) -> Result<usize> {
    let names: Vec<&str> = KINDS.iter().map(|kind| kind.name).collect();
    names.iter().position(|name| *name == stage).ok_or_else(|| {
        let nearest = settings::nearest(stage, &names).unwrap_or_default();
        anyhow!("unknown stage {stage}; the nearest known one is {nearest}")
    })
}

fn job_text(job: &str) -> Result<String> {
    let in_jobs_folder = Path::new("jobs").join(format!("{job}.toml"));
    if let Some(path) = [Path::new(job), &in_jobs_folder].into_iter().find(|path| path.is_file()) {
        return files::read_text(path);
    }
    match BUILT_IN.iter().find(|(name, _)| *name == job) {
        Some((_, text)) => Ok((*text).to_owned()),
        None => {
            bail!("there is no job {job}; give a TOML file or one of {}", BUILT_IN.map(|(name, _)| name).join(", "))
        }
    }
}
