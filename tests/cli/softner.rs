//! The code recognizer, the segmenter and SoftNER, on tiny models.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::jobs::Project;
use crate::support::{Expect, assert_mentions, read_json, stackmill};

const JOB: &str = r#"
    stages = ["softner"]
    dump = "@sample/Posts.xml"
    data = "@sample"
    vocab = { size = 1024, min_frequency = 1 }
    fasttext = { dimension = 8, buckets = 512, min_count = 1 }
    recognizer = { hidden = 16, folds = 2, batch_size = 16, learning_rate = 1e-2 }

    [pretrain]
    model = { layers = 2, hidden = 32, heads = 2, intermediate = 48, positions = 64 }
    steps = 2
    batch_size = 4
    max_length = 32

    [segmenter]
    freeze_word_embeddings = false
    epochs = 4
    window = 64
    batch_pieces = 128
    learning_rate = 3e-3
    head_learning_rate = 1e-2

    [softner]
    model.attention_size = 16
    freeze_word_embeddings = false
    epochs = 8
    window = 64
    batch_pieces = 128
    markup_dropout = 0.2
    learning_rate = 3e-3
    head_learning_rate = 1e-2
"#;
const SOFTNER: &str = "checkpoints/job/softner";
const TRAIN: &str = "corpus/job/sample/so-ner/train.txt";
const TEST: &str = "corpus/job/sample/so-ner/test.txt";

/// On one thread, where fastText repeats.
fn run(project: &Project, arguments: &[&str]) -> Command {
    project.run(&[&["--threads=1"], arguments].concat())
}

fn trained(arguments: &[&str]) -> Project {
    let project = Project::with_job(JOB);
    run(&project, arguments).succeeds();
    project
}

fn eval(project: &Project, model: &str, data: &str) -> Command {
    let mut command = stackmill(project.0.path());
    command.args(["eval", "--model", model, "--data", data, "--predictions", "predicted.txt"]);
    command
}

fn results(project: &Project, stage: &str) -> Value {
    read_json(&project.path(&format!("checkpoints/job/{stage}/manifest.json")))["results"].clone()
}

fn text(project: &Project, path: &str) -> String {
    fs::read_to_string(project.path(path)).unwrap()
}

/// The rows of a labelled file, with the label of each line for which `keep` is false turned to `O`.
fn unlabelled(rows: &str, keep: impl Fn(usize) -> bool) -> String {
    let unlabel = |(number, line): (usize, &str)| match line.split('\t').collect::<Vec<_>>()[..] {
        [word, _, again, markup] if !keep(number) => format!("{word}\tO\t{again}\t{markup}\n"),
        _ => format!("{line}\n"),
    };
    rows.lines().enumerate().map(unlabel).collect()
}

#[test]
fn the_whole_stack_runs_from_one_folder_and_never_sees_gold_labels() {
    let project = Project::with_job(JOB);
    assert_mentions(
        &run(&project, &[]).succeeds(),
        &["not the paper's SOLexicon", "most frequent label", "token frequency"],
    );
    for (stage, figure) in [("recognizer", "recognizer_f1"), ("segmenter", "test_f1"), ("softner", "test_f1")] {
        assert!(results(&project, stage)[figure].as_f64().unwrap() > 50.0, "{stage}: {}", results(&project, stage));
    }
    fs::write(project.path("blank.txt"), unlabelled(&text(&project, TEST), |_| false)).unwrap();
    fs::rename(project.path(SOFTNER), project.path("moved")).unwrap();
    ["checkpoints", "corpus"].iter().for_each(|folder| fs::remove_dir_all(project.path(folder)).unwrap());
    eval(&project, "moved", "blank.txt").succeeds();
    assert_eq!(text(&project, "predicted.txt"), text(&project, "moved/test.tags"));

    fs::write(project.path("in.jsonl"), "{\"id\":1,\"text\":\"I use Python on Linux.\"}\n{\"id\":2,\"text\":\"\"}")
        .unwrap();
    stackmill(project.0.path()).args(["tag", "in.jsonl", "--model", "moved", "--out", "out"]).succeeds();
    assert!(crate::tables::column(&project.path("out"), "entities", "text").contains(&"Python".into()));
}

#[test]
fn a_posts_own_labels_do_not_reach_its_out_of_fold_flags() {
    let project = trained(&["recognizer", "segmenter"]);
    let halves = |stage: &str| {
        let stored = read_json(&project.path(&format!("checkpoints/job/{stage}/out_of_fold.json")));
        let posts = stored["flags"]["marked"].as_array().unwrap();
        (posts[..posts.len() / 2].to_vec(), posts[posts.len() / 2..].to_vec())
    };
    let before = ["recognizer", "segmenter"].map(halves);
    let rows = text(&project, TRAIN);
    fs::write(project.path("changed.txt"), unlabelled(&rows, |line| line > rows.lines().count() / 3)).unwrap();
    let changed = ["--set=recognizer.train=changed.txt", "--set=segmenter.train=changed.txt"];
    run(&project, &changed).args(["recognizer", "segmenter"]).succeeds();
    for (before, after) in before.iter().zip(["recognizer", "segmenter"].map(halves)) {
        assert_eq!(before.0, after.0);
        assert_ne!(before.1, after.1);
    }
    let other_words =
        [&changed[..], &["--set=softner.train=@sample/so-ner/dev.txt", "--set=softner.score_on=[]"]].concat();
    assert_mentions(&run(&project, &other_words).fails(), &["out_of_fold.json", "other training sentences"]);
}

#[test]
fn each_ablation_drops_its_part_and_still_tags() {
    let project = Project::with_job(JOB);
    for (setting, file, gone) in [
        ("softner.model.attention", "model.safetensors", "classifier.gru"),
        ("softner.model.crf", "model.safetensors", "classifier.transitions"),
        ("softner.model.recognizer", "tagger.json", "recognizer/"),
        ("softner.model.segmenter", "tagger.json", "segmenter/"),
        ("segmenter.model.frequency", "segmenter/model.safetensors", "classifier.features.1"),
        ("segmenter.model.markup", "segmenter/tagger.json", "\"markup\": true"),
        ("recognizer.model.fasttext", "recognizer/recognizer.json", "\"fasttext\": true"),
        ("recognizer.model.word_models", "recognizer/recognizer.json", "\"word_models\": true"),
        ("recognizer.model.character_models", "recognizer/recognizer.json", "\"character_models\": true"),
    ] {
        let has_part = |value: bool| {
            run(&project, &["--set=softner.epochs=1", "--set=segmenter.epochs=1"])
                .arg(format!("--set={setting}={value}"))
                .succeeds();
            String::from_utf8_lossy(&fs::read(project.path(SOFTNER).join(file)).unwrap()).contains(gone)
        };
        assert!(has_part(true) && !has_part(false), "{setting}");
    }
}

#[test]
fn gold_boundaries_are_named_a_diagnostic_and_leave_no_tagger() {
    let project = Project::with_job(JOB);
    assert_mentions(
        &run(&project, &["--set=softner.model.gold_boundaries=true"]).succeeds(),
        &["diagnostic", "not end to end"],
    );
    assert!(results(&project, "softner").as_object().unwrap().keys().all(|name| name.starts_with("gold_boundaries_")));
    assert!(project.path(SOFTNER).join("gold-boundaries.test.tags").exists());
    assert_mentions(&eval(&project, SOFTNER, TEST).fails(), &["is not a tagger"]);
}

#[test]
fn a_folder_whose_parts_do_not_match_is_refused_with_the_part() {
    let (ours, theirs) =
        (trained(&[]), trained(&["--set=seed=7", "--set=vocab.size=900", "--set=fasttext.buckets=256"]));
    for part in ["segmenter", "recognizer", "recognizer/fasttext", "model.safetensors", "segmenter/tokenizer.json"] {
        let (path, other) = (ours.path(SOFTNER).join(part), theirs.path(SOFTNER).join(part));
        let name = part.rsplit('/').next().unwrap();
        fs::rename(&path, ours.path("aside")).unwrap();
        assert_mentions(&eval(&ours, SOFTNER, TEST).fails(), &[name]);
        fs::rename(&other, &path).unwrap();
        assert_mentions(&eval(&ours, SOFTNER, TEST).fails(), &[name, "restore the files that were saved together"]);
        fs::rename(&path, &other).unwrap();
        fs::rename(ours.path("aside"), &path).unwrap();
    }
    eval(&ours, SOFTNER, TEST).succeeds();
    assert_mentions(&eval(&ours, "checkpoints/job/recognizer", TEST).fails(), &["is not a tagger"]);
}

#[test]
fn stopped_folds_and_a_stopped_softner_end_as_an_unbroken_run() {
    let (unbroken, project) = (trained(&[]), Project::with_job(JOB));
    for (stage, step) in [("recognizer", 5), ("segmenter", 5), ("segmenter", 90), ("softner", 40)] {
        assert_mentions(
            &run(&project, &[]).arg(format!("--set={stage}.training.stop_after={step}")).fails(),
            &["stopped"],
        );
    }
    run(&project, &[]).succeeds();
    let weights = |project: &Project| read_json(&project.path(SOFTNER).join("tagger.json"))["fingerprints"].clone();
    assert_eq!(weights(&project).as_object().unwrap().len(), 3);
    assert_eq!(weights(&project), weights(&unbroken));
}

#[test]
fn a_lexicon_in_the_papers_layout_replaces_the_derived_one() {
    let project = Project::with_job(JOB);
    let rows = "get set read write open close parse load save sort find split join send".split(' ');
    let rows: String = rows.map(|word| format!("{word}_all()\t1\n{word}\t2\n{word}ing\t3\n")).collect();
    fs::write(project.path("lexicon.tsv"), &rows).unwrap();
    let given = ["recognizer", "--set=recognizer.lexicon=lexicon.tsv", "--set=recognizer.epochs=30"];
    assert_mentions(&run(&project, &given).succeeds(), &["from the given lexicon, split by the seed"]);
    assert_mentions(&text(&project, "checkpoints/job/recognizer/lexicon.tsv"), &["_all()\t1\n", "ing\t3\n"]);
    fs::write(project.path("lexicon.tsv"), rows + "list\tcode\n").unwrap();
    assert_mentions(&run(&project, &given).fails(), &["lexicon.tsv", "line 43", "1 (code)"]);
    assert_mentions(&run(&project, &["--set=recognizer.code_types=[\"Gene\"]"]).fails(), &["code_types"]);
}
