//! Reads text in which each mention is written as `[text](Type)`.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

/// A labelled stretch of a text. Its offsets count code points.
#[derive(Deserialize)]
pub struct Span {
    #[serde(rename = "type")]
    pub kind: String,
    pub start: usize,
    pub end: usize,
}

/// Returns the text without its marks, and the spans that they marked.
pub fn unmarked(line: &str) -> (String, Vec<Span>) {
    static MARK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[([^\[\]]+)\]\((\w+)\)").expect("the pattern is valid"));
    let (mut text, mut spans, mut done, mut length) = (String::new(), Vec::new(), 0, 0);
    for mark in MARK.captures_iter(line) {
        let (before, (_, [mention, kind])) = (&line[done..mark.get_match().start()], mark.extract());
        let start = length + before.chars().count();
        (done, length) = (mark.get_match().end(), start + mention.chars().count());
        text.extend([before, mention]);
        spans.push(Span { kind: kind.to_owned(), start, end: length });
    }
    (text + &line[done..], spans)
}
