//! What kind of input a name or a first few bytes show.

use std::io::{self, BufRead, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, bail};
use clap::ValueEnum;
use serde::Serialize;

use super::bodies::FIRST_ROWS;
use super::fault::MOST_ROW_BYTES;
use super::{Columns, delimited, json_lines};

/// Room for a title and a header.
const HEAD_BYTES: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// A dump's Posts.xml
    #[value(name = "xml")]
    Dump,
    /// A dump's Comments.xml
    Comments,
    #[value(name = "jsonl")]
    JsonLines,
    /// Or TSV
    #[value(name = "csv", alias = "tsv")]
    Delimited,
    /// TSV in which a quote is text
    PlainTsv,
    Parquet,
    /// One document
    Text,
    /// One document in Markdown
    Markdown,
    /// One document in HTML
    Html,
    /// A part of our own tables.
    #[value(skip)]
    Tables,
}

pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// `a.csv` for `a.csv.gz`.
pub(super) fn uncompressed_name(path: &Path) -> PathBuf {
    if ["gz", "zst", "zstd"].contains(&&*extension(path)) { path.with_extension("") } else { path.to_owned() }
}

fn unreadable(cause: io::Error) -> Error {
    anyhow!("the input cannot be read ({cause}); if it is cut off or corrupt, get it again")
}

/// The first bytes of `text`, and all of it. A slow pipe is not waited for once its first lines show its format.
pub(super) fn peek<'a>(mut text: impl BufRead + 'a) -> Result<(Vec<u8>, impl BufRead + 'a)> {
    let mut head = first_lines(&mut text, HEAD_BYTES)?;
    if Format::of_opening(&head).is_none() {
        (&mut text).take(HEAD_BYTES - head.len() as u64).read_to_end(&mut head).map_err(unreadable)?;
    }
    Ok((head.clone(), Cursor::new(head).chain(text)))
}

/// The first rows of JSON Lines, even if they are long, and all of `text`.
pub(super) fn peek_lines<'a>(mut text: impl BufRead + 'a) -> Result<(Vec<u8>, impl BufRead + 'a)> {
    let head = first_lines(&mut text, 2 * MOST_ROW_BYTES as u64)?;
    Ok((head.clone(), Cursor::new(head).chain(text)))
}

fn first_lines(text: impl BufRead, most_bytes: u64) -> Result<Vec<u8>> {
    let (mut lines, mut start) = (Vec::new(), text.take(most_bytes));
    (0..FIRST_ROWS).try_for_each(|_| start.read_until(b'\n', &mut lines).map(drop)).map_err(unreadable)?;
    Ok(lines)
}

/// Unpacks gzip and zstd, which their first bytes show in a pipe too.
pub(super) fn uncompressed<'a>(mut stream: impl Read + 'a) -> Result<Box<dyn Read + 'a>> {
    let mut head = Vec::new();
    (&mut stream).take(4).read_to_end(&mut head).map_err(unreadable)?;
    let stream = Cursor::new(head.clone()).chain(stream);
    Ok(match head[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(stream)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Box::new(zstd::Decoder::new(stream)?),
        _ => Box::new(stream),
    })
}

impl Format {
    pub(super) fn of_name(path: &Path) -> Option<Self> {
        let (is_compressed, path) = (uncompressed_name(path) != path, uncompressed_name(path));
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        Some(match &*extension(&path) {
            "xml" | "7z" if stem == "comments" || stem.ends_with("-comments") => Format::Comments,
            "xml" | "7z" => Format::Dump,
            "jsonl" | "ndjson" => Format::JsonLines,
            // A plain .json is more often a dataset's settings.
            "json" if is_compressed => Format::JsonLines,
            "csv" | "tsv" => Format::Delimited,
            "parquet" => Format::Parquet,
            "txt" => Format::Text,
            "md" | "markdown" => Format::Markdown,
            "html" | "htm" => Format::Html,
            _ => return None,
        })
    }

    /// Of a stream whose name shows none. With `may_be_text`, that is what is left.
    pub(super) fn of_head(head: &[u8], columns: &Columns, may_be_text: bool) -> Result<Self> {
        Ok(match head.trim_ascii_start() {
            _ if let Some(format) = Format::of_opening(head) => format,
            [b'{', ..] | [] => Format::JsonLines,
            [b'P', b'A', b'R', b'1', ..] => Format::Parquet,
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
                bail!("this is a JSON array; give JSON Lines, as jq -c '.[]' makes them")
            }
            _ if delimited::is_table(head, columns) || !columns.texts.is_empty() => Format::Delimited,
            _ if may_be_text => Format::Text,
            [b'<', ..] => Format::Dump,
            _ => bail!(
                "this is not XML, JSON Lines, Parquet or a table with a text column; say what it is with --format"
            ),
        })
    }

    /// If `head` opens as only JSON Lines or a dump does.
    pub(super) fn of_opening(head: &[u8]) -> Option<Self> {
        let opens = |opening: &str| head.trim_ascii_start().starts_with(opening.as_bytes());
        let has = |text: &str| memchr::memmem::find(head, text.as_bytes()).is_some();
        let first_line = head.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default();
        match () {
            _ if opens("{\"") && json_lines::is_json(first_line) => Some(Format::JsonLines),
            _ if !["<?xml", "<posts", "<comments", "<row "].into_iter().any(opens) => None,
            _ if has("<comments>") => Some(Format::Comments),
            _ => (has("<posts") || has("<row")).then_some(Format::Dump),
        }
    }

    pub fn is_xml(self) -> bool {
        matches!(self, Format::Dump | Format::Comments)
    }

    pub fn is_one_document(self) -> bool {
        matches!(self, Format::Text | Format::Markdown | Format::Html)
    }

    /// What a place in it is called.
    pub fn unit(self) -> &'static str {
        if self == Format::Parquet { "row" } else { "line" }
    }
}
