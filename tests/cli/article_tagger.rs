//! The `papers` stage on a tiny encoder, and the shipped tagger that it made.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use stackmill::internals::sources::labelled::unmarked;

use crate::jobs::Project;
use crate::support::{Expect, assert_mentions, case, read_json, stackmill};
use crate::tables::rows;

const MODEL: &str = "checkpoints/job/papers";
const SETTINGS: &str = "
[papers]
model = { folder = 'corpora', folds = 4, variety = { balance = 0.0, swap_names = 0.0 } }
freeze_word_embeddings = false
epochs = 12
batch_pieces = 256
window = 64
learning_rate = 3e-3
head_learning_rate = 1e-2
";
const WITHOUT_SOFTWARE: &str = "The seeds were weighed. The cores were dried for 2 days. The plots showed no change.";

/// Returns a demo job with both corpora. Only Softcite has `Java`, and it leaves `Linux` unlabelled.
fn project() -> Project {
    let project = Project::with_job(&format!("{}{SETTINGS}", include_str!("../../jobs/demo.toml")));
    let write = |name: &str, articles: std::ops::Range<usize>, marked: &dyn Fn(usize) -> String| {
        let line = |at| {
            let (text, spans) = unmarked(&format!("{WITHOUT_SOFTWARE} {}", marked(at)));
            let spans = spans.iter().map(|span| json!({"type": span.kind, "start": span.start, "end": span.end}));
            json!({"article": at.to_string(), "text": text, "entities": Vec::from_iter(spans)}).to_string() + "\n"
        };
        let lines = zstd::encode_all(articles.map(line).collect::<String>().as_bytes(), 0).unwrap();
        fs::write(project.path(&format!("corpora/{name}.jsonl.zst")), lines).unwrap();
    };
    let typed = |at: usize| {
        let (name, version) = (["Excel", "Python"][at % 2], 1 + at % 3);
        format!("We used [{name}](Application_Usage) [{version}](Version) on [Linux](OperatingSystem_Usage).")
    };
    fs::create_dir(project.path("corpora")).unwrap();
    write("somesci-train", 0..40, &typed);
    write("somesci-devel", 40..50, &typed);
    write("softcite", 50..110, &|_| "We used [Java](software) by [Apple](publisher) on Linux.".to_owned());
    project
}

fn papers(project: &Project) -> Command {
    project.run(&["papers", "--threads=1", "--set=pretrain.steps=2"])
}

fn columns(folder: &Path, names: &[&str]) -> Value {
    rows(folder, "entities").iter().map(|row| Value::from_iter(names.iter().map(|name| row[name].clone()))).collect()
}

#[test]
fn it_learns_from_both_corpora_and_leaves_unknown_kinds_open() {
    let project = project();
    papers(&project).succeeds();
    let weighted_f1 =
        || read_json(&project.path(MODEL).join("manifest.json"))["results"]["somesci_weighted_f1"].as_f64().unwrap();
    assert!(weighted_f1() > 90.0);

    let text = format!("We used Excel 2 on Linux. {WITHOUT_SOFTWARE} We used Java by Apple on Linux.");
    fs::write(project.path("a.txt"), text).unwrap();
    project.stackmill(&["tag", "a.txt", "--model", MODEL, "--out=out"]).succeeds();
    let expected = json!([["Excel", "2", null], ["Linux", null, null], ["Java", null, "Apple"], ["Linux", null, null]]);
    assert_eq!(columns(&project.path("out"), &["text", "version", "developer"]), expected);
    assert_eq!(columns(&project.path("out"), &["software_kind", "mention_kind"])[0], json!(["Application", "Usage"]));

    // SOMD has no versions, so its scores and predictions leave them out.
    fs::write(project.path("x.data.txt"), "We used Excel 2 .\n").unwrap();
    fs::write(project.path("x.labels.txt"), "O O B-Application_Usage O O\n").unwrap();
    project.stackmill(&["eval", "--data=x.data.txt", "--model", MODEL, "--predictions=x.tags"]).succeeds();
    assert_eq!(fs::read_to_string(project.path("x.tags")).unwrap(), "O O B-Application_Usage O O\n");

    // A training that starts from this tagger, and learns next to nothing, still knows what it knew.
    let learn_on = ["encoder=earlier", "epochs=1", "learning_rate=1e-9", "head_learning_rate=1e-9"];
    fs::rename(project.path(MODEL), project.path("earlier")).unwrap();
    papers(&project).args(learn_on.map(|setting| format!("--set=papers.{setting}"))).succeeds();
    assert!(weighted_f1() > 90.0);

    fs::write(project.path(MODEL).join("filter.bin"), [0; 64]).unwrap();
    assert_mentions(&project.stackmill(&["tag", "a.txt", "--model", MODEL]).fails(), &["filter.bin is not the one"]);
}

#[test]
fn a_stopped_training_ends_as_an_unbroken_one() {
    let ([unbroken, resumed], short) = ([project(), project()], "--set=papers.epochs=1");
    papers(&unbroken).arg(short).succeeds();
    assert_mentions(&papers(&resumed).args([short, "--set=papers.training.stop_after=2"]).fails(), &["stopped"]);
    papers(&resumed).arg(short).succeeds();
    for name in ["model.safetensors", "filter.bin"] {
        let [first, second] = [&unbroken, &resumed].map(|own| fs::read(own.path(MODEL).join(name)).unwrap());
        assert!(first == second, "{name}");
    }
}

#[test]
fn a_misspelt_type_in_written_passages_is_refused_by_its_line() {
    let project = project();
    fs::write(project.path("more.txt"), "We ran [R](Application_Usage).\nWe ran [S](Aplication_Usage).").unwrap();
    let message = papers(&project).arg("--set=papers.model.written=more.txt").fails();
    assert_mentions(&message, &["more.txt, line 2", "Aplication_Usage"]);
}

mod real {
    use super::*;
    use crate::support::real_data;

    #[test]
    #[ignore = "needs the hub"]
    fn the_shipped_tagger_joins_versions_developers_and_urls() {
        let folder = tempfile::tempdir().unwrap();
        let mut tag = stackmill(folder.path());
        tag.args(["tag", "--model=papers", "--out=out"]).arg(case("paper-versions/paper.txt")).succeeds();
        let expected = json!([
            ["SPSS", "22.0", "IBM Corp.", null],
            ["R", "4.3.1", null, null],
            ["lme4", "1.1-35", null, "https://example.org/lme4"],
        ]);
        assert_eq!(columns(&folder.path().join("out"), &["text", "version", "developer", "url"]), expected);
    }

    #[test]
    #[ignore = "needs DATA"]
    fn the_shipped_tagger_keeps_its_score() {
        let mut eval = stackmill(Path::new("."));
        eval.args(["eval", "--json", "--model=papers", "--data"]).arg(real_data("somd/subtask1_test.data.txt"));
        let report: Value = serde_json::from_str(&eval.succeeds()).unwrap();
        // This is the manual's figure, less a margin for other processors' rounding.
        assert!(report["weighted"]["f1"].as_f64() > Some(66.0), "{}", report["weighted"]);
    }
}
