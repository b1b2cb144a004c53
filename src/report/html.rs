//! Renders the elements that several parts of the page use.

use indicatif::HumanCount;
use maud::{Markup, html};

pub fn figure(caption: &str, content: Markup) -> Markup {
    html! { figure { figcaption { (caption) } (content) } "\n" }
}

/// Renders a table, which has no header row if all `heads` are empty.
pub fn table(heads: &[impl AsRef<str>], rows: impl Iterator<Item = impl AsRef<[String]>>) -> Markup {
    html! {
        table {
            @if heads.iter().any(|head| !head.as_ref().is_empty()) {
                tr { @for head in heads { th { (head.as_ref()) } } }
            }
            @for row in rows {
                tr { @for cell in row.as_ref() { td { (cell) } } }
            }
        }
    }
}

/// Renders a run of texts, each with its count in brackets.
pub fn counted_items<'a>(items: impl Iterator<Item = (&'a str, u64)>) -> Markup {
    html! { @for (text, count) in items { span { (text) " " small { "(" (HumanCount(count).to_string()) ")" } } " " } }
}
