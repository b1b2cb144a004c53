//! Software mentions in papers, on the demo's tiny models.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::jobs::Project;
use crate::support::{Expect, assert_mentions, read_json};
use crate::tables::{column, rows, slice};

const MODEL: &str = "checkpoints/job/somd";
const CORPUS: &str = "corpus/job/sample/somd";
const TEXT: &str = "corpus/job/sample/somd/subtask1_test.data.txt";

fn somd(project: &Project, settings: &[&str]) -> Command {
    let mut command = project.run(&["somd", "--threads=1", "--set=pretrain.steps=2"]);
    command.args(settings.iter().map(|setting| format!("--set={setting}")));
    command
}

fn text(project: &Project, path: &str) -> String {
    fs::read_to_string(project.path(path)).unwrap()
}

fn results(project: &Project) -> Value {
    read_json(&project.path(MODEL).join("manifest.json"))["results"].clone()
}

#[test]
fn each_approach_learns_and_has_just_its_own_parts() {
    let project = Project::demo();
    let tuned = ["somd.pool_names=true", "somd_extractor.model.context=true", "somd_classifier.model.halves=true"];
    let varied = [
        "somd={typed_extractor=true,partner=true,min_probability=0.4}",
        "somd_classifier.model.variety={balance=0.3,swap_names=0.3}",
    ];
    for (settings, parts) in [
        (&["somd.approach=1"][..], [false, false]),
        (&["somd.approach=1", "somd.filter=true"], [true, false]),
        (&["somd.approach=2"], [false, true]),
        (&["somd.approach=3", "somd_filter.model.read_at_words=true"], [true, true]),
        (&tuned, [true, true]),
        (&["somd.typed_extractor=true"], [true, true]),
        (&varied, [true, true]),
        (&["somd.typed_extractor=true", "somd.extractor_share=0.5"], [true, true]),
    ] {
        let printed = somd(&project, settings).succeeds();
        let [low, f1, high] = ["f1_low", "f1", "f1_high"]
            .map(|name| results(&project)[format!("test_weighted_{name}")].as_f64().unwrap());
        assert!(f1 > 70.0 && low <= f1 && f1 <= high, "{printed}");
        assert_eq!(["filter", "classifier"].map(|part| project.path(MODEL).join(part).exists()), parts);
        assert_eq!(project.path(MODEL).join("partner-1").exists(), settings == varied);
        assert_eq!(printed.contains("given gold input; not end to end"), parts != [false, false]);
    }
}

#[test]
fn one_folder_tags_raw_papers_and_never_sees_gold_labels() {
    let project = Project::demo();
    somd(&project, &[]).succeeds();
    let trained = results(&project);
    fs::rename(project.path(MODEL), project.path("moved")).unwrap();
    fs::remove_dir_all(project.path("checkpoints")).unwrap();
    let eval = || {
        let arguments = ["eval", "--json", "--model", "moved", "--data", TEXT, "--predictions", "predicted.txt"];
        let report: Value = serde_json::from_str(&project.stackmill(&arguments).succeeds()).unwrap();
        assert_eq!(text(&project, "predicted.txt"), text(&project, "moved/test.tags"));
        report
    };
    let report = eval();
    assert_eq!(report["weighted"]["f1"], trained["test_weighted_f1"]);
    assert_eq!(report["stages_given_gold_input"][2]["f1"], trained["test_classifier_f1_given_gold_input"]);
    let blank = |line: &str| "O ".repeat(line.split(' ').count()) + "\n";
    fs::write(
        project.path(&TEXT.replace("data", "labels")),
        text(&project, TEXT).lines().map(blank).collect::<String>(),
    )
    .unwrap();
    assert_eq!(eval()["weighted"]["support"], 0);

    let paper = "The séeds were dried (see Fig. 2).\r\nThe scripts are written in C# and ran on Linux.\r\n";
    fs::create_dir(project.path("papers")).unwrap();
    fs::write(project.path("papers/a.txt"), format!("\u{feff}{paper}")).unwrap();
    fs::write(project.path("papers/b.txt"), format!("{} with SPSS.", "All data were analysed ".repeat(80))).unwrap();
    fs::write(project.path("papers/empty.txt"), "").unwrap();
    fs::write(project.path("papers/latin.txt"), b"s\xe9eds").unwrap();
    let printed = project.stackmill(&["tag", "papers", "--model", "moved", "--out=out", "--skip-bad-rows"]).succeeds();
    assert_mentions(&printed, &["2 documents", "1 bad row"]);
    assert_eq!(column(&project.path("out"), "sentences", "doc_id"), ["a.txt", "a.txt", "b.txt"]);
    let found = rows(&project.path("out"), "entities").into_iter().map(|row| {
        let source =
            if row["source"] == "a.txt" { slice(&json!(paper), &row["start"], &row["end"]) } else { String::new() };
        json!([source, row["text"], row["software_kind"], row["mention_kind"]])
    });
    let found: Vec<_> = found.collect();
    let expected =
        [json!(["C#", "C#", "ProgrammingEnvironment", "Usage"]), json!(["Linux", "Linux", "OperatingSystem", "Usage"])];
    assert!(found.windows(2).any(|pair| pair == expected), "{found:?}");
    assert_eq!(found.last().unwrap()[1], "SPSS");

    let tag = |model| project.stackmill(&["tag", "papers", "--model", model, "--out", "other"]).fails();
    assert_mentions(&tag("moved/filter"), &["only a part of a tagger"]);
    fs::copy(project.path("moved/filter/model.safetensors"), project.path("moved/classifier/model.safetensors"))
        .unwrap();
    assert_mentions(&tag("moved"), &["classifier/model.safetensors", "restore the files that were saved together"]);
}

#[test]
fn stopped_mining_and_training_end_as_an_unbroken_run() {
    let (unbroken, resumed) = (Project::demo(), Project::demo());
    somd(&unbroken, &["somd_filter.epochs=4"]).succeeds();
    for (stage, step) in [("filter", 3), ("filter", 25), ("extractor", 9), ("classifier", 9)] {
        let stop = format!("somd_{stage}.training.stop_after={step}");
        assert_mentions(&somd(&resumed, &["somd_filter.epochs=4", &stop]).fails(), &["stopped"]);
    }
    somd(&resumed, &["somd_filter.epochs=4"]).succeeds();
    let weights = |project: &Project| read_json(&project.path(MODEL).join("tagger.json"))["fingerprints"].clone();
    assert_eq!(weights(&resumed).as_object().unwrap().len(), 3);
    assert_eq!(weights(&resumed), weights(&unbroken));
}

#[test]
fn dev_is_held_out_where_the_corpus_marks_none_and_test_never_is() {
    let project = Project::demo();
    let split = |settings: &[&str]| project.run(&["somd_split"]).args(settings).succeeds();
    assert_mentions(&split(&[]), &["60 dev sentences, 80 test sentences, 300 train sentences"]);
    assert_mentions(&split(&["--set=somd_split.train_on_dev=true"]), &[": 80 test sentences, 360 train sentences"]);
    assert!(!project.path("corpus/job/somd_split/dev.data.txt").exists());

    fs::create_dir(project.path("bare")).unwrap();
    let numbered: String = (0..420).map(|line| format!("line{line} Linux\n")).collect();
    fs::write(project.path("bare/subtask1_train.data.txt"), numbered).unwrap();
    fs::write(project.path("bare/subtask1_train.labels.txt"), "O B-OperatingSystem_Usage\n".repeat(420)).unwrap();
    let lines = |seed: &str| {
        let printed = split(&["--set=somd_split.folder=bare", seed]);
        assert_mentions(&printed, &["no labelled test", "no devel rows", "70 dev sentences, 350 train sentences"]);
        assert!(!project.path("corpus/job/somd_split/test.data.txt").exists());
        ["train", "dev"].map(|name| text(&project, &format!("corpus/job/somd_split/{name}.data.txt")))
    };
    assert!(lines("--set=seed=1")[1].starts_with("line350 "));
    fs::write(project.path("bare/subtask1_train.articles.tsv"), format!("sentences\n{}", "35\n".repeat(12))).unwrap();
    let (one, other) = (lines("--set=seed=1"), lines("--set=seed=2"));
    assert_eq!(one.concat().lines().collect::<std::collections::BTreeSet<_>>().len(), 420);
    assert_ne!(one, other);
}

#[test]
fn files_as_people_save_them_score_the_same_and_bad_ones_are_refused_with_the_line() {
    let project = Project::demo();
    project.run(&["sample"]).succeeds();
    let clean = ["data.txt", "labels.txt", "articles.tsv"]
        .map(|name| text(&project, &format!("{CORPUS}/subtask1_test.{name}")));
    let [words, labels, articles] = clean.each_ref().map(String::as_str);
    let eval = |words: &str, labels: &str, articles: &str, predicted: &str| {
        for (name, contents) in
            [("t.data.txt", words), ("t.labels.txt", labels), ("t.articles.tsv", articles), ("p", predicted)]
        {
            fs::write(project.path(name), contents).unwrap();
        }
        project.stackmill(&["eval", "--data", "t.labels.txt", "--score", "p"])
    };
    let predicted = labels.replace("PlugIn", "Application");
    let expected = eval(words, labels, articles, &predicted).succeeds();
    assert_mentions(&expected, &["PlugIn_Usage", "weighted F1", "bootstrap interval"]);
    let saved = |text: &str| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n\r\n"));
    let titled = format!("Articles\n{}", articles.replace('\t', ";").to_uppercase());
    let tabbed = labels.replace(' ', "\t").to_lowercase();
    assert_eq!(eval(&saved(words), &tabbed, &saved(&titled), &saved(&predicted)).succeeds(), expected);

    let (longer, unknown) = (format!("{words}More .\n"), format!("{labels}B-Gene_Usage O\n"));
    assert_mentions(&eval(words, labels, articles, &unknown).fails(), &["p: line 81", "is not a label of SOMD"]);
    let refusal = |words: &str, labels: &str, articles: &str| eval(words, labels, articles, &predicted).fails();
    assert_mentions(&refusal(&longer, labels, articles), &["t.data.txt, line 81 comes after the end of t.labels.txt"]);
    assert_mentions(&refusal(words, &unknown, articles), &["t.labels.txt, line 81 comes after the end of t.data.txt"]);
    assert_mentions(&refusal(&longer, &unknown, articles), &["t.labels.txt, line 81", "is not a label of SOMD"]);
    assert_mentions(&refusal(words, &format!("O {labels}"), articles), &["t.labels.txt, line 1 has", "tokens"]);
    assert_mentions(&refusal(words, labels, "sentences\n79\n"), &["t.articles.tsv lists 79 sentences"]);
    assert_mentions(&refusal(words, labels, "first_line,sentences\n41,40\n1,40"), &["line 2: first_line must be 1"]);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let project = Project::demo();
    for (setting, message) in [
        ("somd.approach=4", "1, 2 or 3"),
        ("somd.threshold=2", "from 0 to 1"),
        ("somd_filter.train=x", "somd_split.folder"),
        ("somd_tagger.model.negatives.hard=0.5", "needs model.negatives.ratio"),
        ("somd_classifier.window=16", "at least 32"),
        ("somd_filter.model.layers=3", "the encoder's 2"),
        ("somd_filter.model.negatives.hard=0", "somd_filter mined no negatives"),
    ] {
        assert_mentions(&somd(&project, &[setting]).fails(), &[message]);
    }
}

#[test]
fn rows_in_a_text_file_stay_rows_and_texts_that_are_left_out_are_named() {
    let project = Project::demo();
    fs::create_dir(project.path("in")).unwrap();
    fs::write(project.path("in/rows.txt"), "{\"text\": \"a\"}\n{\"text\": \"b\"}\n").unwrap();
    let extract = || project.stackmill(&["extract", "in", "--out", "out", "--overwrite"]);
    assert_mentions(&extract().succeeds(), &["2 documents"]);
    fs::write(project.path("in/more.jsonl"), "{\"text\": \"a\"}\n").unwrap();
    assert_mentions(&String::from_utf8(extract().output().unwrap().stderr).unwrap(), &["leaving out", "in/rows.txt"]);
}

mod real {
    use super::*;
    use crate::support::real_data;

    #[test]
    #[ignore = "needs real data: make test-real"]
    fn the_three_published_files_give_the_official_splits() {
        let project = Project::demo();
        fs::create_dir(project.path("bare")).unwrap();
        for name in ["subtask1_train.data.txt", "subtask1_train.labels.txt", "subtask1_test.data.txt"] {
            fs::copy(real_data("somd").join(name), project.path("bare").join(name)).unwrap();
        }
        let printed = project.run(&["somd_split", "--set=somd_split.folder=bare"]).succeeds();
        assert_mentions(&printed, &["9771 dev sentences, 8180 test sentences, 29997 train sentences"]);
        let mut eval = project.stackmill(&["eval", "--data=bare/subtask1_test.data.txt", "--score"]);
        let scores = eval.arg(real_data("somd/subtask1_test.labels.txt")).succeeds();
        assert_mentions(&scores, &["weighted F1 100.00", "rebuilt from SoMeSci"]);
    }
}
