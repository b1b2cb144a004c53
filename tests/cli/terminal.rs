//! Escape codes in names and texts never reach a terminal.

use std::fs;
use std::path::Path;

use crate::extract::Desk;
use crate::support::stackmill;

/// Sets the window's title, and then clears the screen by an 8-bit code.
const CODES: &str = "\x1b]0;x\x07\u{9b}2J";

#[test]
fn escape_codes_in_names_and_texts_are_spelled_out() {
    let (desk, named) = (Desk::new(), |ending: &str| format!("a{CODES}{ending}"));
    desk.write(&named(".conll"), format!("Go\tB-Lang{CODES}\n"));
    desk.write(&named(".txt"), "I use Python.");
    desk.write("names.csv", format!("name,type,aliases\nSnake{CODES},Language,Python\n"));
    desk.write(&named(".toml"), "stages = [\"sample\"]");
    for name in ["config.json", "labels.txt", "model.safetensors", "tagger.json", "tokenizer.json"] {
        let mut bytes = fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("models/small").join(name)).unwrap();
        if ["config.json", "labels.txt"].contains(&name) {
            bytes = String::from_utf8(bytes).unwrap().replace("Language", "Language\u{9b}2J").into_bytes();
        }
        desk.write(&format!("model/{name}"), bytes);
    }
    let [conll, text, job, folder] = [".conll", ".txt", ".toml", ""].map(named);
    for arguments in [
        &["eval", "--data", &conll, "--score", &conll][..],
        &["eval", "--data", &conll, "--score", &conll, "--json"],
        &["extract", &named(".missing"), "--out=none"],
        &["tag", &text, "--model=model"],
        &["tag", &text, "--model=model", "--names=names.csv", "--out", &folder],
        &["report", &folder, "--out", &named(".html")],
        &["status", &job],
        &["run", &job, "--dry-run"],
        &["status", &job, &text],
    ] {
        let output = stackmill(desk.0.path()).args(arguments).env("CLICOLOR_FORCE", "1").output().unwrap();
        let shown = String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap();
        assert!(!shown.contains(|letter: char| letter.is_control() && letter != '\n'), "{arguments:?}: {shown:?}");
        assert!(shown.contains("2J"), "{arguments:?}: {shown:?}");
        if arguments.contains(&"--json") {
            let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
            assert_eq!(report["types"][format!("Lang{CODES}")]["f1"], 100.0);
        }
    }
}
