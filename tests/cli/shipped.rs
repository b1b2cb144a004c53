//! Tagging with no training first.

use std::fs::File;
use std::path::Path;

use serde_json::json;

use crate::extract::{Desk, sample_dump};
use crate::server::{Reply, Server};
use crate::support::{Expect, assert_mentions, stackmill};
use crate::tables::{all_rows, column, rows, slice};

const TEXT: &str = "I installed Python on Ubuntu.";

#[test]
fn markdown_is_tagged_at_offsets_into_the_users_text() {
    let (desk, body) =
        (Desk::new(), format!("## What a naïve user sees\r\n\r\n{}", TEXT.replace("Python", "**Python**")));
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
    assert!(tag(&sample_dump(), "one-by-one", &["--precision=int8", "--part-size=1", "--threads=3"]) == usual);
    let half = tag(&sample_dump(), "half", &["--precision=half"]);
    assert!(column(&desk.path("half"), "entities", "score") != column(&desk.path("usual"), "entities", "score"));
    let alike = half[1].iter().zip(&usual[1]).filter(|(a, b)| a["labels"] == b["labels"]).count();
    assert!(alike * 100 >= usual[1].len() * 95);
}

#[test]
fn small_fits_in_ten_megabytes_the_names_in_two_and_all_in_twenty_four() {
    let size = |name: &str| {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("models").join(name);
        folder.read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>()
    };
    assert!(size("small") <= 10_000_000 && size("names/built") < 2_000_000);
    assert!(["small", "base", "papers"].map(size).iter().sum::<u64>() < 24_000_000);
}

#[test]
fn without_its_encoder_base_says_which_file_goes_where() {
    let (desk, hub) = (Desk::new(), Server::start(|_| Reply::status(404)));
    desk.write("a.txt", TEXT);
    let mut tag = stackmill(desk.0.path());
    tag.args(["tag", "a.txt", "--model=base", "--out=out"])
        .env_clear()
        .env("HF_ENDPOINT", &hub.url)
        .env("HF_HOME", "hub");
    let place = "hub/stackmill/answerdotai--ModernBERT-base/model.safetensors";
    assert_mentions(&tag.fails(), &[place, "answerdotai/ModernBERT-base/resolve/main/model.safetensors"]);
}

#[test]
fn a_damaged_tagger_is_no_encoder_either() {
    let (desk, small) = (Desk::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("models/small"));
    for name in ["config.json", "labels.txt", "model.safetensors", "tokenizer.json", "tagger.json"] {
        let mut bytes = std::fs::read(small.join(name)).unwrap();
        bytes.iter_mut().skip(1 << 20).take(4096).for_each(|byte| *byte = 0);
        desk.write(&format!("model/{name}"), bytes);
    }
    desk.write("a.txt", TEXT);
    let refusal = stackmill(desk.0.path()).args(["embed", "a.txt", "--model=model", "--out=out"]).fails();
    assert_mentions(&refusal, &["model.safetensors is not the one"]);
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
    fn both_keep_their_scores() {
        // These are the manual's figures, less a margin for other processors' rounding.
        for (options, file, least) in [
            (&["--model=small"][..], "test", 66.5),
            (&["--model=small", "--precision=half"], "test", 66.4),
            (&["--model=small", "--without-markup"], "test", 65.3),
            (&["--model=small"], "GH_test_set", 58.5),
            (&["--model=base"], "test", 69.1),
            (&["--model=base"], "GH_test_set", 62.6),
        ] {
            let mut eval = stackmill(Path::new("."));
            eval.args(["eval", "--json", "--data"]).arg(real_data(&format!("so-ner/{file}.txt"))).args(options);
            let report: serde_json::Value = serde_json::from_str(&eval.succeeds()).unwrap();
            assert!(report["micro"]["f1"].as_f64().unwrap() >= least, "{options:?} on {file}: {}", report["micro"]);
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
