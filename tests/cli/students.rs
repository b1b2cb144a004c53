//! Taggers that are made of others: ensembles and distilled students.

use std::fs;
use std::process::Command;

use crate::jobs::Project;
use crate::support::{Expect, assert_mentions, read_json, stackmill};

fn run(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.run(&["--threads=1", "--set=pretrain.steps=2"]);
    command.args(arguments);
    command
}

fn test_f1(project: &Project, stage: &str) -> f64 {
    read_json(&project.path(&format!("checkpoints/job/{stage}/manifest.json")))["results"]["test_f1"].as_f64().unwrap()
}

fn read(project: &Project, path: &str) -> Vec<u8> {
    fs::read(project.path("checkpoints/job").join(path)).unwrap()
}

#[test]
fn an_ensemble_hears_each_member_and_refuses_a_stranger() {
    let project = Project::demo();
    run(&project, &["ensemble", r#"--set=ensemble.members=["@finetune","@finetune"]"#]).succeeds();
    assert_eq!(read(&project, "ensemble/test.tags"), read(&project, "finetune/test.tags"));
    let untrained =
        ["--set=finetune.epochs=1", "--set=finetune.learning_rate=1e-9", "--set=finetune.head_learning_rate=1e-9"];
    run(&project, &["ensemble"]).args(untrained).succeeds();
    assert!(test_f1(&project, "finetune") < 20.0 && test_f1(&project, "ensemble") > 50.0);

    run(&project, &["ensemble", "--set=ensemble.weights=[1000000,0.001]"]).args(untrained).succeeds();
    assert!(test_f1(&project, "ensemble") < 20.0);
    assert_mentions(&run(&project, &["--set=ensemble.weights=[1]"]).fails(), &["each of the 2 members"]);

    let folder = project.path("checkpoints/job/ensemble");
    fs::copy(folder.join("model.safetensors"), folder.join("partner-1/model.safetensors")).unwrap();
    let arguments = ["eval", "--data=corpus/job/sample/so-ner/test.txt", "--model=checkpoints/job/ensemble"];
    assert_mentions(&stackmill(project.0.path()).args(arguments).fails(), &["partner-1/model.safetensors", "restore"]);
    fs::write(project.path("other.conll"), "Go B-Game\non O\n").unwrap();
    let other = ["ensemble", "--set=partner.train=other.conll"];
    assert_mentions(&run(&project, &other).args(untrained).fails(), &["other labels than the first member"]);
}

#[test]
fn a_student_is_small_learns_and_resumes() {
    let (unbroken, resumed) = (Project::demo(), Project::demo());
    run(&unbroken, &["distill"]).succeeds();
    assert!(test_f1(&unbroken, "distill") > 50.0);
    let weights = read(&unbroken, "distill/model.safetensors");
    assert!(weights.len() * 6 < read(&unbroken, "finetune/model.safetensors").len());
    assert_mentions(str::from_utf8(&read(&unbroken, "distill/README.md")).unwrap(), &["model-labelled"]);
    assert_mentions(&run(&resumed, &["distill", "--set=distill.training.stop_after=9"]).fails(), &["stopped"]);
    run(&resumed, &["distill"]).succeeds();
    assert!(read(&resumed, "distill/model.safetensors") == weights);

    assert_mentions(&run(&resumed, &["distill", "--set=distill.model.pieces=9"]).fails(), &["at least"]);
    fs::write(resumed.path("other.conll"), "Go B-Game\non O\n").unwrap();
    assert_mentions(&run(&resumed, &["distill", "--set=distill.train=other.conll"]).fails(), &["which train lacks"]);
}

#[test]
fn a_student_that_is_a_tagger_keeps_what_it_knows() {
    let project = Project::demo();
    let untaught = "{encoder='@finetune',epochs=1,window=64,adapter_rank=2,learning_rate=1e-9,head_learning_rate=1e-9}";
    run(&project, &["distill_adapter", &format!("--set=distill_adapter={untaught}")]).succeeds();
    let [before, after] = ["finetune", "distill_adapter"].map(|stage| test_f1(&project, stage));
    assert!(before > 50.0 && after > before - 5.0, "{before} and {after}");
}

#[test]
fn a_student_learns_from_soft_labels_word_shapes_and_swapped_names() {
    let project = Project::demo();
    fs::write(project.path("names.tsv"), "name\ttype\nPython\tLanguage\nJava\tLanguage\nZig\tLanguage\n").unwrap();
    let mut settings = vec!["--set=pretrain.model.architecture=bert".to_owned()];
    let mut weights = Vec::new();
    for more in [&[][..], &["soft_labels=true"], &["word_shapes=true"], &["names=names.tsv", "swap_names=1"]] {
        settings.extend(more.iter().map(|setting| format!("--set=distill.model.{setting}")));
        run(&project, &["distill"]).args(&settings).succeeds();
        assert!(test_f1(&project, "distill") > 50.0, "{settings:?}");
        assert!(!weights.contains(&read(&project, "distill/model.safetensors")), "{settings:?}");
        weights.push(read(&project, "distill/model.safetensors"));
    }
    let with_crf = run(&project, &["distill", "--set=distill.model.crf=true"]).args(&settings).fails();
    assert_mentions(&with_crf, &["a CRF cannot learn from soft labels"]);
    fs::write(project.path("a.txt"), "Some text.").unwrap();
    let embed = ["embed", "a.txt", "--out=out", "--model=checkpoints/job/distill"];
    assert_mentions(&project.stackmill(&embed).fails(), &["word shapes"]);
}
