//! Runs a stage's ranks or shards as processes on this machine.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Invocation;
use crate::job::{LAUNCHERS, Launch};
use crate::nn::Device;
use crate::pipeline::{Parallelism, PendingStage};

const POLL: Duration = Duration::from_millis(50);

/// Runs the stage if it calls for several processes, and otherwise leaves it to the caller. For a corpus, one process
/// already fills a machine's cores.
pub fn run_stage(launch: &Launch, invocation: &Invocation, stage: &PendingStage) -> Result<()> {
    let count = match stage.parallelism {
        Parallelism::Ranks => launch.ranks(),
        Parallelism::Shards if stage.uses_device => launch.gpus,
        _ => 1,
    };
    if count <= 1 {
        return Ok(());
    }
    let words = invocation.of_stage(stage, launch.gpus > 0, (rayon::current_num_threads() / count as usize).max(1));
    let command = |before: &[&str], after: &[&str]| {
        let mut all = before.iter().copied().chain(words.iter().map(String::as_str)).chain(after.iter().copied());
        let mut command = Command::new(all.next().expect("there is an executable"));
        command.args(all).stdin(Stdio::null()).stdout(Stdio::null());
        command
    };
    if launch.gpus == 0 {
        let mpirun = ["mpirun", "-n", &count.to_string(), "--bind-to", "none", "--oversubscribe"];
        return run_all([command(&mpirun, &[])]).context("ranks on CPUs start through Open MPI's mpirun");
    }
    let visible = Device::visible_gpus()?;
    ensure!(count as usize <= visible, "{count} GPUs are asked for, and this machine shows {visible}; lower GPUS");
    if stage.reads_archive {
        run_all([command(&[], &["--unpack"])])?;
    }
    run_all((0..count).map(|index| {
        let (mut command, rank, ranks) = match stage.parallelism {
            Parallelism::Ranks => (command(&[], &[]), index, count),
            _ => (command(&[], &["--no-join", &format!("--shard={index}/{count}")]), 0, 1),
        };
        command.envs(LAUNCHERS[0].into_iter().zip([rank, ranks, index].map(|number| number.to_string())));
        command
    }))
}

/// Dropping this kills the processes that are still running.
struct Children(Vec<Child>);

impl Drop for Children {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| drop(child.kill().and_then(|()| child.wait())));
    }
}

/// Runs the commands at once. The first to fail ends the others.
fn run_all(commands: impl IntoIterator<Item = Command>) -> Result<()> {
    let mut children = Children(Vec::new());
    for mut command in commands {
        children.0.push(command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?);
    }
    loop {
        let statuses = children.0.iter_mut().map(Child::try_wait).collect::<Result<Vec<_>, _>>()?;
        for (index, status) in statuses.iter().enumerate().filter_map(|(index, status)| Some((index, (*status)?))) {
            ensure!(status.success(), "process {index} ended with {status}; run again to go on from where it was");
        }
        if statuses.iter().all(Option::is_some) {
            return Ok(());
        }
        std::thread::sleep(POLL);
    }
}
