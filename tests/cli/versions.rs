//! Versions in prose, and packages in code blocks.

use serde_json::{Value, json};

use crate::extract::Desk;
use crate::support::{Expect, case, stackmill};
use crate::tables::{column, rows, slice};

fn tagged(input: &std::path::Path, flags: &[&str]) -> Desk {
    let desk = Desk::new();
    stackmill(desk.0.path()).args(["tag", "--out=out"]).arg(input).args(flags).succeeds();
    desk
}

fn versions(desk: &Desk) -> Vec<Value> {
    let entities = rows(&desk.out(), "entities").into_iter().filter(|row| !row["version"].is_null());
    entities.map(|row| json!([row["text"], row["version"]])).collect()
}

#[test]
fn an_issue_form_gives_each_software_its_version() {
    let input = case("issue-form/input.jsonl");
    let mut expected = json!([
        ["Windows", "10"],
        ["Python", "3.8"],
        ["TensorFlow", "2.13.0"],
        ["eslint", "2.4.2"],
        ["numpy", "1.26.4"],
        ["react", "18.2.0"],
        ["OSX", "14"]
    ]);
    let desk = tagged(&input, &[]);
    assert_eq!(json!(versions(&desk)), expected);
    assert_eq!(column(&desk.out(), "sentences", "text")[1..3], ["Operating System: Windows 10", "Python version: 3.8"]);
    let entities = rows(&desk.out(), "entities");
    let name = |text: &str| &entities.iter().find(|row| row["text"] == text).unwrap()["name"];
    assert_eq!(["Mac OS X", "OSX", "macOS"].map(name), ["macOS"; 3]);

    expected.as_array_mut().unwrap().push(json!(["torch", "2.1.0"]));
    assert_eq!(json!(versions(&tagged(&input, &["--code"]))), expected);
}

#[test]
fn packages_in_code_point_into_the_source() {
    let (desk, body) = (
        Desk::new(),
        "<p>é</p><pre><code># naïve &amp; short\r\nimport os\r\n$ pip install &quot;scipy&gt;=1.11&quot;</code></pre>",
    );
    let desk = tagged(&desk.write("posts.jsonl", json!({"body": body}).to_string()), &["--code", "--markup=html"]);
    let found = rows(&desk.out(), "entities").into_iter().filter(|row| row["sentence"].is_null());
    let found = found.map(|row| json!([slice(&json!(body), &row["start"], &row["end"]), row["name"], row["version"]]));
    assert_eq!(Vec::from_iter(found), [json!(["os", null, null]), json!(["scipy", "SciPy", "1.11"])]);
}
