//! Reads articles in JATS or TEI. A file holds one article, or a set of them.

mod check;
mod package;

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::Result;
use memchr::memmem;
use quick_xml::Reader;
use quick_xml::events::Event;
use regex::bytes::Regex;

pub use self::package::Package;
use crate::sources::columns::Columns;
use crate::sources::document::Document;
use crate::sources::reader::{
    Content, FormatReader, OpenInput, RawRow, RawRows, RowParser, RowStream, Rows, Tail, count_lines,
};
use crate::sources::row_error::{BadRow, NOT_UTF8, reject_wide_encoding};
use crate::text::Markup;

pub const JATS: Articles = Articles { extensions: &["nxml"], markup: Markup::Jats };
pub const TEI: Articles = Articles { extensions: &["tei"], markup: Markup::Tei };

const IDS: &str = "DOIs, PMCIDs or file names as ids";
/// The root elements that hold any number of articles.
const SETS: [&str; 3] = ["pmc-articleset", "OAI-PMH", "teiCorpus"];

pub struct Articles {
    extensions: &'static [&'static str],
    markup: Markup,
}

impl FormatReader for Articles {
    fn extensions(&self) -> &'static [&'static str] {
        self.extensions
    }

    fn describe_ids(&self) -> &'static str {
        IDS
    }

    fn open<'a>(&self, input: OpenInput<'a>) -> Result<RowStream<'a>> {
        Ok(RowStream::raw(input.stream, ArticleParser::new(input.name, &input.head, input.columns)))
    }

    fn content(&self) -> Content {
        Content::Articles
    }

    fn has_signature(&self, head: &[u8]) -> bool {
        markup_of(head) == Some(self.markup)
    }

    /// The parser checks the encoding, so that such a file is a bad row that can be skipped.
    fn rejects_wide_encoding(&self) -> bool {
        false
    }

    fn has_raw_chunks(&self) -> bool {
        true
    }
}

/// Returns the name of the root element, without its namespace's prefix.
fn root_of(head: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(head.trim_ascii_start().starts_with(b"<").then_some(head)?);
    let mut reader = Reader::from_str(&text);
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) => return Some(tag.local_name().into_inner().to_owned()),
            Event::Eof => return None,
            _ => {}
        }
    }
}

/// Returns the markup of the articles that `head` starts, if it starts any.
fn markup_of(head: &[u8]) -> Option<Markup> {
    let has = |text: &str| memmem::find(head, text.as_bytes()).is_some();
    match &*root_of(head)? {
        // HTML has an `<article>` too.
        "article" if ["<?xml", "<!DOCTYPE article", "article-type=", "<front>"].into_iter().any(has) => {
            Some(Markup::Jats)
        }
        "pmc-articleset" => Some(Markup::Jats),
        "OAI-PMH" if has("<article") => Some(Markup::Jats),
        "TEI" | "tei" | "teiCorpus" => Some(Markup::Tei),
        _ => None,
    }
}

/// Cuts a file after each article. So a file with one article is one row, and its offsets are the file's.
struct ArticleParser {
    file: String,
    columns: Columns,
    /// The encoding that the file declares.
    encoding: Option<&'static encoding_rs::Encoding>,
    /// The root element, if it is a set of articles.
    set: Option<String>,
}

impl ArticleParser {
    fn new(file: &str, head: &[u8], columns: &Columns) -> Self {
        static DECLARED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?-u)^\s*<\?xml[^>]*encoding\s*=\s*["']([^"']+)"#).expect("the pattern is valid")
        });
        let declared = DECLARED.captures(head).and_then(|found| encoding_rs::Encoding::for_label(&found[1]));
        let encoding = declared.filter(|encoding| encoding.is_ascii_compatible());
        let set = root_of(head).filter(|root| SETS.contains(&root.as_str()));
        ArticleParser { file: file.to_owned(), columns: columns.clone(), encoding, set }
    }

    /// Decodes a row. UTF-8 outranks the declaration, which stays as it was when a file is converted.
    fn decode<'a>(&self, row: RawRow<'a>) -> Result<Cow<'a, str>, BadRow> {
        reject_wide_encoding(row.bytes).map_err(|error| row.reject(error))?;
        str::from_utf8(row.bytes).map(Cow::Borrowed).or_else(|error| {
            let decoded =
                self.encoding.and_then(|own| own.decode_without_bom_handling_and_without_replacement(row.bytes));
            let line = row.line + count_lines(&row.bytes[..error.valid_up_to()]);
            decoded.ok_or_else(|| BadRow { line, error: format!("the text {NOT_UTF8}").into() })
        })
    }

    /// Returns the row's article. What follows the last article of a file is none.
    fn article<'a>(&self, row: RawRow<'a>) -> Result<Option<Document<'a>>, BadRow> {
        let text = self.decode(row)?;
        let found = check::check(&text, self.set.is_some()).map_err(|(offset, error)| BadRow {
            line: row.line + count_lines(&text.as_bytes()[..offset.min(text.len())]),
            error,
        })?;
        Ok(found.map(|article| {
            let place = || if row.line == 1 { self.file.clone() } else { format!("{}:{}", self.file, row.line) };
            self.columns.text_field(article.markup).document(article.doi.or(article.pmcid).unwrap_or_else(place), text)
        }))
    }
}

impl RowParser for ArticleParser {
    fn parse<'a>(&'a self, rows: RawRows<'a>) -> Rows<'a> {
        Box::new(rows.filter_map(|row| self.article(row).transpose()))
    }

    fn row_length(&self, bytes: &[u8]) -> Option<usize> {
        static MARK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)<!--|<!\[CDATA\[|</(?:\w+:)?(?:article|TEI|tei)>\s*\S").expect("the pattern is valid")
        });
        let mut at = 0;
        loop {
            let mark = MARK.find_at(bytes, at)?;
            // An end tag in a comment or in CDATA is text.
            let end: &[u8] = match mark.as_bytes() {
                b"<!--" => b"-->",
                b"<![CDATA[" => b"]]>",
                _ => return Some(mark.end() - 1),
            };
            at = mark.end() + memmem::find(&bytes[mark.end()..], end)?;
        }
    }

    fn truncation(&self, tail: Tail) -> Option<String> {
        let root = self.set.as_ref()?;
        let end = format!("</{root}>");
        memmem::rfind(tail.bytes, end.as_bytes()).is_none().then(|| format!("before {end}"))
    }

    /// A hole spoils only its own article.
    fn allows_zero_runs(&self) -> bool {
        self.set.is_none()
    }
}

#[cfg(test)]
mod tests;
