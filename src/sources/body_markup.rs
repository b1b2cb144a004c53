//! Detects whether a table's `body` is HTML or Markdown, where the user has not said.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use super::document::Document;
use crate::text::Markup;

/// This many rows at the start of an input decide its usual markup.
pub const FIRST_ROWS: usize = 12;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Matches an opening HTML block. Markdown is wrapped in `<div>` or `<details>` too often for those to count.
static OPENS_AS_HTML: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)\A(<div(?u:[^>])*>\s*)*<(p|pre|ul|ol|dl|h[1-6]|blockquote|table|html|!doctype)[\s>]")
});
static CODE_BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?is)<pre[ >].*?(</pre>|\z)"));
/// Matches a paragraph outside any tag, or a code fence.
static BARE_BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\n[ \t\r]*\n\s*[^<\s]|\n```[^<`]*\n```"));
static HTML_TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)<p>|<br\b|</(p|pre|code|li|div|td)>"));
static MARKDOWN_MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)`|\]\(|\*\*|^#{1,6} "));

/// What one body looks like.
enum BodyStyle {
    /// Nothing stands outside its blocks, as a site renders it.
    Html,
    /// It has Markdown's marks, and none of HTML's usual tags.
    Markdown,
    /// It has those tags among bare text, and none of those marks.
    BareTextWithTags,
    Unclear,
}

fn style_of(body: &str) -> BodyStyle {
    let body = body.trim();
    let has_bare_text = || BARE_BLOCK.is_match(&CODE_BLOCK.replace_all(body, "<pre>"));
    if body.ends_with('>') && OPENS_AS_HTML.is_match(body) && !has_bare_text() {
        return BodyStyle::Html;
    }
    match (HTML_TAG.is_match(body), MARKDOWN_MARK.is_match(body)) {
        (true, false) => BodyStyle::BareTextWithTags,
        (false, true) => BodyStyle::Markdown,
        _ => BodyStyle::Unclear,
    }
}

/// An input's usual markup, which applies to each body that does not show its own.
#[derive(Clone, Copy)]
pub struct BodyMarkup(pub Markup);

impl BodyMarkup {
    /// Detects the markup from an input's first documents. Fails if they could be either.
    pub fn detect<'a>(first: impl Iterator<Item = &'a Document<'static>>) -> Result<Self> {
        let (mut all, mut html, mut markdown, mut tagged, mut is_export) = (0, 0, 0, 0, false);
        for document in first {
            let Some(body) = document.undetected_body.map(|at| &document.fields[at].text) else { continue };
            (all, is_export) = (all + usize::from(!body.trim().is_empty()), document.post.is_some());
            match style_of(body) {
                BodyStyle::Html => html += 1,
                BodyStyle::Markdown => markdown += 1,
                BodyStyle::BareTextWithTags => tagged += 1,
                BodyStyle::Unclear => {}
            }
        }
        let is_html = if is_export { markdown <= html + tagged } else { 2 * html > all };
        ensure!(
            is_html || is_export || 2 * (html + tagged) <= all,
            "its column body may be HTML or Markdown; say which with --markup html or --markup markdown"
        );
        Ok(BodyMarkup(if is_html { Markup::Html } else { Markup::Markdown }))
    }

    /// Sets the markup of the document's body, unless the user gave it.
    pub fn apply(self, document: &mut Document) {
        let Some(body) = document.undetected_body.map(|at| &mut document.fields[at]) else { return };
        body.markup = match self.0 {
            // An export must give the same text as its dump.
            Markup::Html if document.post.is_some() => Markup::Html,
            usual => match style_of(&body.text) {
                BodyStyle::Html => Markup::Html,
                BodyStyle::Markdown => Markup::Markdown,
                BodyStyle::BareTextWithTags | BodyStyle::Unclear => usual,
            },
        };
    }
}
