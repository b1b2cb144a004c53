//! The papers' tables, and variations of a job.

use std::fs;

use crate::baselines::run;
use crate::jobs::Project;
use crate::support::{Expect, assert_mentions, read_json};

/// The cells of the row `name` in the table whose title starts with `title`.
fn row<'a>(markdown: &'a str, title: &str, name: &str) -> Vec<&'a str> {
    let table = markdown.split("### ").find(|table| table.starts_with(title)).unwrap();
    let line = table.lines().find(|line| line.starts_with(&format!("| {name} |"))).unwrap();
    line.trim_matches('|').split('|').skip(1).map(str::trim).collect()
}

#[test]
fn a_row_has_the_jobs_figures_only_while_they_are_fresh() {
    let project = Project::demo();
    let printed = run(&project, "tables", &[]).succeeds();
    assert_eq!(row(&printed, "SoftNER, Table 9", "Feature CRF"), ["not run", "", "", "", "66.85", "46.19", "54.64"]);
    assert_eq!(row(&printed, "SoftNER, Table 6", "Stanford NER")[0], "only quoted");
    assert_eq!(row(&printed, "SoftNER, Table 3", "Off-the-shelf GloVe")[0], "not run; needs tables.glove");
    assert_eq!(row(&printed, "SOMD, Table 2", "Sentences"), ["no data", "no data", "39,768", "8,180"]);
    assert!(!project.path("checkpoints").exists());

    let printed = run(&project, "feature_crf", &[]).args(["tables", "report"]).succeeds();
    let results = read_json(&project.path("checkpoints/job/feature_crf/manifest.json"))["results"].clone();
    let ours =
        ["precision", "recall", "f1"].map(|name| format!("{:.2}", results[format!("dev_{name}")].as_f64().unwrap()));
    assert_eq!(row(&printed, "SoftNER, Table 9", "Feature CRF")[1..4], ours);
    assert_eq!(row(&printed, "SoftNER, Table 8", "Feature CRF")[0], "not scored; see feature_crf.score_on");
    assert_eq!(row(&printed, "SOMD, Table 2", "Sentences")[..2], ["360", "80"]);
    assert!(printed.contains(&fs::read_to_string(project.path("corpus/job/tables.md")).unwrap()));
    let page = fs::read_to_string(project.path("corpus/job/report.html")).unwrap();
    assert_mentions(&page, &["SoftNER, Table 9", &format!("<td>{}</td><td>66.85</td>", ours[2])]);
    let printed = run(&project, "tables", &["feature_crf.l2=3"]).succeeds();
    assert_eq!(row(&printed, "SoftNER, Table 9", "Feature CRF")[0], "not run");
}

#[test]
fn train_fills_every_row_that_it_can_and_goes_on_past_one_that_fails() {
    let project = Project::demo();
    let stages =
        ["finetune", "segmenter", "softner", "bilstm_glove", "bilstm_elmo", "elmo_segmenter", "attentive", "elmo"];
    let quick = stages.map(|stage| format!("{stage}.epochs=1"));
    let quick =
        Vec::from_iter(quick.iter().map(String::as_str).chain(["pretrain.steps=2", "tables.glove=./given.txt"]));
    let tables = |flags: &[&str]| {
        let mut command = run(&project, "tables", &quick);
        command.args(flags);
        command
    };
    fs::write(project.path("given.txt"), "the 1 2\na 1\n").unwrap();
    assert_mentions(&tables(&["--train", "--dry-run"]).succeeds(), &["'--vary=feature_crf.model.context=false'"]);
    assert_mentions(&tables(&["--train", "--set=launch.on=slurm"]).fails(), &["LAUNCH=local"]);
    assert!(!project.path("checkpoints").exists());
    assert_mentions(&tables(&["--train"]).fails(), &["given.txt, line 2", "1 of the "]);
    fs::write(project.path("given.txt"), "the 1 2\na 2 1\n").unwrap();
    assert_eq!(tables(&["--train", "--dry-run"]).succeeds().lines().filter(|line| !line.starts_with('#')).count(), 1);
    let printed = tables(&["--train"]).succeeds();
    assert!(!printed.contains("not run |") && !printed.contains("no data"), "{printed}");
    assert_eq!(row(&printed, "SoftNER, Table 3", "Off-the-shelf GloVe")[0], "given.txt");
    assert_eq!(row(&printed, "SOMD, Table 7", "Classifier")[0], "@pretrain");
    assert!(!project.path("checkpoints/job/earlier").exists());
}

#[test]
fn a_variation_has_its_own_folders_for_just_what_it_changes() {
    let project = Project::demo();
    let variations = |area: &str| {
        let folders = fs::read_dir(project.path(&format!("{area}/job/variations"))).into_iter().flatten();
        let mut stages = Vec::from_iter(folders.map(|folder| folder.unwrap().file_name().to_str().unwrap().to_owned()));
        stages.sort();
        Vec::from_iter(stages.iter().map(|name| name.split('-').next().unwrap())).join(" ")
    };
    run(&project, "glove", &[]).args(["--vary=glove.dimension=16", "--vary=elmo.epochs=2"]).succeeds();
    assert_eq!([variations("corpus"), variations("checkpoints")], ["", ""]);
    run(&project, "glove", &[]).arg("--vary=words.max_words=50").succeeds();
    run(&project, "glove", &[]).args(["--vary=words.max_words=50", "--vary=seed=9"]).succeeds();
    assert_eq!([variations("corpus"), variations("checkpoints")], ["words", "glove glove"]);
    assert_mentions(&run(&project, "glove", &[]).arg("--dry-run").succeeds(), &["glove: done"]);
    assert_mentions(&run(&project, "glove", &[]).arg("--train").fails(), &["--train goes with tables"]);
}
