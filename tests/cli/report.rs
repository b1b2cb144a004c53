//! The HTML report. `tests/peers/test_report.py` opens it in a browser.

use std::fs;

use serde_json::json;

use crate::extract::Desk;
use crate::support::{Expect, assert_mentions, read_json, stackmill};
use crate::training::trained;

#[test]
fn a_jobs_page_has_each_stage_that_has_begun() {
    let project = trained(&["--set=finetune.epochs=8"]);
    fs::create_dir(project.path("checkpoints/job/softner")).unwrap();
    assert_mentions(&project.run(&["report"]).succeeds(), &["corpus/job/report.html"]);
    let page = fs::read_to_string(project.path("corpus/job/report.html")).unwrap();
    let scores = read_json(&project.path("checkpoints/job/finetune/test.scores.json"));
    let f1 = format!("<td>{:.2}</td>", scores["micro"]["f1"].as_f64().unwrap());
    assert_mentions(
        &page,
        &["<h2>corpus</h2>", "<td>sentences</td>", "Training loss", "<polyline", "class=\"heat\"", &f1],
    );
    assert_mentions(&page, &["<h2>softner</h2><p>Not finished."]);
    for (kind, own) in scores["types"].as_object().unwrap().iter().filter(|(_, own)| own["support"] != 0) {
        let row = scores["confusion"][kind].as_object().unwrap().values().map(|count| count.as_u64().unwrap());
        assert_eq!(own["support"], row.sum::<u64>());
    }
}

#[test]
fn users_text_stays_text() {
    let desk = Desk::new();
    let row = json!({"id": "<img src=x>", "text": "I use Python with <script>alert(1)</script> & \"jQuery\"."});
    desk.write("<b>.jsonl", row.to_string());
    let report = || stackmill(desk.0.path()).args(["report", "<i>"]).output().unwrap();
    fs::create_dir(desk.path("<i>")).unwrap();
    assert_mentions(str::from_utf8(&report().stderr).unwrap(), &["nothing finished"]);
    stackmill(desk.0.path()).args(["tag", "<b>.jsonl", "--out=<i>"]).succeeds();
    assert!(report().status.success());
    let page = fs::read_to_string(desk.path("report.html")).unwrap();
    assert_mentions(
        &page,
        &["data-type=\"Language\">Python</mark>", "&lt;script&gt;", "&lt;img src=x&gt;", "The commonest"],
    );
    assert!(["<script", "<img", "<b>", "<i>", "://"].iter().all(|markup| !page.contains(markup)));
}

#[test]
fn a_page_holds_no_path() {
    let desk = Desk::new();
    desk.write("home/a.jsonl", r#"{"text": "I use Python."}"#);
    let (input, tagged) = (desk.path("home/a.jsonl"), desk.path("home/tagged"));
    stackmill(desk.0.path()).arg("tag").arg(input).arg("--out").arg(&tagged).succeeds();
    stackmill(desk.0.path()).arg("report").arg(&tagged).arg(tagged.join("entities/..")).succeeds();
    let page = fs::read_to_string(desk.path("report.html")).unwrap();
    assert!(page.contains("<title>tagged, tagged</title>") && !page.contains("home"), "{page}");
}

#[test]
fn the_leading_software_leaves_out_a_forms_own_text() {
    let desk = Desk::new();
    let issue = |number: usize| {
        let own = if number < 2 { "Zork fails." } else { "It fails." };
        let body =
            format!("Please try Frob first.\n\n- [x] I read Quux's page {number}\n\nGlorp version: 3.8\n\n{own}");
        let (repo, created) = (["<b>", "other"][number / 3], format!("202{}-01-01", number / 2));
        format!("{}\n", json!({"body": body, "repo": repo, "number": number + 100, "created": created}))
    };
    desk.write("a.jsonl", String::from_iter((0..6).map(issue)));
    desk.write("names.csv", "name,type,aliases\nZork,Library,\nFrob,Library,\nQuux,Library,\nGlorp,Library,\n");
    let run = |arguments: &str| {
        let mut command = stackmill(desk.0.path());
        command.args(arguments.split(' '));
        command
    };
    let summary = run("tag a.jsonl --out=out --names=names.csv --keep-column=repo --part-size=300").succeeds();
    assert_mentions(&summary, &["leading software, by documents: Glorp 6, Zork 2"]);
    let software = |arguments: &str| {
        run(arguments).succeeds();
        let page = fs::read_to_string(desk.path("report.html")).unwrap();
        page.split_once("Counts and results").unwrap().0.to_owned()
    };
    let page = software("report out");
    assert_mentions(
        &page,
        &["3.8 <small>(6)", "<title>2020: 2 of 2<", "By repo", "<td>&lt;b&gt;</td>", "Zork <small>(2)"],
    );
    assert!(!page.contains("Frob") && !page.contains("Quux"), "{page}");
    assert_mentions(&software("report out --by=created"), &["By created", "2021-01-01"]);
    assert_mentions(&run("report out --by=rep").fails(), &["the nearest is \"repo\""]);
}
