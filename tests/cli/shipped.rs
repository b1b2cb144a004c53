//! Tagging with no training first.

use std::fs::File;
use std::path::Path;

use serde_json::json;

use crate::extract::{Desk, sample_dump};
use crate::support::{Expect, assert_mentions, stackmill};
use crate::tables::{all_rows, column, rows, slice};

const TEXT: &str = "I installed Python on Ubuntu.";

#[test]
fn markdown_is_tagged_at_offsets_into_the_users_text() {
    let (desk, body) = (Desk::new(), format!("## Café\r\n\r\n{}", TEXT.replace("Python", "**Python**")));
    desk.write("issues.jsonl", json!({"title": "Help", "body": body}).to_string());
    let output = stackmill(desk.0.path()).args(["tag", "issues.jsonl", "--out=out"]).output().unwrap();
    assert_mentions(str::from_utf8(&output.stderr).unwrap(), &["built-in tagger", "more accurate"]);
    let found = rows(&desk.out(), "entities").into_iter();
    let found = found.map(|row| json!([slice(&json!(body), &row["start"], &row["end"]), row["type"]]));
    assert_eq!(Vec::from_iter(found), [json!(["Python", "Language"]), json!(["Ubuntu", "Operating_System"])]);
}

#[test]
fn without_a_folder_the_first_sentences_are_shown() {
    let desk = Desk::new();
    let shown = |text: &str| {
        stackmill(desk.0.path()).args(["tag", "-"]).stdin(File::open(desk.write("text", text)).unwrap()).succeeds()
    };
    assert_eq!(shown(TEXT), "I installed [Python](Language) on [Ubuntu](Operating_System).\n");
    let long = shown(&"It is \x1b red. ".repeat(100));
    assert!(long.lines().count() == 40 && !long.contains('\x1b'));

    desk.write("a.txt", TEXT);
    let mut on_terminal = std::process::Command::new("script");
    on_terminal.current_dir(desk.0.path()).env("TOOL", env!("CARGO_BIN_EXE_stackmill")).env_remove("NO_COLOR");
    let coloured = on_terminal.args(["-qec", "\"$TOOL\" tag a.txt", "/dev/null"]).succeeds();
    assert_mentions(&coloured, &["mPython\x1b[0;2m[Language]\x1b[0m"]);
}

#[test]
fn stored_tables_and_int8_give_a_document_the_tags_of_its_own_text() {
    let desk = Desk::extracted(sample_dump(), &["--keep-text"]);
    let tag = |input: &Path, out: &str, arguments: &[&str]| {
        stackmill(desk.0.path()).args(["tag", "--out", out]).arg(input).args(arguments).succeeds();
        all_rows(&desk.path(out))
    };
    let usual = tag(&sample_dump(), "usual", &[]);
    assert!(tag(&desk.out(), "of-tables", &[]) == usual && usual[3].len() > 50);
    let scores = column(&desk.path("usual"), "entities", "score");
    let int8 = tag(&sample_dump(), "usual", &["--precision=int8", "--overwrite"]);
    assert!(column(&desk.path("usual"), "entities", "score") != scores);
    assert!(tag(&sample_dump(), "one-by-one", &["--precision=int8", "--part-size=1", "--threads=3"]) == int8);
    let alike = int8[1].iter().zip(&usual[1]).filter(|(a, b)| a["labels"] == b["labels"]).count();
    assert!(alike * 100 >= usual[1].len() * 95);
}

#[test]
fn it_fits_in_eight_megabytes() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("models/small");
    assert!(folder.read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() <= 8_000_000);
}

#[test]
fn completions_name_the_options() {
    assert_mentions(&stackmill(Path::new(".")).args(["completions", "bash"]).succeeds(), &["--text-column", "embed"]);
}

mod real {
    use super::*;
    use crate::support::real_data;
    use crate::tables::counts;

    #[test]
    #[ignore = "needs DATA"]
    fn it_keeps_its_scores() {
        for (arguments, least) in [(&[][..], 55.0), (&["--without-markup"], 50.0), (&["--precision=int8"], 55.0)] {
            let mut eval = stackmill(Path::new("."));
            let printed =
                eval.args(["eval", "--json", "--data"]).arg(real_data("so-ner/test.txt")).args(arguments).succeeds();
            let report: serde_json::Value = serde_json::from_str(&printed).unwrap();
            assert!(report["micro"]["f1"].as_f64().unwrap() >= least, "{arguments:?}: {}", report["micro"]);
        }
    }

    #[test]
    #[ignore = "needs DATA"]
    fn exports_and_comments_need_no_flag_but_their_own() {
        for name in ["bigquery-questions.csv", "data-explorer.csv"] {
            let desk = Desk::extracted(real_data(&format!("exports/{name}")), &[]);
            let counts = counts(&desk.out());
            assert!(counts["snippets"].as_u64() > Some(20) && counts["dropped_bad_row"].is_null(), "{counts}");
            assert_eq!(column(&desk.out(), "sentences", "field")[..2], ["title", "body"]);
        }
        let desk = Desk::extracted(real_data("dumps/beer.stackexchange.com.7z"), &["--comments"]);
        assert!(column(&desk.out(), "documents", "post_type").iter().filter(|kind| *kind == "comment").count() > 1000);
    }
}
