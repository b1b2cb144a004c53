//! Runs of whole rows, which any thread can then read.

use std::hash::Hash;
use std::io::{BufRead, Seek};
use std::sync::Arc;

use anyhow::{Result, ensure};
use memchr::memchr_iter;
use xxhash_rust::xxh3::Xxh3;

use super::document::{Document, Row, utf8};
use super::rows::RowCutter;
use super::{Columns, Format, dump, json_lines};

/// Far above any post, whose source has at most 65,000 characters.
pub(super) const MOST_ROW_BYTES: usize = 8 << 20;
/// A row costs some hundred bytes while it is worked on, however short it is.
pub(super) const MOST_CHUNK_ROWS: usize = 1 << 14;

pub struct Chunk {
    format: Format,
    /// The input itself or, of records, their ids and texts.
    bytes: Vec<u8>,
    row_ends: Vec<usize>,
    first_line: u64,
    records: Vec<Record>,
    keys: Arc<[String]>,
}

#[derive(Clone)]
pub struct BadRow {
    pub line: u64,
    pub fault: String,
}

/// A row of a format that cannot be cut without being read.
pub(super) enum Record {
    Read(Box<Result<Document<'static>, BadRow>>),
    /// Only separators.
    Empty,
}

impl Record {
    pub fn new(line: u64, row: Row<'static>) -> Self {
        Record::Read(Box::new(row.map_err(|fault| BadRow { line, fault })))
    }

    fn row(&self) -> Option<&Result<Document<'static>, BadRow>> {
        if let Record::Read(row) = self { Some(row) } else { None }
    }

    fn append_to(&self, bytes: &mut Vec<u8>) {
        let mut add = |text: &str| bytes.extend(text.bytes().chain([0]));
        match self.row() {
            None => add(""),
            Some(Err(bad_row)) => add(&bad_row.fault),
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

impl Chunk {
    pub(super) fn of_text(format: Format, bytes: Vec<u8>, row_ends: Vec<usize>, first_line: u64) -> Self {
        Chunk { format, bytes, row_ends, first_line, records: Vec::new(), keys: Arc::default() }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its bytes, and what else decides how they are read.
    pub fn hash_into(&self, hasher: &mut Xxh3) {
        hasher.update(&self.bytes);
        self.keys.hash(hasher);
        for document in self.records.iter().filter_map(|record| record.row()?.as_ref().ok()) {
            document.fields.iter().for_each(|field| (&field.name, field.markup as u8).hash(hasher));
        }
    }

    pub fn empty_rows(&self) -> usize {
        self.records.iter().filter(|record| record.row().is_none()).count()
    }

    /// Each row's document, or its fault.
    pub fn rows<'a>(&'a self, columns: &'a Columns) -> impl Iterator<Item = Result<Document<'a>, BadRow>> {
        let (mut start, mut line) = (0, self.first_line);
        let parsed = self.row_ends.iter().flat_map(move |&end| {
            let (bytes, first_line) = (&self.bytes[start..end], line);
            (start, line) = (end, line + count_lines(bytes));
            let mut rows = Vec::with_capacity(1);
            match self.format {
                Format::JsonLines => {
                    rows.extend(json_lines::read(bytes, first_line, columns, &self.keys).map(|row| (0, row)))
                }
                format if format.is_xml() => dump::read(bytes, format, |offset, row| rows.push((offset, row))),
                _ if bytes.contains(&0) => {
                    rows.push((0, Err("a zero byte shows that it is corrupt or not UTF-8".to_owned())))
                }
                format => rows.push((0, utf8(bytes).map(|text| Document::of_text(text, format, columns)))),
            }
            rows.into_iter().map(move |(offset, row)| {
                row.map_err(|fault| BadRow { line: first_line + count_lines(&bytes[..offset]), fault })
            })
        });
        parsed.chain(self.records.iter().filter_map(|record| record.row().cloned()))
    }
}

pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}

/// An open input.
pub struct Chunks<'a> {
    pub format: Format,
    supply: Supply<'a>,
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
    /// With the keys of the first rows, if it is JSON Lines.
    Text(RowCutter<Box<dyn BufRead + 'a>>, Arc<[String]>),
    Records(Box<dyn Iterator<Item = Result<Record>> + 'a>),
}

impl<'a> Chunks<'a> {
    pub(super) fn of_text(format: Format, head: &[u8], stream: impl BufRead + 'a) -> Self {
        let keys = if format == Format::JsonLines { json_lines::keys_in(head) } else { Arc::default() };
        Chunks {
            format,
            supply: Supply::Text(RowCutter::new(Box::new(stream), format), keys),
            extent: Extent::Unknown,
            records: 0,
        }
    }

    pub(super) fn of_records(format: Format, records: impl Iterator<Item = Result<Record>> + 'a) -> Self {
        Chunks { format, supply: Supply::Records(Box::new(records.fuse())), extent: Extent::Unknown, records: 0 }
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
            Supply::Text(cutter, keys) => {
                return Ok(cutter.next_chunk(size)?.map(|chunk| Chunk { keys: keys.clone(), ..chunk }));
            }
            Supply::Records(records) => records,
        };
        let mut chunk = Chunk::of_text(self.format, Vec::new(), Vec::new(), 0);
        while chunk.bytes.len() < size
            && chunk.records.len() < MOST_CHUNK_ROWS
            && let Some(record) = records.next().transpose()?
        {
            let start = chunk.bytes.len();
            record.append_to(&mut chunk.bytes);
            if let (Some(Ok(Document { id, .. })), Format::Parquet) = (record.row(), self.format) {
                let (fits, limit) = (chunk.bytes.len() - start <= MOST_ROW_BYTES, MOST_ROW_BYTES >> 20);
                ensure!(fits, "the row {id:.40?} is longer than the limit of {limit} MiB; split it or remove it");
            }
            chunk.records.push(record);
            self.records += 1;
        }
        Ok((!chunk.records.is_empty()).then_some(chunk))
    }
}
