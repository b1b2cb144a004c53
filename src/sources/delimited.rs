//! CSV and TSV: a header, perhaps under a title, and a document in each row.

use std::io::{Read, Take};

use anyhow::{Result, anyhow, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder};

use super::chunks::{MOST_ROW_BYTES, Record};
use super::columns::{Choice, Columns};
use super::document::{Row, utf8};
use super::quotes::QuoteWatch;

const SEPARATORS: [u8; 4] = *b"\t;|,";
const MOST_TITLE_ROWS: usize = 10;

pub struct Header {
    separator: u8,
    has_quoting: bool,
    /// The rows up to and with the header.
    rows: usize,
    width: usize,
    choice: Choice,
}

fn parser<R: Read>(bytes: R, separator: u8, has_quoting: bool) -> Reader<R> {
    ReaderBuilder::new().delimiter(separator).quoting(has_quoting).has_headers(false).flexible(true).from_reader(bytes)
}

fn cells(row: &ByteRecord) -> Vec<String> {
    row.iter().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect()
}

fn filled(row: &ByteRecord) -> usize {
    row.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
}

fn has_only_names(row: &ByteRecord) -> bool {
    filled(row) > 1 && row.iter().flatten().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
}

/// Whether `head` is a table and not prose: it opens with bare names, or has a header and then a row as wide.
pub fn is_table(head: &[u8], columns: &Columns) -> bool {
    let row = |separator, index| parser(head, separator, true).into_byte_records().nth(index)?.ok();
    let is_followed = |header: Header| {
        let is_as_wide = row(header.separator, header.rows).is_some_and(|next| next.len() == header.width);
        is_as_wide && (header.width > 1 || header.rows == 1)
    };
    SEPARATORS.into_iter().filter_map(|separator| row(separator, 0)).any(|first| has_only_names(&first))
        || Header::find(head, columns, true).is_ok_and(is_followed)
}

impl Header {
    /// The first row of `head` that names the text column. Rows above it are a title, if they are narrower and are not
    /// names themselves.
    pub fn find(head: &[u8], columns: &Columns, has_quoting: bool) -> Result<Header> {
        let separators = if has_quoting { &SEPARATORS[..] } else { b"\t" };
        let rows_by = |&separator: &u8| (separator, parser(head, separator, has_quoting).into_byte_records(), 0);
        let mut readings: Vec<_> = separators.iter().map(rows_by).collect();
        let (mut widest_fault, mut lone) = ((0, "it has no rows".to_owned()), None);
        for rows in 1..=MOST_TITLE_ROWS {
            let (mut found, mut has_names) = (Vec::new(), false);
            for (separator, records, widest) in &mut readings {
                let Some(row) = records.next().and_then(Result::ok).filter(|row| filled(row) > *widest || *widest == 1)
                else {
                    continue;
                };
                match columns.choose(&cells(&row)) {
                    Ok(choice) => {
                        found.push(Header { separator: *separator, has_quoting, rows, width: row.len(), choice })
                    }
                    // Prose has commas too, so only the first row of several cells is likely to be the header.
                    Err(fault) if filled(&row) > widest_fault.0 && *widest <= 1 => widest_fault = (filled(&row), fault),
                    Err(_) => {}
                }
                (*widest, has_names) = (filled(&row).max(*widest), has_names || has_only_names(&row));
            }
            // A lone column is cut at tabs, which prose does not have.
            match found.into_iter().rev().max_by_key(|header| header.width) {
                Some(header) if header.width > 1 && (lone.is_none() || has_names) => return Ok(header),
                _ if lone.is_some() => break,
                // It may be a title over a wider header.
                Some(header) => lone = Some(header),
                None if has_names => break,
                None => {}
            }
        }
        lone.ok_or_else(|| anyhow!(widest_fault.1))
    }

    /// `stream` starts where the `head` did.
    pub fn records<'a>(self, stream: impl Read + 'a) -> impl Iterator<Item = Result<Record>> + 'a {
        let watched = QuoteWatch::new(stream, self.has_quoting.then_some(self.separator));
        let mut parser = parser(watched.take(0), self.separator, self.has_quoting);
        let (mut row, mut rows, mut documents) = (ByteRecord::new(), 0, 0);
        std::iter::from_fn(move || {
            loop {
                match next_row(&mut parser, &mut row) {
                    Ok(true) => rows += 1,
                    Ok(false) => return None,
                    Err(error) => return Some(Err(error)),
                }
                if rows <= self.rows {
                    continue;
                }
                if self.width > 1 && filled(&row) == 0 {
                    return Some(Ok(Record::Empty));
                }
                documents += 1;
                return Some(Ok(Record::new(line_of(&parser, &row), self.document(&row, documents))));
            }
        })
    }

    fn document(&self, row: &ByteRecord, number: u64) -> Row<'static> {
        if row.len() < self.width || row.iter().skip(self.width).any(|cell| !cell.is_empty()) {
            let (cells, width) = (row.len(), self.width);
            return Err(format!(
                "the row has {cells} cells and the header {width}; quote each text, with no space before the quote"
            ));
        }
        let id = self.choice.id.map(|place| utf8(row[place].trim_ascii()).map(str::to_owned)).transpose()?;
        let text = |place: usize| utf8(&row[place]).map_err(|_| "is not UTF-8; save the file as UTF-8".to_owned());
        self.choice.document(id, number, |place| Ok(Some(text(place)?.to_owned())))
    }
}

/// Where the row that was just read starts. Its own position lies before any blank lines.
fn line_of<R: Read>(parser: &Reader<R>, row: &ByteRecord) -> u64 {
    let inside = memchr::memchr_iter(b'\n', row.as_slice()).count() as u64;
    let own = row.position().map_or(1, csv::Position::line);
    own.max(parser.position().line().saturating_sub(inside + 1))
}

/// False at the end of the input.
fn next_row<R: Read>(parser: &mut Reader<Take<R>>, row: &mut ByteRecord) -> Result<bool> {
    parser.get_mut().set_limit(MOST_ROW_BYTES as u64);
    let has_row = parser.read_byte_record(row)?;
    let (line, limit) = (line_of(parser, row), MOST_ROW_BYTES >> 20);
    ensure!(
        parser.get_ref().limit() > 0,
        "line {line}: the row is longer than the limit of {limit} MiB; is a quote left open?"
    );
    Ok(has_row)
}
