//! The commands that the Makefile gives.

use std::fs;
use std::process::Command;

use crate::support::{Expect, assert_mentions};

fn make(arguments: &[&str]) -> Command {
    let mut command = Command::new("make");
    command.current_dir(env!("CARGO_MANIFEST_DIR")).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.args(arguments);
    command
}

/// The arguments that the executable gets, joined by `|`.
fn passed(arguments: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let recorder = folder.path().join("stack mill");
    fs::write(recorder.with_extension("sh"), "#!/bin/sh\nIFS='|'; printf %s \"$*\"\n").unwrap();
    // A file that this process had open for writing may be busy, while another test starts a child.
    Command::new("install").arg(recorder.with_extension("sh")).arg(&recorder).succeeds();
    make(arguments).env("STACKMILL", recorder).succeeds()
}

#[test]
fn help_is_the_default_and_each_target_in_it_exists() {
    let help = make(&[]).succeeds();
    let targets: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("  make ")?.split(' ').next()).collect();
    assert_mentions(
        &targets.join(" "),
        &[
            "demo all status sample fetch corpus vocab pack lms fasttext glove elmo pretrain finetune ensemble recognizer segmenter softner baselines distill distill_adapter somd papers tag tables report",
        ],
    );
    let commands = make(&["-n"]).args(targets).succeeds();
    assert_mentions(&commands, &["cargo build --release --locked", "cargo test --release --locked -- --ignored"]);
    assert_mentions(
        &commands,
        &["-m pytest tests/peers", "--examples", "benches/training.py", "--all-targets -- -D warnings"],
    );
}

#[test]
fn a_given_python_takes_the_place_of_the_virtual_environments() {
    let commands = |python| make(&["-n", "--always-make", "test-peers", "bench", "lint", python]).succeeds();
    assert_mentions(&commands("PYTHON="), &["venv .venv/peers", "-r tests/peers/requirements.txt", "venv .venv/lint"]);
    assert!(!commands("PYTHON=python3").contains(".venv"));
}

#[test]
fn targets_become_commands() {
    assert_eq!(passed(&["all", "DUMP=a.7z", "DATA=d"]), "run|cpu|--root|.|--set|dump=a.7z|--set|data=d");
    assert_eq!(passed(&["demo", "DUMP=a.7z", "DATA=d"]), "run|demo|--root|.");
    assert_eq!(passed(&["status", "JOB=demo", "ROOT=r"]), "status|demo|--root|r");
    assert_eq!(passed(&["lms", "THREADS=2", "MEMORY=9G"]), "--threads=2|--memory=9G|run|cpu|lms|--root|.");
    assert_eq!(passed(&["vocab", "SET=a.b=1  c=*"]), "run|cpu|vocab|--root|.|--set=a.b=1|--set=c=*");
    let cluster = "run|--dry-run|cpu|tag|--root|.|--set=launch.on=slurm|--set=launch.nodes=4|--set=launch.gpus=8";
    assert_eq!(passed(&["tag", "LAUNCH=slurm", "NODES=4", "GPUS=8", "DRY=1"]), cluster);
    assert_eq!(passed(&["tag", "INPUT=i", "MODEL=m", "OUT=o"]), "tag|--model=m|--out=o|--|i");
    assert_eq!(passed(&["tag", "INPUT=i", "OUT=o", "OVERWRITE=1"]), "tag|--overwrite|--out=o|--|i");
    assert_eq!(passed(&["tag", "INPUT=i", "OUT=o", "OVERWRITE=0"]), "tag|--out=o|--|i");
    assert_eq!(passed(&["tag", "INPUT=i", "ROOT=r"]), "tag|--out=r/corpus/cpu/tagged|--|i");
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("checkpoints/my job/finetune")).unwrap();
    let root = root.path().display();
    let defaults = format!("tag|--model={root}/checkpoints/my job/finetune|--out={root}/corpus/my job/tagged|--|i");
    assert_eq!(passed(&["tag", "INPUT=i", "JOB=jobs/my job.toml", &format!("ROOT={root}")]), defaults);
    assert_eq!(passed(&["tables", "TRAIN=1", "DATA=d"]), "run|cpu|tables|--train|--root|.|--set|data=d");
    assert_eq!(passed(&["report", "DRY=0"]), "run|cpu|report|--root|.");
    assert_eq!(passed(&["report", "INPUT=i"]), "report|--out=report.html|--|i");
}

#[test]
fn the_launch_decides_the_build() {
    let build = |variables: &[&str]| make(&["-n", "pretrain"]).args(variables).succeeds();
    assert!(!build(&["LAUNCH=slurm", "GPUS=0"]).contains("--features"));
    assert_mentions(&build(&["NODES=4", "GPUS=8"]), &["--features=cuda ", "release/stackmill-cuda\""]);
    assert_mentions(&build(&["NODES=2"]), &["--features=mpi ", "release/stackmill-mpi\""]);
    assert_mentions(&build(&["FEATURES=mpi,cuda"]), &["--features=cuda --features=mpi", "stackmill-cuda-mpi\""]);
    assert_mentions(&make(&["-n", "build", "FEATURES=gpu"]).fails(), &["FEATURES takes"]);
}

#[test]
fn paths_stay_text() {
    let path = r#"it's  "a" $HOME $(error no) `echo x`; #1, 50% \*"#;
    let set = |name: &str| format!("{name}={path}");
    let expected = format!("run|{path}|pack|--root|{path}|--set|dump={path}|--set|data={path}");
    assert_eq!(passed(&["pack", &set("JOB"), &set("ROOT"), &set("DUMP"), &set("DATA")]), expected);
    let expected = format!("tag|--model={path}|--out={path}|--|{path}");
    assert_eq!(passed(&["tag", &set("INPUT"), &set("MODEL"), &set("OUT")]), expected);
}

#[test]
fn what_cannot_be_done_is_refused() {
    for cluster in ["LAUNCH=slurm", "NODES=4", "GPUS=8"] {
        assert_mentions(&make(&["-n", "tag", "INPUT=i", cluster]).fails(), &["tag.input=PATH"]);
    }
    assert_mentions(&make(&["-n", "tag", "MODEL=m"]).fails(), &["give INPUT=PATH"]);
    assert_mentions(&make(&["bench"]).fails(), &["give DATA=FOLDER"]);
}
