//! Runs of whole rows, which any thread can then read.

use std::hash::Hash;
use std::io::{BufRead, Seek};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use memchr::memchr_iter;
use regex::bytes::Regex;
use xxhash_rust::xxh3::Xxh3;

use super::bodies::{Bodies, FIRST_ROWS};
use super::columns::Choice;
use super::document::{Document, Row};
use super::fault::{BadRow, MOST_ROW_BYTES, RowError, refuse_hole, refuse_wide_text, utf8};
use super::json_lines::{self, LineReader};
use super::rows::RowCutter;
use super::{Columns, Format, dump};
use crate::text::Markup;

/// A row costs some hundred bytes while it is worked on, however short it is.
pub(super) const MOST_CHUNK_ROWS: usize = 1 << 14;

pub struct Chunk {
    format: Format,
    /// The input itself or, of records, their ids and texts.
    bytes: Vec<u8>,
    row_ends: Vec<usize>,
    first_line: u64,
    records: Vec<Record>,
    layout: Arc<Layout>,
    /// The places among its rows of those that go with a deleted post, in order.
    pub orphans: Vec<usize>,
}

/// What the first rows of a table show.
#[derive(Default)]
struct Layout {
    /// Of JSON Lines.
    keys: Vec<String>,
    choice: Option<Choice>,
    bodies: Option<Bodies>,
}

/// A row of a format that cannot be cut without being read.
pub(super) enum Record {
    Read(Box<Result<Document<'static>, BadRow>>),
    /// It holds no document, and is counted under this name.
    Idle(&'static str),
}

impl Record {
    pub fn new(line: u64, row: Row<'static>) -> Self {
        let fitting = |document: Document<'static>| match text_bytes(&document) > MOST_ROW_BYTES {
            true => Err(RowError::too_long().of_row(&document.id)),
            false => Ok(document),
        };
        Record::Read(Box::new(row.and_then(fitting).map_err(|fault| BadRow { line, fault })))
    }

    fn document(&self) -> Option<&Document<'static>> {
        self.row()?.as_ref().ok()
    }

    fn long_row(&self) -> Option<&BadRow> {
        self.row()?.as_ref().err().filter(|bad_row| bad_row.fault.is_too_long())
    }

    fn row(&self) -> Option<&Result<Document<'static>, BadRow>> {
        if let Record::Read(row) = self { Some(row) } else { None }
    }

    fn append_to(&self, bytes: &mut Vec<u8>) {
        let mut add = |text: &str| bytes.extend(text.bytes().chain([0]));
        match self.row() {
            None => add(""),
            Some(Err(bad_row)) => add(&bad_row.fault.cause),
            Some(Ok(document)) => {
                add(&document.id);
                document.fields.iter().for_each(|field| add(&field.text));
                for (_, analysis) in document.analyses.iter().flatten() {
                    add(&analysis.prose);
                    analysis.snippets.iter().for_each(|snippet| add(analysis.snippet_code(snippet)));
                }
            }
        }
    }
}

fn text_bytes(document: &Document) -> usize {
    document.fields.iter().map(|field| field.text.len()).sum()
}

impl Chunk {
    pub(super) fn of_text(format: Format, bytes: Vec<u8>, row_ends: Vec<usize>, first_line: u64) -> Self {
        Chunk { format, bytes, row_ends, first_line, records: Vec::new(), layout: Arc::default(), orphans: Vec::new() }
    }

    pub(super) fn of_record(format: Format, record: Record) -> Self {
        let mut chunk = Chunk::of_text(format, Vec::new(), Vec::new(), 0);
        chunk.push(record);
        chunk
    }

    fn push(&mut self, record: Record) {
        record.append_to(&mut self.bytes);
        self.records.push(record);
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The column that a table's ids come from.
    pub fn id_column(&self) -> Option<&str> {
        self.layout.choice.as_ref()?.id_name.as_deref()
    }

    /// Its bytes, and what else decides its rows. `is_filtered` says whether their dates and threads do.
    /// The usual case of each rule adds nothing, so that stored parts stay valid unless a rule changes their rows.
    pub fn hash_into(&self, hasher: &mut Xxh3, is_filtered: bool) {
        hasher.update(&self.bytes);
        Vec::from_iter(self.layout.keys.iter().map(|key| json_lines::folded(key))).hash(hasher);
        self.orphans.iter().for_each(|at| at.hash(hasher));
        if let (Some(choice), Format::JsonLines) = (&self.layout.choice, self.format) {
            let has_more_than_text = choice.texts.len() > 1 && choice.texts.iter().any(|text| text.name == "text");
            let has_html = matches!(self.layout.bodies, Some(Bodies(Markup::Html)));
            let rules = [has_more_than_text, has_html, choice.details.is_export, is_filtered];
            rules.contains(&true).then(|| rules.hash(hasher));
        }
        for document in self.records.iter().filter_map(Record::document) {
            document.fields.iter().for_each(|field| (&field.name, field.markup as u8).hash(hasher));
            if self.format != Format::Tables && (is_filtered || document.post.is_some()) {
                (&document.post, document.created, document.thread).hash(hasher);
            }
        }
        // The bytes of a record do not tell its line, which the list of bad rows does.
        self.records.iter().filter_map(|record| record.row()?.as_ref().err()).for_each(|bad| bad.line.hash(hasher));
    }

    /// The name to count each row under that holds no document.
    pub fn idle_rows(&self) -> impl Iterator<Item = &'static str> {
        self.records.iter().filter_map(|record| if let Record::Idle(name) = record { Some(*name) } else { None })
    }

    /// Its last row, if that is too long. The next chunk starts by passing over the rest, which may have no end.
    pub fn long_row(&self) -> Option<&BadRow> {
        self.records.last()?.long_row()
    }

    pub(super) fn may_have_deleted_posts(&self) -> bool {
        static MARK: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("(?i-u)deletion[_ ]?date|is[_ ]?deleted").expect("the pattern is valid"));
        let is_deleted = |document: &Document| document.post.as_ref().is_some_and(|post| post.is_deleted);
        self.records.iter().filter_map(Record::document).any(is_deleted)
            || self.records.is_empty() && has_posts(self.format, &self.layout) && MARK.is_match(&self.bytes)
    }

    /// Each row's document, or its fault.
    pub fn rows<'a>(&'a self, columns: &'a Columns) -> impl Iterator<Item = Result<Document<'a>, BadRow>> {
        let (mut start, mut line) = (0, self.first_line);
        let mut lines = LineReader::new(columns, &self.layout.keys);
        let parsed = self.row_ends.iter().flat_map(move |&end| {
            let (bytes, first_line) = (&self.bytes[start..end], line);
            (start, line) = (end, line + count_lines(bytes));
            let mut rows = Vec::with_capacity(1);
            match self.format {
                Format::JsonLines => {
                    let settle = |mut document| {
                        self.layout.bodies.inspect(|bodies| bodies.settle(&mut document));
                        document
                    };
                    rows.extend(lines.read(bytes, first_line).map(|row| (0, row.map(settle))))
                }
                format if format.is_xml() => dump::read(bytes, format, |offset, row| rows.push((offset, row))),
                format => {
                    let text = refuse_hole(bytes).and(refuse_wide_text(bytes)).and(utf8(bytes));
                    rows.push((0, text.map(|text| Document::of_text(text, format, columns))))
                }
            }
            rows.into_iter().map(move |(offset, row)| {
                row.map_err(|fault| BadRow { line: first_line + count_lines(&bytes[..offset]), fault })
            })
        });
        parsed.chain(self.records.iter().filter_map(|record| record.row().cloned()))
    }
}

fn has_posts(format: Format, layout: &Layout) -> bool {
    format == Format::Dump || layout.choice.as_ref().is_some_and(|choice| choice.details.is_export)
}

pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}

/// An open input.
pub struct Chunks<'a> {
    pub format: Format,
    supply: Supply<'a>,
    layout: Arc<Layout>,
    pub(super) extent: Extent<'a>,
    records: u64,
}

/// What shows how much of an input is read.
pub(super) enum Extent<'a> {
    Unknown,
    File(&'a fs_err::File),
    Records(u64),
}

enum Supply<'a> {
    Text(RowCutter<Box<dyn BufRead + 'a>>),
    Records(Box<dyn Iterator<Item = Result<Record>> + 'a>),
}

impl<'a> Chunks<'a> {
    fn new(format: Format, supply: Supply<'a>, layout: Layout) -> Self {
        Chunks { format, supply, layout: Arc::new(layout), extent: Extent::Unknown, records: 0 }
    }

    pub(super) fn of_text(format: Format, stream: impl BufRead + 'a) -> Self {
        Chunks::new(format, Supply::Text(RowCutter::new(Box::new(stream), format)), Layout::default())
    }

    /// `head` is the first lines of `stream`.
    pub(super) fn of_json_lines(head: &[u8], stream: impl BufRead + 'a, columns: &Columns) -> Result<Self> {
        let keys = json_lines::keys_in(head);
        let mut lines = LineReader::new(columns, &keys);
        let first = Vec::from_iter(head.split(|byte| *byte == b'\n').filter_map(|line| lines.read(line, 0)?.ok()));
        let layout = Layout { choice: columns.choose(&keys).ok(), bodies: Some(Bodies::of(first.iter())?), keys };
        Ok(Chunks { layout: Arc::new(layout), ..Chunks::of_text(Format::JsonLines, stream) })
    }

    pub(super) fn of_records(
        format: Format,
        choice: Option<Choice>,
        records: impl Iterator<Item = Result<Record>> + 'a,
    ) -> Result<Self> {
        let (mut records, mut first) = (records.fuse(), Vec::<Result<Record>>::new());
        while first.len() < FIRST_ROWS
            && first.last().is_none_or(|last| last.as_ref().is_ok_and(|record| record.long_row().is_none()))
            && let Some(record) = records.next()
        {
            first.push(record);
        }
        let bodies = Bodies::of(first.iter().flatten().filter_map(Record::document))?;
        let settle = move |mut record: Record| {
            if let Record::Read(row) = &mut record
                && let Ok(document) = &mut **row
            {
                bodies.settle(document);
            }
            record
        };
        let settled = first.into_iter().chain(records).map(move |record| record.map(settle));
        Ok(Chunks::new(format, Supply::Records(Box::new(settled)), Layout { choice, ..Layout::default() }))
    }

    /// Whether its rows can be marked as deleted. JSON Lines may leave out the keys of nulls.
    pub(super) fn tells_deletions(&self) -> bool {
        let has_column = || self.layout.choice.as_ref().is_some_and(|choice| choice.details.tells_deletions());
        has_posts(self.format, &self.layout) && (matches!(self.supply, Supply::Text(_)) || has_column())
    }

    /// From 0 to 1, and a little ahead of the chunks.
    pub fn share_read(&self) -> Option<f64> {
        let (done, all) = match self.extent {
            Extent::Unknown => return None,
            Extent::File(mut file) => (file.stream_position().ok()?, file.metadata().ok()?.len()),
            Extent::Records(all) => (self.records, all),
        };
        (all > 0).then(|| done as f64 / all as f64)
    }

    /// The next rows, and no more than it takes to have `size` bytes. Fails where the input is cut off or corrupt.
    pub fn next_chunk(&mut self, size: usize) -> Result<Option<Chunk>> {
        let records = match &mut self.supply {
            Supply::Text(cutter) => {
                return Ok(cutter.next_chunk(size)?.map(|chunk| Chunk { layout: self.layout.clone(), ..chunk }));
            }
            Supply::Records(records) => records,
        };
        let mut chunk = Chunk { layout: self.layout.clone(), ..Chunk::of_text(self.format, Vec::new(), Vec::new(), 0) };
        while chunk.bytes.len() < size
            && chunk.records.len() < MOST_CHUNK_ROWS
            && chunk.long_row().is_none()
            && let Some(record) = records.next().transpose()?
        {
            chunk.push(record);
            self.records += 1;
        }
        Ok((!chunk.records.is_empty()).then_some(chunk))
    }
}
