//! `finetune` from a finished tagger, and from several files.

use std::fs;
use std::process::Command;

use crate::jobs::Project;
use crate::support::{Expect, assert_mentions, read_json};
use crate::training::{tensors, trained};

const TAGGER: &str = "checkpoints/job/finetune";
const CORRECTIONS: &str = "We O\nmet O\nZorblat B-Team\n. O\n\nAsk O\nZorblat B-Team\nfirst O\n\n\
                           The O\nserver O\nruns O\nQuuxly B-Language\n. O\n";

fn learn_on(project: &Project, encoder: &str, labelled: &str) -> Command {
    fs::write(project.path("mine.conll"), labelled).unwrap();
    let job = format!("[finetune]\nencoder = '{encoder}'\ntrain = 'mine.conll'\nscore_on = []");
    fs::write(project.path("mine.toml"), job).unwrap();
    let mut command = project.stackmill(&["run", "mine.toml", "finetune"]);
    command.env("HF_HOME", "hub");
    command
}

fn f1(project: &Project, data: &str, model: &str) -> f64 {
    let printed = project.stackmill(&["eval", "--json", "--data", data, "--model", model]).succeeds();
    serde_json::from_str::<serde_json::Value>(&printed).unwrap()["micro"]["f1"].as_f64().unwrap()
}

#[test]
fn the_shipped_tagger_learns_corrections_and_a_new_type_and_keeps_the_rest() {
    let (project, learnt) = (Project::demo(), "checkpoints/mine/finetune");
    project.run(&["sample"]).succeeds();
    learn_on(&project, "small", CORRECTIONS).succeeds();
    assert!(f1(&project, "mine.conll", "small") < 60.0 && f1(&project, "mine.conll", learnt) == 100.0);
    let [before, after] = ["small", learnt].map(|model| f1(&project, "corpus/job/sample/so-ner/test.txt", model));
    assert!(before > 50.0 && after > before - 8.0, "{before} to {after}");
    let labels = fs::read_to_string(project.path(learnt).join("labels.txt")).unwrap();
    assert!(labels.lines().count() == 43 && labels.ends_with("I-Website\nB-Team\nI-Team\n"), "{labels}");
}

#[test]
fn a_taggers_head_and_crf_are_kept_unless_a_new_head_is_asked_for() {
    let project = trained(&["--set=finetune.model.crf=true", "--set=finetune.epochs=6"]);
    let still =
        ["epochs=1", "learning_rate=1e-12", "head_learning_rate=1e-12"].map(|own| format!("--set=finetune.{own}"));
    learn_on(&project, TAGGER, CORRECTIONS).args(&still).succeeds();
    let (learnt, test) = ("checkpoints/mine/finetune", "corpus/job/sample/so-ner/test.txt");
    let [before, after] = [TAGGER, learnt].map(|own| tensors(&project, &format!("{own}/model.safetensors")));
    let (known, labels) = (before["classifier.bias"].len(), after["classifier.bias"].len());
    assert_eq!(labels, known + 2);
    assert_eq!(before["classifier.weight"], after["classifier.weight"][..before["classifier.weight"].len()]);
    let starts = |all: &[f32], labels: usize| all[labels * labels..][..known].iter().sum::<f32>();
    assert!(
        (starts(&before["classifier.transitions"], known) - starts(&after["classifier.transitions"], labels)).abs()
            < 1e-6
    );
    assert!(f1(&project, test, learnt) > f1(&project, test, TAGGER) - 5.0);

    learn_on(&project, TAGGER, CORRECTIONS)
        .args(["--set=finetune.model.new_head=true", "--set=finetune.window=64"])
        .succeeds();
    assert_eq!(fs::read_to_string(project.path(learnt).join("labels.txt")).unwrap().lines().count(), 5);
}

#[test]
fn a_new_type_that_looks_like_a_slip_is_refused() {
    for slip in ["Libary", "library", "Librarys", "Lirbary"] {
        let message = learn_on(&Project::demo(), "small", &format!("Use O\nVue B-{slip}\n")).fails();
        assert_mentions(&message, &[&format!("the new type {slip} is nearly the tagger's Library")]);
    }
}

#[test]
fn train_takes_files_of_any_layout_with_weights() {
    let project = trained(&[]);
    fs::write(project.path("mine.conll"), CORRECTIONS.repeat(20).replace(". O\nWe", ". O\n\nWe")).unwrap();
    let run = |second: &str| project.run(&[&format!("--set=finetune.train=['@sample/so-ner/train.txt', {second}]")]);
    let steps = || fs::read_to_string(project.path(TAGGER).join("metrics.jsonl")).unwrap().lines().count();
    let sentences = || read_json(&project.path(TAGGER).join("manifest.json"))["counts"]["train_sentences"].clone();
    let (alone, alone_sentences) = (steps(), sentences().as_u64().unwrap());
    run("'mine.conll'").succeeds();
    let once = steps() - alone;
    assert_eq!(sentences(), alone_sentences + 60);
    assert_mentions(&fs::read_to_string(project.path(TAGGER).join("labels.txt")).unwrap(), &["B-Team", "B-Library"]);
    run("{ path = 'mine.conll', weight = 4.5 }").succeeds();
    assert!((3 * once..6 * once).contains(&(steps() - alone)), "{alone}, {once}, {}", steps());
    assert_mentions(&run("{ path = 'mine.conll', weight = 0 }").fails(), &["each weight in train must be above 0"]);
    assert_mentions(&run("{ path = 'mine.conll', wieght = 2 }").fails(), &["finetune.train", "weight = 2"]);
    assert_mentions(&run("'@sample/so-ner/test.txt'").fails(), &["test"]);
}

mod real {
    use super::*;
    use crate::support::real_data;

    #[test]
    #[ignore = "needs DATA"]
    fn forty_sentences_are_learnt_and_cost_under_two_points() {
        let (project, learnt) = (Project::demo(), "checkpoints/mine/finetune");
        let dev = fs::read_to_string(real_data("so-ner/dev.txt")).unwrap();
        // The corpus ends each sentence and each header with a line that holds a tab.
        const SENTENCES_AND_HEADERS: usize = 72;
        let summary =
            learn_on(&project, "small", &Vec::from_iter(dev.split("\n\t\n").take(SENTENCES_AND_HEADERS)).join("\n\n"))
                .succeeds();
        assert_mentions(&summary, &["on 40 sentences"]);
        assert!(f1(&project, "mine.conll", "small") < 90.0 && f1(&project, "mine.conll", learnt) > 95.0);
        let [before, after] =
            ["small", learnt].map(|own| f1(&project, real_data("so-ner/test.txt").to_str().unwrap(), own));
        assert!(after > before - 2.0, "{before} to {after}");
    }
}
