//! Which columns and files are text, and in which markup.

use serde_json::{Value, json};

use super::{Desk, THREADS};
use crate::support::{Expect, assert_mentions, stackmill};
use crate::tables::{all_rows, column, counts};

fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

#[test]
fn title_body_and_text_are_all_read_and_named() {
    let rows = [json!({"Id": 1, "title": "A", "text": "B"}), json!({"Id": 2, "text": null, "body": "C"})];
    for (name, content) in [("a.jsonl", &*lines(rows)), ("a.csv", "Id,text,title,body\n1,B,A,\n2,,,C\n")] {
        let desk = Desk::new();
        let summary = desk.extract(desk.write(name, content), &[]).succeeds();
        assert_eq!(column(&desk.out(), "sentences", "text"), ["A", "B", "C"]);
        assert_mentions(&summary, &["read: title as plain text, body as Markdown, text as plain text, ids from Id"]);
        assert!(!summary.contains("kept with"), "{summary}");
    }
}

#[test]
fn a_row_without_an_id_takes_no_other_rows() {
    let rows = [json!({"id": 2, "text": "a"}), json!({"id": null, "text": "b"}), json!({"text": "c"})];
    for (name, content) in [("a.jsonl", &*lines(rows)), ("a.csv", "id,text\n2,a\n,b\n ,c\n")] {
        let desk = Desk::new();
        desk.extract(desk.write(name, content), &[]).succeeds();
        assert_eq!(desk.ids(), ["2", "row-2", "row-3"]);
    }
    let (desk, numbered) = (Desk::new(), vec![json!({"text": "a"}); 20]);
    desk.write("a.jsonl", lines(numbered.into_iter().chain([json!({"id": 3, "text": "b"})])));
    assert_mentions(&desk.extract("a.jsonl", &[]).fails(), &["line 21", "give the first row an id"]);
}

#[test]
fn joined_files_repeat_a_header_that_is_no_document() {
    let desk = Desk::new();
    let files = ["id,text\n1,a\n", "\u{feff}\"id\",\"text\"\r\n2,text\r\n", "Text,ID\nc,3\n", "id,text\n"];
    assert_mentions(&desk.extract(desk.write("a.csv", files.concat()), &[]).succeeds(), &["3 repeated header"]);
    assert_eq!(desk.ids(), ["1", "2", "3"]);
    assert_eq!(column(&desk.out(), "sentences", "text"), ["a", "text", "c"]);
}

#[test]
fn a_folders_texts_are_read_and_the_rest_is_counted() {
    let desk = Desk::new();
    desk.write("in/index.csv", "id,text\n1,An index.\n");
    let unread = ["README.md", "scan.pdf", ".cache/copy.txt", ".token.txt"];
    for name in ["a.txt", "deep/b.md", ".github/bug.md", ".git/notes.txt", "site-Votes.xml"].iter().chain(&unread) {
        desk.write(&format!("in/{name}"), "Words.");
    }
    desk.write("in/empty.txt", "");
    std::os::unix::fs::symlink("..", desk.path("in/deep/up")).unwrap();
    let output = desk.extract("in", &[]).output().unwrap();
    assert_eq!(desk.ids(), [".github/bug.md", "a.txt", "deep/b.md", "1"]);
    assert_mentions(str::from_utf8(&output.stdout).unwrap(), &["left out: 4 unread files, 1 empty inputs"]);
    assert_mentions(str::from_utf8(&output.stderr).unwrap(), &["leaving out 4 files", ".cache"]);

    let desk = Desk::new();
    for (name, text) in [("Posts.xml", THREADS), ("notes.txt", "Words."), ("schema.md", "Words.")] {
        desk.write(&format!("dump/{name}"), text);
    }
    assert_mentions(&desk.extract("dump", &[]).succeeds(), &["3 documents", "2 unread files"]);
    assert_mentions(&desk.extract("dump", &["dump/notes.txt"]).succeeds(), &["4 documents", "1 unread file"]);
}

#[test]
fn our_own_outputs_are_no_documents() {
    let desk = Desk::new();
    desk.write("a.txt", "I use Python.");
    desk.write("page.html", "<p>I use Java.</p>");
    let run = |arguments: &[&str]| stackmill(desk.0.path()).args(arguments).succeeds();
    run(&["tag", ".", "--out=tagged"]);
    run(&["report", "tagged"]);
    run(&["run", "demo", "somd_split", "--root=.jobs"]);
    std::fs::rename(desk.path(".jobs/corpus/demo/somd_split"), desk.path("split")).unwrap();
    assert!(desk.path("report.html").exists() && desk.path("split/train.data.txt").exists());
    desk.extract(".", &[]).succeeds();
    assert_eq!(desk.ids(), ["a.txt", "page.html"]);
}

const HTML: &str = "<p>Try:</p>\n<pre><code>a * b\n\n    c * d\n</code></pre>\n<p>It is *fast*.</p>\n";
const MARKDOWN: &str = "<p align=\"center\">Logo</p>\n\n```sh\nmake\n```\n\n<p>End</p>";

#[test]
fn a_body_is_read_in_the_markup_that_it_shows() {
    let read = |bodies: &[&str], options: &[&str]| {
        let desk = Desk::new();
        desk.write("a.jsonl", lines(bodies.iter().map(|body| json!({"id": 1, "body": body}))));
        let summary = desk.extract("a.jsonl", options).succeeds();
        let [_, sentences, snippets, _] = all_rows(&desk.out());
        (summary, sentences, snippets)
    };
    let posts = [HTML, "No tags, and *no* emphasis.", HTML];
    assert_eq!(read(&posts, &[]), read(&posts, &["--markup=html"]));
    assert_ne!(read(&posts, &[]).2, read(&posts, &["--markup=markdown"]).2);
    let issues = [MARKDOWN, "Some *emphasis*.", "Use `a`<br>or `b`."];
    assert_eq!(read(&issues, &[]), read(&issues, &["--markup=markdown"]));
    for (usual, late, snippet) in [("Words.", HTML, "a * b\n\n    c * d"), ("<p>Words.</p>", "```\nmake\n```", "make")]
    {
        let (summary, _, snippets) = read(&[&[usual; 30][..], &[late]].concat(), &[]);
        assert_mentions(&summary, &["body as HTML, body as Markdown"]);
        assert!(snippets.len() == 1 && snippets[0]["code"] == snippet, "{snippets:?}");
    }
}

#[test]
fn bodies_that_could_be_either_are_refused() {
    let desk = Desk::new();
    desk.write("a.csv", "body\nOne<p>Two *and* three\nFour<br>five\n");
    assert_mentions(&desk.extract("a.csv", &[]).fails(), &["a.csv", "--markup html"]);
    desk.write("job.toml", "stages = [\"corpus\"]\ndump = \"a.csv\"\n[corpus]\nmarkup = \"html\"\n");
    assert_mentions(&stackmill(desk.0.path()).args(["run", "job.toml"]).succeeds(), &["body as HTML"]);
    assert_eq!(counts(&desk.path("corpus/job/corpus"))["sentences"], 4);
}

#[test]
fn a_body_has_just_its_own_code_blocks() {
    for (body, languages) in [
        ("Intro.\r\r```py\rx = 1\r```\r\rAfter.\r", vec![json!("py")]),
        ("<div><p>A.</p>\n\n    <p>After.</p></div>", vec![]),
    ] {
        let desk = Desk::new();
        desk.extract(desk.write("a.jsonl", json!({"body": body}).to_string()), &[]).succeeds();
        assert_eq!(column(&desk.out(), "snippets", "language"), languages, "{body}");
        assert_eq!(column(&desk.out(), "sentences", "tokens").last(), Some(&json!(["After", "."])));
    }
}
