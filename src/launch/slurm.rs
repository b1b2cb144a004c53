//! Submits a script for each stage that is not done. Each job waits for those that it needs.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Invocation;
use super::script::{SbatchBuilder, Script};
use crate::job::{LAUNCHERS, files, fingerprint};
use crate::pipeline::{PendingStage, Runner};

/// These variables say which cluster to ask, and how.
const SLURM_SETTINGS: [&str; 3] = ["SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT"];

pub fn submit(runner: &Runner, invocation: &Invocation, wanted: &[String], out: &mut dyn Write) -> Result<()> {
    for stage in runner.pending(wanted, true)?.iter().filter(|stage| stage.downloads) {
        runner.run(&[stage.name.to_owned()], out)?;
    }
    let scripts = scripts(runner, invocation, &runner.pending(wanted, true)?)?;
    if scripts.is_empty() {
        return runner.run(wanted, out);
    }
    let folder = scripts_folder(runner)?;
    fs_err::create_dir_all(&folder)?;
    refuse_second_submission(&job_prefix(runner)?, &scripts)?;
    #[cfg(feature = "cuda")]
    warn_of_missing_libraries(runner.job.launch());
    let mut ids = BTreeMap::new();
    for script in &scripts {
        match submit_one(script, &folder, &ids) {
            Ok(id) => ids.insert(script.name.as_str(), id),
            Err(error) if ids.is_empty() => return Err(error),
            Err(error) => {
                output_of(Command::new("scancel").args(ids.values())).with_context(|| format!("{error:#}"))?;
                return Err(error.context("the stages submitted so far were cancelled"));
            }
        };
    }
    for Script { name, .. } in &scripts {
        writeln!(out, "{name}: submitted as job {}", ids[name.as_str()])?;
    }
    Ok(writeln!(out, "Scripts and logs are in {}; `status` tells which stages are done.", folder.display())?)
}

pub fn show(runner: &Runner, invocation: &Invocation, wanted: &[String], out: &mut dyn Write) -> Result<()> {
    let scripts = scripts(runner, invocation, &runner.pending(wanted, false)?)?;
    for Script { name, after, text, .. } in &scripts {
        let waited_for = scripts.iter().map(|other| &other.name).filter(|other| after.contains(other));
        let after = waited_for.map(|other| format!(", after {other}")).collect::<String>();
        write!(out, "\n# {}{after}\n{text}", scripts_folder(runner)?.join(format!("{name}.sbatch")).display())?;
    }
    Ok(())
}

/// Warns of missing CUDA libraries. It is not an error, since the nodes with GPUs may have what this one lacks.
#[cfg(feature = "cuda")]
fn warn_of_missing_libraries(launch: &crate::job::Launch) {
    let missing = crate::nn::ops::cuda::missing_libraries(launch.ranks() > 1).join(", ");
    if launch.gpus > 0 && !missing.is_empty() {
        note!("warning: not found here: {missing}; unless the nodes have them, cancel, and set LD_LIBRARY_PATH");
    }
}

fn scripts_folder(runner: &Runner) -> Result<PathBuf> {
    Ok(std::path::absolute(runner.root.join("checkpoints").join(runner.job.name()).join("slurm"))?)
}

/// Returns the prefix of the Slurm jobs' names. Its hash tells this job from one of the same name under another root.
fn job_prefix(runner: &Runner) -> Result<String> {
    let name: String = runner.job.name().chars().filter(char::is_ascii_alphanumeric).collect();
    let folder = fingerprint::of_bytes(scripts_folder(runner)?.as_os_str().as_encoded_bytes());
    Ok(format!("{name}-{folder:.6}"))
}

fn scripts(runner: &Runner, invocation: &Invocation, pending: &[PendingStage]) -> Result<Vec<Script>> {
    let working_folder = &std::env::current_dir()?;
    let sbatch = SbatchBuilder { launch: runner.job.launch(), invocation, working_folder, prefix: job_prefix(runner)? };
    let by_stage = pending.iter().filter(|stage| !stage.downloads).map(|stage| sbatch.scripts(stage));
    Ok(by_stage.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Refuses stages that are queued already. Two jobs of one stage would both wait, only for one to find the folder
/// locked.
fn refuse_second_submission(prefix: &str, scripts: &[Script]) -> Result<()> {
    let names = Vec::from_iter(scripts.iter().map(|script| format!("{prefix}-{}", script.name))).join(",");
    let queued = output_of(Command::new("squeue").args(["--me", "--noheader", "--format=%F", "--name", &names]))?;
    let mut ids = Vec::from_iter(queued.split_whitespace());
    ids.dedup();
    ensure!(ids.is_empty(), "these stages are in Slurm's queue already; wait for them, or `scancel {}`", ids.join(" "));
    Ok(())
}

/// Submits one script, and returns its job id.
fn submit_one(script: &Script, folder: &Path, ids: &BTreeMap<&str, String>) -> Result<String> {
    let path = folder.join(format!("{}.sbatch", script.name));
    files::write(&path, &script.text)?;
    let waited_for = ids.iter().filter(|(name, _)| script.after.iter().any(|needed| needed == *name));
    let waited_for: String = waited_for.map(|(_, id)| format!(":{id}")).collect();
    let mut sbatch = Command::new("sbatch");
    // The logs go to sbatch's working folder, whose name then needs no escaping.
    sbatch.current_dir(folder).arg("--parsable").args(&script.options);
    // A job inherits this environment, where the variables of an enclosing allocation would mislead its srun.
    let is_allocation_variable = |name: &str| {
        name.starts_with("SLURM_") && !SLURM_SETTINGS.iter().any(|kept| name.starts_with(kept))
            || LAUNCHERS.as_flattened().contains(&name)
    };
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_allocation_variable)) {
        sbatch.env_remove(name);
    }
    sbatch.args((!waited_for.is_empty()).then(|| format!("--dependency=afterok{waited_for}")));
    let answer = output_of(sbatch.arg(&path)).with_context(|| path.display().to_string())?;
    // A site's filter may print lines first, and the id may be followed by `;CLUSTER`.
    let id = answer.lines().last().and_then(|line| line.trim().split(';').next()?.parse::<u64>().ok());
    Ok(id.with_context(|| format!("sbatch gave no job id, but: {answer}"))?.to_string())
}

fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output();
    let output = output.with_context(|| format!("cannot run {program}; go to a login node, or use LAUNCH=local"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed; check the [launch] settings: {}", stderr.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
