//! Whether a table's `body` is HTML or Markdown, where the user has not said.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use super::Document;
use crate::text::Markup;

/// The rows that show an input's usual markup.
pub const FIRST_ROWS: usize = 12;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Markdown has `<div>` and `<details>` around its own text too often for them to show anything.
static OPENS_AS_HTML: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)\A(<div(?u:[^>])*>\s*)*<(p|pre|ul|ol|dl|h[1-6]|blockquote|table|html|!doctype)[\s>]")
});
static CODE_BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?is)<pre[ >].*?(</pre>|\z)"));
/// A paragraph outside any tag, or a code fence.
static BARE_BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\n[ \t\r]*\n\s*[^<\s]|\n```[^<`]*\n```"));
static HTML_TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)<p>|<br\b|</(p|pre|code|li|div|td)>"));
static MARKDOWN_MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)`|\]\(|\*\*|^#{1,6} "));

enum Look {
    /// Nothing stands outside its blocks, as a site renders it.
    Html,
    /// It has Markdown's marks, and none of HTML's usual tags.
    Markdown,
    /// It has those tags among bare text, and none of those marks.
    Tagged,
    Unclear,
}

fn look_of(body: &str) -> Look {
    let body = body.trim();
    let has_bare_text = || BARE_BLOCK.is_match(&CODE_BLOCK.replace_all(body, "<pre>"));
    if body.ends_with('>') && OPENS_AS_HTML.is_match(body) && !has_bare_text() {
        return Look::Html;
    }
    match (HTML_TAG.is_match(body), MARKDOWN_MARK.is_match(body)) {
        (true, false) => Look::Tagged,
        (false, true) => Look::Markdown,
        _ => Look::Unclear,
    }
}

/// The markup of those of an input's bodies that do not show their own.
#[derive(Clone, Copy)]
pub struct Bodies(pub Markup);

impl Bodies {
    /// Refuses an input whose first documents could be either.
    pub fn of<'a>(first: impl Iterator<Item = &'a Document<'static>>) -> Result<Self> {
        let (mut all, mut html, mut markdown, mut tagged, mut is_export) = (0, 0, 0, 0, false);
        for document in first {
            let Some(body) = document.untold_body.map(|at| &document.fields[at].text) else { continue };
            (all, is_export) = (all + usize::from(!body.trim().is_empty()), document.post.is_some());
            match look_of(body) {
                Look::Html => html += 1,
                Look::Markdown => markdown += 1,
                Look::Tagged => tagged += 1,
                Look::Unclear => {}
            }
        }
        let is_html = if is_export { markdown <= html + tagged } else { 2 * html > all };
        ensure!(
            is_html || is_export || 2 * (html + tagged) <= all,
            "its column body may be HTML or Markdown; say which with --markup html or --markup markdown"
        );
        Ok(Bodies(if is_html { Markup::Html } else { Markup::Markdown }))
    }

    pub fn settle(self, document: &mut Document) {
        let Some(body) = document.untold_body.map(|at| &mut document.fields[at]) else { return };
        body.markup = match self.0 {
            // An export gives what its dump gives.
            Markup::Html if document.post.is_some() => Markup::Html,
            usual => match look_of(&body.text) {
                Look::Html => Markup::Html,
                Look::Markdown => Markup::Markdown,
                Look::Tagged | Look::Unclear => usual,
            },
        };
    }
}
