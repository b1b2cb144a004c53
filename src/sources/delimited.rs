//! CSV and TSV: a header, perhaps under a title, and a document in each row.

use std::io::{BufRead, Read, Take};

use anyhow::{Result, anyhow, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder};

use super::chunks::{Record, count_lines};
use super::columns::{Choice, Columns};
use super::document::Row;
use super::fault::{MOST_ROW_BYTES, NOT_UTF8, RowError, refuse_hole};
use super::quotes::QuoteWatch;

const SEPARATORS: [u8; 4] = *b"\t;|,";
const MOST_TITLE_ROWS: usize = 10;

pub struct Header {
    separator: u8,
    has_quoting: bool,
    /// The rows up to and with the header.
    rows: usize,
    names: Vec<String>,
    pub choice: Choice,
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
        let is_as_wide = row(header.separator, header.rows).is_some_and(|next| next.len() == header.names.len());
        is_as_wide && (header.names.len() > 1 || header.rows == 1)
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
                        found.push(Header { separator: *separator, has_quoting, rows, names: cells(&row), choice })
                    }
                    // Prose has commas too, so only the first row of several cells is likely to be the header.
                    Err(fault) if filled(&row) > widest_fault.0 && *widest <= 1 => {
                        widest_fault = (filled(&row), fault.to_string())
                    }
                    Err(_) => {}
                }
                (*widest, has_names) = (filled(&row).max(*widest), has_names || has_only_names(&row));
            }
            // A lone column is cut at tabs, which prose does not have.
            match found.into_iter().rev().max_by_key(|header| header.names.len()) {
                Some(header) if header.names.len() > 1 && (lone.is_none() || has_names) => return Ok(header),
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
    pub fn records<'a>(
        self,
        stream: impl BufRead + 'a,
        columns: &'a Columns,
    ) -> impl Iterator<Item = Result<Record>> + 'a {
        let watched = QuoteWatch::new(stream, self.has_quoting.then_some(self.separator));
        let parser = Some(parser(watched.take(0), self.separator, self.has_quoting));
        let mut rows = Rows { header: self, columns, parser, row: ByteRecord::new(), rows: 0, documents: 0 };
        std::iter::from_fn(move || rows.next_record().transpose())
    }

    /// Files that were joined repeat the header, each with its BOM, its own order, and perhaps other columns.
    fn is_repeated_in(&self, row: &ByteRecord, columns: &Columns) -> bool {
        let is_among = |name: &String| {
            let is_same = |cell: &[u8]| bare_name(cell).eq_ignore_ascii_case(bare_name(name.as_bytes()));
            row.iter().any(is_same)
        };
        row.len() == self.names.len() && self.names.iter().all(is_among)
            || self.choice.id_name.as_ref().is_some_and(is_among) && columns.choose(&bare_names(row)).is_ok()
    }

    /// In TSV that was written with no quoting, two stray quotes make one cell of the rows between them.
    fn has_swallowed_rows(&self, row: &ByteRecord) -> bool {
        let width = self.names.len();
        if self.separator != b'\t' || width == 1 || count_lines(row.as_slice()) == 0 {
            return false;
        }
        let is_row = |line: &str| !line.starts_with('\t') && line.split('\t').count() == width;
        cells(row).join("\t").split('\n').all(is_row)
    }

    fn document(&self, row: &ByteRecord, number: u64) -> Row<'static> {
        refuse_hole(row.as_slice())?;
        if self.has_swallowed_rows(row) {
            let fault = "a quoted cell holds whole rows; if the table has no quoting, give --format plain-tsv";
            return Err(with_extent(fault.to_owned(), row));
        }
        let (cells, width) = (row.len(), self.names.len());
        if cells < width || row.iter().skip(width).any(|cell| !cell.is_empty()) {
            let remedy = "quote each text, with no space before the quote";
            return Err(format!("the row has {cells} cells and the header {width}; {remedy}").into());
        }
        self.choice.document(number, |place, _| {
            let cell = if Some(place) == self.choice.id { row[place].trim_ascii() } else { &row[place] };
            Ok(Some(str::from_utf8(cell).map_err(|_| NOT_UTF8)?.to_owned()))
        })
    }
}

/// A BOM hides the quotes after it from the parser.
fn bare_name(cell: &[u8]) -> &[u8] {
    let cell = cell.strip_prefix("\u{feff}".as_bytes()).unwrap_or(cell).trim_ascii();
    cell.strip_prefix(b"\"").and_then(|cell| cell.strip_suffix(b"\"")).unwrap_or(cell)
}

fn bare_names(row: &ByteRecord) -> Vec<String> {
    row.iter().map(|cell| String::from_utf8_lossy(bare_name(cell)).into_owned()).collect()
}

struct Rows<'a, R> {
    header: Header,
    columns: &'a Columns,
    /// None only while it is replaced.
    parser: Option<Reader<Take<QuoteWatch<R>>>>,
    row: ByteRecord,
    rows: usize,
    documents: u64,
}

impl<R: BufRead> Rows<'_, R> {
    fn next_record(&mut self) -> Result<Option<Record>> {
        loop {
            self.pass_long_row()?;
            let (Some(parser), row) = (&mut self.parser, &mut self.row) else { return Ok(None) };
            parser.get_mut().set_limit(MOST_ROW_BYTES as u64);
            if !parser.read_byte_record(row)? {
                ensure!(parser.get_ref().limit() > 0, "more than 8 MiB of it are blank lines; remove them");
                return Ok(None);
            }
            let end = parser.position().byte();
            let line = parser.get_mut().get_mut().line_before(end);
            let fault = match is_inside_long_row(parser) {
                true => Some(RowError::too_long()),
                false => parser.get_mut().get_mut().fault_before(end).map(|fault| with_extent(fault, row)),
            };
            self.rows += 1;
            if self.rows <= self.header.rows {
                continue;
            }
            if fault.is_none() && self.header.names.len() > 1 && filled(row) == 0 {
                return Ok(Some(Record::Idle("dropped_empty_row")));
            }
            if self.header.is_repeated_in(row, self.columns) {
                let names = bare_names(row);
                self.header.choice = self.columns.choose(&names).map_err(|fault| anyhow!("line {line}: {fault}"))?;
                self.header.names = names;
                return Ok(Some(Record::Idle("dropped_repeated_header")));
            }
            self.documents += 1;
            let document = fault.map_or_else(|| self.header.document(row, self.documents), Err);
            return Ok(Some(Record::new(line, document)));
        }
    }

    /// The parser took the limit for the end of the input, so a new one goes on after the row.
    fn pass_long_row(&mut self) -> Result<()> {
        let Some(ended) = self.parser.take_if(|parser| is_inside_long_row(parser)) else { return Ok(()) };
        let mut watched = ended.into_inner();
        watched.get_mut().skip_row()?;
        self.parser = Some(parser(watched, self.header.separator, self.header.has_quoting));
        Ok(())
    }
}

fn is_inside_long_row<R: BufRead>(parser: &Reader<Take<QuoteWatch<R>>>) -> bool {
    parser.get_ref().limit() == 0 && parser.get_ref().get_ref().is_inside_row_at(parser.position().byte())
}

/// A stray quote may have swallowed the rows after it.
fn with_extent(fault: String, row: &ByteRecord) -> RowError {
    match count_lines(row.as_slice()) {
        0 => fault.into(),
        ends => format!("{fault}. It spans {} lines", ends + 1).into(),
    }
}
