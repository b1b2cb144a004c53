//! Starts a job's stages as other processes: on this machine, or through Slurm.

mod local;
mod script;
mod slurm;

use std::io::Write;

use anyhow::Result;

use crate::job::Launcher;
use crate::pipeline::{PendingStage, Runner};

/// What a started process is told, so that it sees the job as this one does.
pub struct Invocation {
    /// The executable and its arguments up to the stage's name.
    pub words: Vec<String>,
    pub threads: Option<usize>,
}

impl Invocation {
    /// The command that runs `stage` in the process that it starts, on `threads` unless the user chose them.
    fn of_stage(&self, stage: &PendingStage, has_gpu: bool, threads: usize) -> Vec<String> {
        let device = if has_gpu { "cuda" } else { "cpu" };
        let threads = self.threads.unwrap_or(threads);
        let own =
            [stage.name.to_owned(), "--here".to_owned(), format!("--device={device}"), format!("--threads={threads}")];
        [&self.words[..], &own].concat()
    }
}

pub fn run(runner: &Runner, invocation: &Invocation, wanted: &[String], out: &mut dyn Write) -> Result<()> {
    match runner.job.launch().on {
        Launcher::Local => {
            runner.run_helped(wanted, out, &|stage| local::run_stage(runner.job.launch(), invocation, stage))
        }
        Launcher::Slurm => slurm::submit(runner, invocation, wanted, out),
    }
}

/// Changes nothing.
pub fn show(runner: &Runner, invocation: &Invocation, wanted: &[String], out: &mut dyn Write) -> Result<()> {
    runner.status(wanted, out)?;
    runner.forecast(wanted, out)?;
    match runner.job.launch().on {
        Launcher::Local => Ok(()),
        Launcher::Slurm => slurm::show(runner, invocation, wanted, out),
    }
}
