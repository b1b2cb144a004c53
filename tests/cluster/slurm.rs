//! Jobs through a real Slurm.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use stackmill::internals::job::files;

use crate::project::Project;
use crate::support::{Expect, assert_mentions, case};
use crate::tables::all_rows;

const SLURM: [&str; 3] = ["--set=launch.on=slurm", "--set=launch.cpus=1", "--set=launch.shards=2"];
/// Only a hang takes so long.
const PATIENCE: Duration = Duration::from_secs(600);

fn wait_for(what: &str, is_ready: impl Fn() -> bool) {
    let clock = Instant::now();
    while !is_ready() {
        assert!(clock.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn id_of<'a>(submitted: &'a str, stage: &str) -> &'a str {
    submitted.lines().find_map(|line| line.strip_prefix(stage)?.strip_prefix(": submitted as job ")).unwrap()
}

/// Gives all the logs, once the queue has none of the `submitted` jobs.
fn logs_at_the_end(project: &Project, job: &str, submitted: &str) -> String {
    let ids = Vec::from_iter(submitted.lines().filter_map(|line| Some(line.split_once("as job ")?.1)));
    let queue = || Command::new("squeue").args(["--noheader", "--format=%F"]).succeeds();
    wait_for("the queue", || !queue().lines().any(|id| ids.contains(&id)));
    let paths = files::list(&project.path(&format!("checkpoints/{job}/slurm"))).unwrap();
    let logs = paths.iter().filter(|path| path.extension().is_some_and(|kind| kind == "log"));
    logs.map(|path| fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn the_demo_runs_with_two_ranks_arrays_and_a_requeue() {
    let project = Project::new();
    let demo = |command: &str| project.command(&[command, "demo", "--set=pretrain.steps=400"]);
    let submit = || {
        let mut command = demo("run");
        command.args(SLURM).arg("--set=launch.cpu_ranks=2");
        command
    };
    let submitted = submit().succeeds();
    assert_mentions(&submit().fails(), &["in Slurm's queue already", id_of(&submitted, "pretrain")]);
    wait_for("pretraining", || project.path("checkpoints/demo/pretrain/metrics.jsonl").exists());
    // This is how Slurm itself warns of the time limit.
    Command::new("scancel").args(["--batch", "--signal=USR1", id_of(&submitted, "pretrain")]).succeeds();
    let logs = logs_at_the_end(&project, "demo", &submitted);
    assert_mentions(
        &logs,
        &["rank 0: pretrain: stopped after step", "on the signal SIGUSR1", "corpus 1/2: ", "tag 0/2: "],
    );
    assert!(demo("status").succeeds().lines().all(|line| line.contains(": done")), "{logs}");
    assert_mentions(&submit().succeeds(), &["entities"]);

    let whole = ["tag", "corpus/demo/sample/Posts.xml", "--model=checkpoints/demo/finetune", "--out=whole"];
    project.command(&whole).succeeds();
    assert_eq!(all_rows(&project.path("corpus/demo/tag")), all_rows(&project.path("whole")));
}

#[test]
fn ranks_on_gpus_give_the_loss_of_one_whatever_shell_submits_them() {
    let (one, two) = (Project::new(), Project::new());
    one.run_on_gpu(&[]).succeeds();
    let of_a_shell = [("RANK", "0"), ("WORLD_SIZE", "8"), ("LOCAL_RANK", "0"), ("SLURM_CPU_BIND", "mask_cpu:0")];
    let submitted =
        two.run_on_gpu(&SLURM).envs(of_a_shell).env("SBATCH_GRES", "gpu:9").arg("--set=launch.gpus=2").succeeds();
    assert_mentions(&logs_at_the_end(&two, "job", &submitted), &["emulated GPU 0", "emulated GPU 1"]);
    two.assert_follows(&one, "pretrain", 2e-3);
}

#[test]
fn an_array_reads_an_unpacked_archive_and_a_failure_cancels_what_waits() {
    let project = Project::new();
    let dump = format!("--set=dump={}", case("site-archive-many-members/site-lzma2.7z").display());
    let submitted = project.run(&[&dump, "--set=vocab.max_words=1000", "--memory=1"]).args(SLURM).succeeds();
    assert_mentions(&logs_at_the_end(&project, "job", &submitted), &["corpus 0/2: ", "error: vocab: "]);
    assert_eq!(files::list(&project.path("corpus/job/unpacked")).unwrap().len(), 1);
    assert!(!project.path(&format!("checkpoints/job/slurm/pack-{}.log", id_of(&submitted, "pack"))).exists());
}

#[test]
fn a_refused_script_takes_back_those_before_it() {
    let project = Project::new();
    let too_many = ["--set=vocab.size=400", "--set=launch.gpus=3"];
    assert_mentions(
        &project.run(&too_many).args(SLURM).fails(),
        &["pretrain.sbatch", "sbatch failed", "were cancelled"],
    );
}
