//! Canonical names, and the user's own.

use std::process::Command;

use serde_json::Value;

use crate::extract::Desk;
use crate::support::{Expect, assert_mentions, stackmill};
use crate::tables::{rows, slice};

fn tag(desk: &Desk, text: &str) -> Command {
    let mut command = stackmill(desk.0.path());
    command.args(["tag", "--out", "out"]).arg(desk.write("post.jsonl", format!("{{\"id\": 1, \"text\": {text:?}}}")));
    command
}

/// Returns `text=name` for each named entity, whose offsets must give its text.
fn named(desk: &Desk, text: &str) -> Vec<String> {
    let entities = rows(&desk.out(), "entities");
    let named = entities.iter().filter_map(|row| {
        let spelt = slice(&Value::from(text), &row["start"], &row["end"]);
        assert_eq!(row["text"], spelt);
        Some(format!("{spelt}={}", row["name"].as_str()?))
    });
    named.collect()
}

#[test]
fn spellings_share_a_name_and_common_nouns_have_none() {
    let text = "Our café's server runs Postgres on k8s. We use TailwindCSS/PostCSS and numpy==1.26.4 in the browser.";
    let desk = Desk::new();
    tag(&desk, text).succeeds();
    let names = ["Postgres=PostgreSQL", "k8s=Kubernetes", "TailwindCSS=Tailwind CSS", "PostCSS=PostCSS", "numpy=NumPy"];
    assert_eq!(named(&desk, text), names);
}

#[test]
fn the_users_names_are_found_and_a_bad_file_is_refused_by_its_line() {
    let (desk, text) = (Desk::new(), "The night shift asked for Postgres.");
    desk.write(
        "names.csv",
        "\u{feff}Name;Type;Aliases\r\nNightShift;Service;night shift\r\nPG;Application;postgres\r\n",
    );
    tag(&desk, text).args(["--names", "names.csv"]).succeeds();
    assert_eq!(named(&desk, text), ["night shift=NightShift", "Postgres=PG"]);

    desk.write("names.csv", "name,type,aliases\nA,Library,x\nB,Library,x\n");
    let message = tag(&desk, text).args(["--names", "names.csv"]).fails();
    assert_mentions(&message, &["names.csv, line 3", "x already stands for A"]);
}
