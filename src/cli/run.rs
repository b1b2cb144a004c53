//! `run` and `status`.

use std::io::stdout;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Resources;
use crate::stages::{Job, Runner};

#[derive(Args)]
pub struct JobArguments {
    /// A TOML file, or the name of a job: demo or cpu
    job: String,
    /// The folder that holds corpus/ and checkpoints/
    #[arg(long, value_name = "DIR", default_value = ".")]
    root: PathBuf,
    /// Override one of the job's settings, such as pretrain.steps=100
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    job: JobArguments,
    /// The stages to run [default: the job's own list]
    #[arg(value_name = "STAGE")]
    stages: Vec<String>,
    /// Show what would run and why, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl JobArguments {
    fn into_runner(self, resources: &Resources) -> Result<Runner> {
        Ok(Runner { job: Job::load(&self.job, &self.set)?, root: self.root, memory: resources.memory })
    }
}

pub fn run(arguments: RunArguments, resources: &Resources) -> Result<()> {
    let runner = arguments.job.into_runner(resources)?;
    match arguments.dry_run {
        true => runner.status(&arguments.stages, &mut stdout()),
        false => runner.run(&arguments.stages, &mut stdout()),
    }
}

pub fn status(arguments: JobArguments, resources: &Resources) -> Result<()> {
    let runner = arguments.into_runner(resources)?;
    runner.status(&runner.job.stages_of_interest(), &mut stdout())
}
