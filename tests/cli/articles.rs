//! Articles in JATS and TEI, as files, folders and packages.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::extract::Desk;
use crate::support::{Expect, assert_mentions, case, stackmill};
use crate::tables::{all_rows, column, counts, rows, slice};

fn fixture(name: &str) -> String {
    fs::read_to_string(case(&format!("articles/{name}"))).unwrap()
}

#[test]
fn a_folder_gives_its_articles_with_their_sections() {
    let desk = Desk::new();
    desk.write("in/PMC123/cells.nxml", fixture("cells.nxml"));
    desk.write("in/PMC123/supplement.csv", "a,b\n1,2\n");
    desk.write("in/birds.xml.zst", zstd::encode_all(fixture("birds.tei.xml").as_bytes(), 1).unwrap());
    desk.write("in/pom.xml", "<?xml version='1.0'?><project/>");
    desk.write("in/README.md", "Two articles.");
    assert_mentions(&desk.extract("in", &[]).succeeds(), &["text as JATS", "text as TEI"]);
    assert_eq!(desk.ids(), ["10.1000/cells", "10.1000/birds"]);
    assert_eq!(counts(&desk.out())["unread_files"], 3);
    assert!(column(&desk.out(), "sentences", "section").contains(&json!("Methods > Images")));

    stackmill(desk.0.path()).args(["extract", "out", "--out=copy"]).succeeds();
    assert_eq!(all_rows(&desk.path("copy")), all_rows(&desk.out()));
}

#[test]
fn offsets_point_into_the_file_as_it_was_saved() {
    let xml = fixture("cells.nxml").replace('\n', "\r\n");
    let declared = xml.replace("UTF-8", "ISO-8859-1");
    let wide = Vec::from_iter(format!("\u{feff}{xml}").encode_utf16().flat_map(u16::to_le_bytes));
    let latin = Vec::from_iter(declared.chars().map(|character| character as u8));
    for (bytes, text) in [(format!("\u{feff}{xml}").into_bytes(), &xml), (wide, &xml), (latin, &declared)] {
        let desk = Desk::new();
        desk.extract(desk.write("a.xml", bytes), &["--keep-text"]).succeeds();
        assert_eq!(column(&desk.out(), "documents", "text"), [text.as_str()]);
        let is_sought = |row: &Value| row["tokens"][5] == "ImageJ";
        let sentence = rows(&desk.out(), "sentences").into_iter().find(is_sought).unwrap();
        assert_eq!(slice(&json!(text), &sentence["starts"][5], &sentence["ends"][5]), "ImageJ");
    }
}

#[test]
fn broken_xml_is_refused_by_file_and_line_or_skipped() {
    let desk = Desk::new();
    desk.write("in/a.nxml", fixture("cells.nxml").replace("</italic>", ""));
    desk.write("in/b.xml", fixture("birds.tei.xml"));
    desk.write("in/figure.jpg", [0xff; 700]);
    Command::new("tar").current_dir(desk.0.path()).args(["-czf", "in.tar.gz", "in"]).succeeds();
    for input in ["in", "in.tar.gz"] {
        assert_mentions(&desk.extract(input, &[]).fails(), &["a.nxml", "line 9", "</italic>", "--skip-bad-rows"]);
        desk.extract(input, &["--skip-bad-rows"]).succeeds();
        assert_eq!(desk.ids(), ["10.1000/birds"]);
        assert_eq!(column(&desk.out(), "rejects", "line"), [9]);
        fs::remove_dir_all(desk.out()).unwrap();
    }
}

#[test]
fn no_entity_is_fetched_or_expanded() {
    let desk = Desk::new();
    let other = desk.write("other.txt", "Elsewhere");
    let levels: String = (1..40).map(|n| format!("<!ENTITY e{n} '&e{0};&e{0};'>", n - 1)).collect();
    let doctype = format!("<!DOCTYPE article [<!ENTITY e0 SYSTEM 'file://{}'>{levels}]>", other.display());
    desk.extract(desk.write("a.xml", doctype + "<article><body><p>&e0; &e39;</p></body></article>"), &[]).succeeds();
    assert_eq!(column(&desk.out(), "sentences", "text"), ["&e0; &e39;"]);
}
