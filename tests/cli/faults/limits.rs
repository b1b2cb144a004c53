//! Hostile rows, under caps that quadratic time or unbounded memory would break.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde_json::json;

use crate::extract::Desk;
use crate::support::{Expect, assert_mentions};
use crate::tables::{column, counts};

const MEGABYTE: usize = 1 << 20;

fn capped(desk: &Desk, arguments: &[&str]) -> Command {
    capped_at(2000, desk, arguments)
}

fn capped_at(megabytes: usize, desk: &Desk, arguments: &[&str]) -> Command {
    let mut command = Command::new("prlimit");
    command.args([
        "--cpu=60",
        &format!("--data={}", megabytes * MEGABYTE),
        env!("CARGO_BIN_EXE_stackmill"),
        "--threads=2",
    ]);
    command.args(arguments).arg("--out=out").current_dir(desk.0.path());
    command
}

#[test]
#[ignore = "needs Linux's prlimit"]
fn a_row_without_an_end_is_refused() {
    for (format, start) in
        [("xml", "<row Id=\"1\" Body=\""), ("jsonl", "{\"text\": \""), ("csv", "text\n\""), ("text", "")]
    {
        let desk = Desk::new();
        let mut command = capped(&desk, &["extract", "-", "--format", format]);
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut pipe, more) = (child.stdin.take().unwrap(), "a ".repeat(MEGABYTE));
        pipe.write_all(start.as_bytes()).unwrap();
        while pipe.write_all(more.as_bytes()).is_ok() {}
        assert_mentions(&String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap(), &["limit of 8 MiB"]);
        assert!(!desk.path("out/manifest.json").exists());
    }
}

#[test]
#[ignore = "needs Linux's prlimit"]
fn a_megabyte_of_one_pattern_is_read_in_any_markup() {
    let patterns = "a|.|. |(|[|![|[a](|[a]: |*a |*_|`a ``|~~a |> |- |\\|&#|<a |<!--|<b>|<blockquote>|<pre>|a\n";
    let rows = patterns.split('|').map(|unit| json!({"text": unit.repeat(MEGABYTE / unit.len())}).to_string() + "\n");
    for markup in ["none", "html", "markdown"] {
        let desk = Desk::new();
        desk.write("in.jsonl", rows.clone().collect::<String>());
        capped(&desk, &["extract", "in.jsonl", "--markup", markup]).succeeds();
        assert_eq!(counts(&desk.out())["documents"], patterns.split('|').count());
    }
}

#[test]
#[ignore = "needs Linux's prlimit"]
fn a_megabyte_long_token_and_a_page_of_dots_get_their_labels() {
    let (desk, texts) = (Desk::new(), ["x".repeat(MEGABYTE), ".".repeat(MEGABYTE), ". ".repeat(5000)]);
    desk.write("in.jsonl", texts.map(|text| json!({"text": text}).to_string() + "\n").concat());
    capped(&desk, &["tag", "in.jsonl"]).succeeds();
    let lengths = |name| column(&desk.out(), "sentences", name).into_iter().map(|own| own.as_array().unwrap().len());
    assert!(lengths("labels").eq(lengths("tokens")) && lengths("tokens").sum::<usize>() == 5003);
}

#[test]
#[ignore = "needs Linux's prlimit"]
fn deep_markdown_over_many_lines_is_read() {
    let nested = |marker: &str| json!({"text": marker.repeat(MEGABYTE / 4) + &"a\n".repeat(MEGABYTE / 2)}).to_string();
    let desk = Desk::new();
    desk.write("in.jsonl", ["> ", ">", "- ", "1. ", "> * "].map(nested).join("\n"));
    capped(&desk, &["extract", "in.jsonl", "--markup=markdown"]).succeeds();
    assert!(counts(&desk.out())["tokens"].as_u64() > Some(5 * MEGABYTE as u64 / 2));
}

#[test]
#[ignore = "needs Linux's prlimit"]
fn parquet_of_long_rows_takes_the_memory_of_a_page() {
    for (has_dictionary, page_bytes) in [(true, 8 * MEGABYTE), (false, MEGABYTE), (false, 1000 * MEGABYTE)] {
        let (desk, text) = (Desk::new(), "a".to_owned() + &" ".repeat(4 * MEGABYTE));
        let row = RecordBatch::try_from_iter([("text", Arc::new(StringArray::from(vec![text])) as ArrayRef)]).unwrap();
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_dictionary_enabled(has_dictionary)
            .set_dictionary_page_size_limit(page_bytes)
            .set_data_page_size_limit(page_bytes);
        let mut writer = ArrowWriter::try_new(Vec::new(), row.schema(), Some(properties.build())).unwrap();
        (0..200).for_each(|_| writer.write(&row).unwrap());
        desk.write("in.parquet", writer.into_inner().unwrap());
        let mut extract = capped_at(700, &desk, &["extract", "in.parquet"]);
        match page_bytes < 700 * MEGABYTE {
            true => assert_mentions(&extract.succeeds(), &["200 documents"]),
            false => assert_mentions(&extract.fails(), &["a page of the Parquet file is larger than the memory"]),
        }
    }
}
