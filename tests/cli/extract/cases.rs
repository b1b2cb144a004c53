//! The cases under `tests/cases`, each as its `expected.md` has it.

use std::fs;

use serde_json::{Value, json};

use super::Desk;
use crate::support::{Expect, assert_mentions, case, stackmill};
use crate::tables::{all_rows, column, counts, rows, slice};

fn extracted(name: &str) -> Desk {
    Desk::extracted(case(name), &["--keep-text"])
}

fn tokens(desk: &Desk) -> Vec<String> {
    let lists = column(&desk.out(), "sentences", "tokens").into_iter();
    lists.flat_map(|list| serde_json::from_value::<Vec<String>>(list).unwrap()).collect()
}

#[track_caller]
fn assert_has_tokens(desk: &Desk, wanted: &[&str]) {
    let found = tokens(desk);
    assert!(wanted.iter().all(|token| found.iter().any(|other| other == token)), "{found:?}");
}

#[test]
fn abbreviation_splits() {
    let texts = column(&extracted("abbreviation-splits").out(), "sentences", "text");
    assert!(texts.len() == 2 && texts[0].as_str().unwrap().ends_with("slide."), "{texts:?}");
}

#[test]
fn control_char_refs() {
    let desk = extracted("control-char-refs");
    assert_eq!(desk.ids(), ["1", "2", "3"]);
    assert_has_tokens(&desk, &["F5", "Gradle", "prompt", "Maven"]);
    assert!(!tokens(&desk).iter().any(|token| token.contains(char::is_control) || token.contains("&#x")));
}

#[test]
fn csv_latin1() {
    let (desk, input) = (Desk::new(), case("csv-latin1/Questions.csv"));
    assert_mentions(&desk.extract(&input, &[]).fails(), &["line 4", "not UTF-8", "--encoding"]);
    desk.extract(&input, &["--encoding=latin1"]).succeeds();
    assert_eq!(desk.ids(), ["80", "90", "120", "180"]);
    let texts = column(&desk.out(), "sentences", "text");
    assert_eq!([&texts[3], &texts[5]], ["MySQL stores the word café wrongly.", "PHP prints £5 at 20°C."]);
}

#[test]
fn jsonl_nan_values() {
    let desk = extracted("jsonl-nan-values/issues.jsonl");
    assert_eq!(column(&desk.out(), "sentences", "doc_id"), ["1", "1", "2", "2", "3", "4", "4"]);
    assert!(!tokens(&desk).contains(&"NaN".to_owned()));
}

#[test]
fn nul_in_a_cell() {
    let desk = Desk::new();
    stackmill(desk.0.path()).args(["tag", "--out=out"]).arg(case("nul-in-a-cell/issues.csv")).succeeds();
    let found = column(&desk.out(), "entities", "text");
    assert!(desk.ids().len() == 3 && ["Ubuntu", "Windows", "Java"].iter().all(|name| found.contains(&json!(name))));
}

#[test]
fn deleted_posts() {
    let desk = extracted("deleted-posts");
    assert_eq!(column(&desk.out(), "sentences", "doc_id"), ["1", "1", "3"]);
    assert_eq!(counts(&desk.out())["dropped_deleted"], 1);
}

#[test]
fn generic_type_token() {
    let desk = extracted("generic-type-token");
    assert_eq!(tokens(&desk).concat(), "ReturnaList<Order>orTask<int>.Resulthere.");
    assert_eq!(column(&desk.out(), "sentences", "doc_id"), ["d1"]);
    assert_eq!(desk.ids(), ["d1", "d2"]);
}

#[test]
fn html_glued_words() {
    let desk = extracted("html-glued-words");
    assert_has_tokens(&desk, &["Linux", "Docker", "Kotlin", "Swift", "Perl", "Ruby", "JavaScript"]);
}

#[test]
fn non_ascii_offsets() {
    let desk = extracted("non-ascii-offsets");
    let (text, sentence) = (&column(&desk.out(), "documents", "text")[0], &rows(&desk.out(), "sentences")[0]);
    for (at, token) in tokens(&desk).iter().enumerate() {
        let (start, end) = (&sentence["starts"][at], &sentence["ends"][at]);
        assert_eq!(&slice(text, start, end), token);
        assert_eq!(token == "NumPy", [start, end] == [24, 29]);
    }
    assert_has_tokens(&desk, &["NumPy"]);
}

#[test]
fn planted_rows() {
    let desk = Desk::new();
    assert_mentions(&desk.extract(case("planted-rows"), &[]).succeeds(), &["2 planted"]);
    assert_eq!(desk.ids(), ["11"]);
}

#[test]
fn rows_out_of_order() {
    let desk = extracted("rows-out-of-order");
    assert_eq!(desk.ids(), ["30", "20", "7"]);
    assert_eq!(column(&desk.out(), "documents", "parent_id"), [json!("20"), Value::Null, json!("5")]);
}

#[test]
fn site_archive_many_members() {
    let [bzip2, lzma2] = ["bzip2", "lzma2"].map(|method| {
        let desk = Desk::extracted(case(&format!("site-archive-many-members/site-{method}.7z")), &["--site", "s"]);
        assert!(!counts(&desk.out()).to_string().contains("dropped"));
        assert_eq!(desk.path("").read_dir().unwrap().count(), 1, "nothing is unpacked");
        assert_eq!(column(&desk.out(), "documents", "post_type"), ["question", "answer"]);
        all_rows(&desk.out())
    });
    assert_eq!(bzip2, lzma2);
}

#[test]
fn tags_two_spellings() {
    let tags = json!(["c++", ".net", "c#"]);
    assert_eq!(column(&extracted("tags-two-spellings").out(), "documents", "tags"), [tags.clone(), tags]);
}

#[test]
fn title_is_not_html() {
    assert_eq!(
        column(&extracted("title-is-not-html").out(), "sentences", "text"),
        ["Why is <span> ignored inside List<Widget>?", "I wrote <span> and &amp; by hand."]
    );
}

#[test]
fn utf16_dump() {
    let desk = extracted("utf16-dump");
    assert_eq!(desk.ids(), ["1", "2"]);
    assert_has_tokens(&desk, &["café", "🙂"]);
    let bytes = fs::read(case("utf16-dump/Posts.xml")).unwrap();
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
    let utf8 = desk.write("utf16-dump/Posts.xml", String::from_utf16(&units[1..]).unwrap());
    assert_eq!(all_rows(&desk.out()), all_rows(&Desk::extracted(utf8, &["--keep-text"]).out()));
}
