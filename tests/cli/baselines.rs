//! GloVe, ELMo and the baselines, on the demo's tiny models.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::jobs::Project;
use crate::support::{Expect, assert_mentions, read_json, wait_until};
use crate::tables::column;

const TRAIN: &str = "corpus/job/sample/so-ner/train.txt";
const TEST: &str = "corpus/job/sample/so-ner/test.txt";
const VECTORS: &str = "checkpoints/job/glove/vectors.txt";

/// On one thread, where GloVe and fastText repeat.
pub fn run(project: &Project, stage: &str, settings: &[&str]) -> Command {
    let mut command = project.run(&[stage, "--threads=1"]);
    command.args(settings.iter().map(|setting| format!("--set={setting}")));
    command
}

fn manifest(project: &Project, stage: &str) -> Value {
    read_json(&project.path(&format!("checkpoints/job/{stage}/manifest.json")))
}

fn text(project: &Project, path: &str) -> String {
    fs::read_to_string(project.path(path)).unwrap()
}

fn weights(project: &Project, stage: &str) -> Vec<u8> {
    fs::read(project.path(&format!("checkpoints/job/{stage}/model.safetensors"))).unwrap()
}

#[test]
fn each_baseline_learns_and_tags_from_its_own_folder_without_gold_labels() {
    let project = Project::demo();
    assert_mentions(&run(&project, "baselines", &[]).succeeds(), &["held-out loss", "\nattentive "]);
    let elmo = manifest(&project, "elmo")["results"].clone();
    assert!(elmo["held_out_loss"].as_f64() < elmo["unigram_entropy"].as_f64(), "{elmo}");
    let unlabel = |line: &str| match line.split('\t').collect::<Vec<_>>()[..] {
        [word, _, again, markup] => format!("{word}\tO\t{again}\t{markup}\n"),
        _ => format!("{line}\n"),
    };
    fs::write(project.path("blank.txt"), text(&project, TEST).lines().map(unlabel).collect::<String>()).unwrap();
    let long = format!("{} {}", "x".repeat(5000), "and more ".repeat(400));
    let rows = ["I use Python on Linux.", "", "\u{200b} 語", &long]
        .map(|text| serde_json::json!({"id": text.len(), "text": text}));
    fs::write(project.path("in.jsonl"), rows.map(|row| format!("{row}\n")).concat()).unwrap();
    let stages = ["feature_crf", "bilstm_glove", "bilstm_elmo", "elmo_segmenter", "attentive"];
    for stage in stages {
        let results = manifest(&project, stage)["results"].clone();
        assert!(results["test_f1"].as_f64().unwrap() > 50.0, "{stage}: {results}");
        fs::rename(project.path(&format!("checkpoints/job/{stage}")), project.path(stage)).unwrap();
    }
    ["checkpoints", "corpus"].iter().for_each(|folder| fs::remove_dir_all(project.path(folder)).unwrap());
    for stage in stages {
        project.stackmill(&["eval", "--model", stage, "--data=blank.txt", "--predictions=predicted.txt"]).succeeds();
        assert_eq!(text(&project, "predicted.txt"), text(&project, &format!("{stage}/test.tags")), "{stage}");
        let out = project.path(&format!("{stage}-tagged"));
        project.stackmill(&["tag", "in.jsonl", "--model", stage, "--out"]).arg(&out).succeeds();
        assert!(column(&out, "entities", "text").contains(&"Python".into()), "{stage}");
        let lengths =
            |name| Vec::from_iter(column(&out, "sentences", name).iter().map(|own| own.as_array().unwrap().len()));
        assert!(lengths("labels") == lengths("tokens") && lengths("tokens").iter().sum::<usize>() > 800, "{stage}");
    }
    let words = text(&project, "bilstm_glove/words.txt");
    for (file, damaged) in [
        ("bilstm_glove/words.txt", words.replacen("the\n", "other\n", 1)),
        ("bilstm_glove/words.txt", words + "more\n"),
        ("feature_crf/crf.json", "{}".to_owned()),
        ("bilstm_elmo/config.json", text(&project, "bilstm_elmo/config.json").replace("version\": 1", "version\": 2")),
    ] {
        fs::write(project.path(file), damaged).unwrap();
        let (stage, name) = file.split_once('/').unwrap();
        assert_mentions(&project.stackmill(&["eval", "--model", stage, "--data=blank.txt"]).fails(), &[name]);
    }
}

#[test]
fn glove_is_the_same_under_any_budget_and_after_a_kill() {
    let (whole, spilled, killed) = (Project::demo(), Project::demo(), Project::demo());
    let settings = ["glove.dimension=4", "glove.epochs=300", "glove.checkpoint_seconds=0"];
    run(&whole, "glove", &settings[..2]).succeeds();
    run(&spilled, "words", &[]).succeeds();
    assert_mentions(
        &run(&spilled, "glove", &settings[..2]).arg("--memory=20K").fails(),
        &["need --memory", "max_words"],
    );
    run(&spilled, "glove", &settings[..2]).arg("--memory=50K").succeeds();
    assert!(manifest(&whole, "glove")["counts"]["spills"] == 0 && manifest(&spilled, "glove")["counts"]["spills"] != 0);
    let mut child = run(&killed, "glove", &settings).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(&mut child, || killed.path("checkpoints/job/glove/interim/checkpoint.bin").exists());
    child.kill().and_then(|()| child.wait()).unwrap();
    let resumed = run(&killed, "glove", &settings[..2]).output().unwrap();
    assert_mentions(str::from_utf8(&resumed.stderr).unwrap(), &["going on after epoch"]);
    assert!(text(&whole, VECTORS) == text(&spilled, VECTORS) && text(&whole, VECTORS) == text(&killed, VECTORS));
}

#[test]
fn a_stopped_elmo_ends_as_an_unbroken_run_at_any_number_of_threads() {
    let (unbroken, project) = (Project::demo(), Project::demo());
    unbroken.run(&["elmo", "--threads=3"]).succeeds();
    assert_mentions(&run(&project, "elmo", &["elmo.training.stop_after=9"]).fails(), &["stopped after step 9"]);
    run(&project, "elmo", &[]).succeeds();
    assert!(weights(&project, "elmo") == weights(&unbroken, "elmo"));
}

#[test]
fn elmo_learns_from_any_text() {
    let project = Project::demo();
    fs::write(project.path("issues.md"), "Run `make` in the folder. The build of the folder fails.\n\n".repeat(20))
        .unwrap();
    project.stackmill(&["extract", "issues.md", "--out=github"]).succeeds();
    assert_mentions(&run(&project, "elmo", &["words.corpus=github"]).succeeds(), &["in 40 sentences", "held-out loss"]);
    assert!(text(&project, "corpus/job/words/sentences.txt").starts_with("Run ` make ` in the folder .\n"));
    assert!(!project.path("corpus/job/corpus").exists());
}

#[test]
fn other_peoples_vectors_are_read_and_bad_ones_refused_with_the_line() {
    let project = Project::demo();
    run(&project, "bilstm_glove", &["bilstm_glove.epochs=1"]).succeeds();
    let (expected, rows) = (weights(&project, "bilstm_glove"), text(&project, VECTORS));
    let given = ["bilstm_glove.epochs=1", "bilstm_glove.encoder=./given.vec"];
    let with = |rows: String, more: &[&str]| {
        fs::write(project.path("given.vec"), rows).unwrap();
        run(&project, "bilstm_glove", &[&given, more].concat())
    };
    with(format!("\u{feff}{} 16\r\n{}", rows.lines().count(), rows.replace('\n', " \r\n")), &[]).succeeds();
    assert!(weights(&project, "bilstm_glove") == expected);
    with(rows.clone(), &["bilstm_glove.random_weights=true"]).succeeds();
    assert!(weights(&project, "bilstm_glove") != expected);
    assert_mentions(&with(rows.replacen('\n', "\nragged 1 2\n", 1), &[]).fails(), &["given.vec, line 2", "2 numbers"]);
    assert_mentions(&with(format!("9 300\n{rows}"), &[]).fails(), &["given.vec, line 2", "dimension as 300"]);
}

#[test]
fn an_encoder_of_the_wrong_kind_is_refused() {
    let project = Project::demo();
    let refusal = |stage, setting| run(&project, stage, &["pretrain.steps=1", "elmo.epochs=0.1", setting]).fails();
    assert_mentions(&refusal("somd_filter", "somd_filter.encoder=@elmo"), &["is no transformer"]);
    assert_mentions(&refusal("bilstm_elmo", "bilstm_elmo.freeze_layers=1"), &["only to a transformer"]);
    assert_mentions(&refusal("bilstm_elmo", "bilstm_elmo.encoder=@feature_crf"), &["is a tagger"]);
    assert_mentions(&refusal("finetune", "finetune.lstm_cells=8"), &["do not apply to a transformer"]);
}

#[test]
fn eval_counts_kinds_of_errors_and_unseen_tokens() {
    let project = Project::demo();
    run(&project, "feature_crf", &["feature_crf.iterations=4"]).succeeds();
    let eval = || project.stackmill(&["eval", "--data", TEST, "--score=checkpoints/job/feature_crf/test.tags"]);
    assert_mentions(&eval().args(["--train", TRAIN]).succeeds(), &["of boundary", "of type", "Unseen in training"]);
    let report: Value = serde_json::from_str(&eval().args(["--json", "--train", TRAIN]).succeeds()).unwrap();
    let saved = read_json(&project.path("checkpoints/job/feature_crf/test.scores.json"));
    assert!(report["errors"] == saved["errors"] && report["unseen"] == saved["unseen"]);
    let number = |value: &Value| value.as_f64().unwrap();
    let wrong: f64 = ["boundary", "type", "missed"].iter().map(|kind| number(&report["errors"][kind])).sum();
    let missed_share = 1.0 - number(&report["micro"]["recall"]) / 100.0;
    assert!(wrong > 0.0 && wrong == (missed_share * number(&report["micro"]["support"])).round());
    assert_mentions(&eval().args(["--train", TRAIN, "--predictions", TRAIN]).fails(), &["would overwrite"]);
}
