//! Posts in a table get the filters that they get in a dump.

use std::fs::File;
use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::{Float64Array, Int64Array, StringArray, TimestampMillisecondArray};
use serde_json::json;

use super::Desk;
use super::datasets::parquet;
use crate::support::{Expect, assert_mentions, stackmill};
use crate::tables::{all_rows, column, counts};

const EARLY: i64 = 1_500_000_000;
const LATE: i64 = 1_600_000_000;

/// The id, the type, the parent, the time, and whether it is deleted.
const POSTS: [(i64, i64, Option<i64>, i64, bool); 11] = [
    (1, 1, None, EARLY, false),
    (2, 2, Some(1), EARLY, false),
    (3, 2, Some(1), LATE, false),
    (4, 1, None, EARLY, false),
    (5, 2, Some(4), EARLY, false),
    (6, 5, None, EARLY, false),
    (7, 2, Some(8), EARLY, false),
    (8, 1, None, EARLY, true),
    (9, 2, Some(8), EARLY, false),
    (10, 2, Some(1), EARLY, true),
    (1_000_000_001, 1, None, EARLY, false),
];
const BODY: &str = "<p>Use *a*.</p>";

fn time(seconds: i64) -> chrono::NaiveDateTime {
    chrono::DateTime::from_timestamp(seconds, 0).unwrap().naive_utc()
}

fn dump() -> String {
    let row = |(id, kind, parent, created, is_deleted): (i64, i64, Option<i64>, i64, bool)| {
        let parent = parent.map(|id| format!("ParentId='{id}'")).unwrap_or_default();
        let deleted = if is_deleted { "DeletionDate='2021-01-01'" } else { "" };
        let (created, body) = (time(created), BODY.replace('<', "&lt;"));
        format!(
            "<row Id='{id}' PostTypeId='{kind}' {parent} CreationDate='{created}' {deleted} Tags='|c++|r|' Body='{body}'/>\n"
        )
    };
    POSTS.map(row).concat()
}

fn exports() -> [(&'static str, Vec<u8>); 3] {
    let csv = POSTS.map(|(id, kind, parent, created, is_deleted)| {
        let (parent, deleted) =
            (parent.map_or("NA".into(), |id| format!("{id}.0")), ["", "2021-01-01"][usize::from(is_deleted)]);
        format!("{id},{kind},{parent},{} UTC,{deleted},<c++><r>,{BODY}\n", time(created))
    });
    let lines = POSTS.map(|(id, kind, parent, created, is_deleted)| {
        let row = json!({"id": id, "post_type_id": kind, "parent_id": parent, "creation_date": created * 1000,
            "is_deleted": is_deleted, "tags": ["c++", "r"], "body": BODY});
        format!("{row}\n")
    });
    let mut tags = ListBuilder::new(StringBuilder::new());
    POSTS.iter().for_each(|_| tags.append_value([Some("c++"), Some("r")]));
    let columnar = parquet(vec![
        ("id", Arc::new(Int64Array::from(POSTS.map(|post| post.0).to_vec()))),
        ("post_type", Arc::new(Int64Array::from(POSTS.map(|post| post.1).to_vec()))),
        ("parent_id", Arc::new(Float64Array::from_iter(POSTS.map(|post| post.2.map(|id| id as f64))))),
        ("created", Arc::new(TimestampMillisecondArray::from(POSTS.map(|post| post.3 * 1000).to_vec()))),
        ("deletion_date", Arc::new(StringArray::from_iter(POSTS.map(|post| post.4.then_some("2021-01-01"))))),
        ("tags", Arc::new(tags.finish())),
        ("body", Arc::new(StringArray::from(vec![BODY; POSTS.len()]))),
    ]);
    let header = "Id,PostTypeId,ParentId,CreationDate,DeletionDate,Tags,Body\n";
    [("a.csv", (header.to_owned() + &csv.concat()).into()), ("a.jsonl", lines.concat().into()), ("a.parquet", columnar)]
}

fn filtered(name: &str, bytes: &[u8], options: &[&str]) -> Desk {
    let desk = Desk::new();
    desk.write("threads.txt", "4\n");
    desk.extract(desk.write(name, bytes), &["--site=example.com", "--until=2018", "--exclude=threads.txt"])
        .args(options)
        .succeeds();
    desk
}

#[test]
fn an_export_gives_what_its_dump_gives() {
    let dump = filtered("a.xml", dump().as_bytes(), &[]);
    assert_eq!(dump.ids(), ["1", "2"]);
    let drops = ["after_until", "excluded", "other_post_type", "deleted", "with_deleted_post", "planted"];
    assert_eq!(drops.map(|name| counts(&dump.out())[format!("dropped_{name}")].take()), [1, 2, 1, 2, 2, 1]);
    for (name, bytes) in exports() {
        let export = filtered(name, &bytes, &["--part-size=50"]);
        assert_eq!(
            (all_rows(&export.out()), counts(&export.out())),
            (all_rows(&dump.out()), counts(&dump.out())),
            "{name}"
        );
    }
}

#[test]
fn a_deleted_questions_answers_go_with_it_in_shards_pipes_and_reruns() {
    let (desk, live) = (Desk::new(), ["1", "2", "3", "4", "5"]);
    let input = desk.write("s/Posts.xml", dump());
    desk.write("s/Comments.xml", "<row Id='1' PostId='9' Text='Gone'/>\n<row Id='8' PostId='2' Text='Kept'/>");
    for shard in ["--shard=1/2", "--shard=0/2"] {
        desk.extract(&input, &[shard, "--part-size=1", "--comments"]).succeeds();
    }
    assert_eq!(desk.ids(), [&live[..], &["c8"]].concat());

    let piped = Desk::new();
    piped.extract("-", &[]).stdin(File::open(&input).unwrap()).succeeds();
    assert_eq!(piped.ids(), [&live[..], &["7"]].concat(), "a pipe cannot be read ahead");

    let desk = Desk::new();
    desk.extract(desk.write("a.xml", dump().replace("DeletionDate", "Other")), &["--part-size=1"]).succeeds();
    desk.extract(desk.write("a.xml", dump()), &["--part-size=1"]).succeeds();
    assert_eq!(desk.ids(), live);
}

#[test]
fn a_filter_that_cannot_be_applied_is_refused() {
    for (table, filter, message) in [
        ("id,text\n1,a\n", "--until=2018", "no column CreationDate"),
        ("Id,PostTypeId,CreationDate,Body\n1,1,03/04/2018,a\n", "--until=2018", "is not like 2018-03-31"),
        ("id,text\n1,a\n", "--exclude=threads.txt", "ParentId"),
        ("Id,PostTypeId,Body\n1,1,a\n2,2,b\n", "--exclude=threads.txt", "ParentId"),
        ("PostTypeId,Title,Body\n1,a,b\n", "--exclude=threads.txt", "ParentId"),
        ("Id,PostTypeId,Body\nq1,1,a\n", "--exclude=threads.txt", "not a number"),
    ] {
        let desk = Desk::new();
        desk.write("threads.txt", "1\n");
        desk.write("a.csv", table);
        assert_mentions(&desk.extract("a.csv", &[filter]).fails(), &["a.csv", "cannot be", message]);
        desk.extract("a.csv", &[]).succeeds();
    }
}

#[test]
fn a_detail_that_cannot_be_read_is_counted_and_costs_no_row() {
    let desk = Desk::new();
    desk.write("a.csv", "Id,PostTypeId,Score,Body\n1,1,\"1,200\",a\n2,1,NA,b\n3,1,4.0,c\n");
    assert_mentions(&desk.extract("a.csv", &[]).succeeds(), &["3 documents", "1 unreadable detail"]);
    assert_eq!(column(&desk.out(), "documents", "score"), [json!(null), json!(null), json!(4)]);
}

#[test]
fn a_job_filters_exports_and_keeps_plain_documents() {
    let run = |name: &str, content: &str| {
        let desk = Desk::new();
        desk.write(name, content);
        desk.write("threads.txt", "1\n");
        let settings = "[corpus]\nuntil = 2018\nexclude = [\"threads.txt\"]";
        desk.write("job.toml", format!("stages = [\"corpus\"]\ndump = \"{name}\"\n{settings}\n"));
        let mut command = stackmill(desk.0.path());
        command.args(["run", "job.toml"]);
        (desk, command)
    };
    let answers =
        "Id,OwnerUserId,CreationDate,ParentId,Body\n2,7,2017-01-01,1,a\n3,7,2017-01-01,9,b\n,7,2017-01-01,,c\n";
    for (name, content, kept, words) in [
        ("a.jsonl", "{\"text\": \"a\"}\n{\"text\": \"b\"}\n", &["1", "2"][..], "2 no date"),
        ("issues.csv", "id,title,body,created_at\n3,a,b,2017-01-01\n2,a,b,2019-01-01\n", &["3"], "1 after until"),
        ("Q.csv", "Id,Title,Body,Tags\n1,a,b,<r>\n2,a,b,<r>\n", &["2"], "1 excluded"),
        ("A.csv", "Id,ParentId,Body,Score\n2,1,a,0\n3,9,b,0\n", &["3"], "1 excluded"),
        ("stackoverflow-titles.csv", "id,text\n1,a\n2,b\n", &["2"], "1 excluded"),
        ("Answers.csv", answers, &["3"], "1 excluded, 1 unknown thread"),
    ] {
        let (desk, mut command) = run(name, content);
        assert_mentions(&command.succeeds(), &[words]);
        assert_eq!(column(&desk.path("corpus/job/corpus"), "documents", "doc_id"), kept, "{name}");
    }
    let (_desk, mut command) = run("a.csv", "Id,PostTypeId,CreationDate,Body\n2,2,2017-01-01,a\n");
    assert_mentions(&command.fails(), &["threads cannot be excluded", "corpus.exclude=[]"]);
    let (_desk, mut command) = run("a.csv", "id,text,created\n2,a,03/04/2020\n");
    assert_mentions(&command.fails(), &["is not like 2018-03-31"]);
}

#[test]
fn a_deletion_date_shows_an_export_whose_null_ids_are_no_ids() {
    let desk = Desk::new();
    desk.extract(desk.write("a.csv", "Id,Body,DeletionDate\n1,a,2020-01-01\nNA,b,\nNULL,c,\n"), &[]).succeeds();
    assert_eq!(desk.ids(), ["row-2", "row-3"]);
}
