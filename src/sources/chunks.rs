//! Cuts a stream into runs of whole rows, which any thread can then read.

use std::io::BufRead;

use anyhow::{Result, bail, ensure};
use memchr::{memchr, memchr_iter};

use super::document::{Document, utf8};
use super::json_lines::Columns;
use super::{dump, json_lines};

/// Far above any post, whose source has at most 65,000 characters.
const MOST_ROW_BYTES: usize = 8 << 20;
/// A row costs some hundred bytes while it is worked on, however short it is.
const MOST_CHUNK_ROWS: usize = 1 << 14;
/// Room for the row that fills a chunk, and for what is read past it.
const SPARE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Dump,
    JsonLines,
    /// The whole stream is one document.
    Text,
}

impl Format {
    /// The format that the stream's first character shows.
    pub(super) fn of_stream(stream: &mut impl BufRead) -> Result<Self> {
        match stream.fill_buf()?.trim_ascii_start().first() {
            Some(b'<') => Ok(Format::Dump),
            Some(b'{') | None => Ok(Format::JsonLines),
            Some(_) => bail!(
                "this is neither XML nor JSON Lines; give Posts.xml, a .7z file, or JSON Lines, and unpack anything else into a pipe"
            ),
        }
    }

    /// Text, unless it opens as only JSON Lines or a dump does.
    pub(super) fn of_text_file(stream: &mut impl BufRead) -> Result<Self> {
        let start = stream.fill_buf()?.trim_ascii_start();
        match ["{\"", "<?xml", "<posts", "<row "].iter().any(|opening| start.starts_with(opening.as_bytes())) {
            true => Format::of_stream(stream),
            false => Ok(Format::Text),
        }
    }

    /// Where the row that starts `bytes` ends, if the next one starts within them.
    fn row_length(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Format::Dump => dump::next_row(bytes, usize::from(bytes.starts_with(b"<row"))),
            Format::JsonLines => Some(memchr(b'\n', bytes)? + 1),
            Format::Text => None,
        }
    }
}

pub struct Chunk {
    format: Format,
    bytes: Vec<u8>,
    row_ends: Vec<usize>,
    first_line: u64,
}

pub struct BadRow {
    pub line: u64,
    pub fault: String,
}

impl Chunk {
    pub fn format(&self) -> Format {
        self.format
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Each row's document, or its fault.
    pub fn rows<'a>(&'a self, columns: &'a Columns) -> impl Iterator<Item = Result<Document<'a>, BadRow>> {
        let (mut start, mut line) = (0, self.first_line);
        self.row_ends.iter().flat_map(move |&end| {
            let (bytes, first_line) = (&self.bytes[start..end], line);
            (start, line) = (end, line + count_lines(bytes));
            let mut rows = Vec::with_capacity(1);
            match self.format {
                Format::Dump => dump::read(bytes, |offset, row| rows.push((offset, row))),
                Format::JsonLines => rows.extend(json_lines::read(bytes, first_line, columns).map(|row| (0, row))),
                Format::Text => rows.push((0, utf8(bytes).map(|text| Document::of_text(text, columns)))),
            }
            rows.into_iter().map(move |(offset, row)| {
                row.map_err(|fault| BadRow { line: first_line + count_lines(&bytes[..offset]), fault })
            })
        })
    }
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}

/// Where it cuts depends on the bytes alone, not on how they arrive.
pub struct Chunker<R> {
    stream: R,
    format: Format,
    /// Read, and in no chunk yet.
    pending: Vec<u8>,
    line: u64,
    has_root: Option<bool>,
    is_finished: bool,
}

impl<R: BufRead> Chunker<R> {
    pub(super) fn new(stream: R, format: Format) -> Self {
        Chunker { stream, format, pending: Vec::new(), line: 1, has_root: None, is_finished: false }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// The next rows, and no more than it takes to have `size` bytes. Fails where the stream is cut off or corrupt.
    pub fn next_chunk(&mut self, size: usize) -> Result<Option<Chunk>> {
        self.pending.reserve(size + SPARE_BYTES);
        let (mut row_ends, mut start) = (Vec::new(), 0);
        while start < size && row_ends.len() < MOST_CHUNK_ROWS && !self.is_finished {
            let length = self.format.row_length(&self.pending[start..]);
            ensure!(
                length.unwrap_or(self.pending.len() - start) <= MOST_ROW_BYTES,
                "line {}: the row is longer than the limit of {} MiB; split it or remove it",
                self.line_at(start),
                MOST_ROW_BYTES >> 20
            );
            if length.is_none() && self.read_more()? {
                continue;
            }
            let end = length.map_or(self.pending.len(), |length| start + length);
            self.has_root.get_or_insert_with(|| dump::opens_root(&self.pending[start..end]));
            if length.is_none() {
                self.check_end(start)?;
                self.is_finished = true;
            }
            row_ends.push(end);
            start = end;
        }
        let rest = self.pending.split_off(start);
        let bytes = std::mem::replace(&mut self.pending, rest);
        let first_line = self.line;
        self.line += count_lines(&bytes);
        Ok((!bytes.is_empty()).then_some(Chunk { format: self.format, bytes, row_ends, first_line }))
    }

    fn line_at(&self, offset: usize) -> u64 {
        self.line + count_lines(&self.pending[..offset])
    }

    fn read_more(&mut self) -> Result<bool> {
        let known = self.pending.len();
        match self.stream.fill_buf() {
            Ok(bytes) => self.pending.extend_from_slice(bytes),
            Err(cause) => {
                let line = self.line_at(known);
                bail!("line {line}: the input cannot be read further ({cause}); if it is corrupt, get it again");
            }
        }
        self.stream.consume(self.pending.len() - known);
        // A download with a hole in it is zeros there, and has lost an unknown number of rows.
        if let Some(at) = memchr(0, &self.pending[known..]) {
            let line = self.line_at(known + at);
            bail!("line {line}: a zero byte shows that the input is corrupt or not UTF-8; get it again, as UTF-8");
        }
        Ok(self.pending.len() > known)
    }

    fn check_end(&self, last_row: usize) -> Result<()> {
        let tail = &self.pending[last_row..];
        let lack = match self.format {
            Format::Dump if self.has_root == Some(true) && !dump::closes_root(tail) => "before </posts>",
            Format::Dump if self.has_root == Some(false) && dump::is_cut(tail) => "inside a row",
            Format::JsonLines if json_lines::is_cut(tail) => "inside a row",
            _ => return Ok(()),
        };
        let line = self.line_at(last_row + tail.trim_ascii_end().len());
        bail!("line {line}: the input is cut off {lack}; get the whole of it")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Each row's id, or the line of its fault.
    fn rows(bytes: &[u8], format: Format, size: usize) -> Result<Vec<String>> {
        let (mut chunker, mut found, columns) = (Chunker::new(bytes, format), Vec::new(), Columns::default());
        while let Some(chunk) = chunker.next_chunk(size)? {
            for row in chunk.rows(&columns) {
                found.push(row.map_or_else(|bad| format!("line {}", bad.line), |document| document.id.into_owned()));
            }
        }
        Ok(found)
    }

    const DUMP: &str = "<?xml version='1.0'?>\n<posts><row Id='1' PostTypeId='1' Body='a > b'/><row\n\
        Id=\"2\"\n PostTypeId=\"2\"></row>\n<!-- <row Id='0' PostTypeId='1'/> -->\n\
        <row Id='x' PostTypeId='1'/>\n<row Id='3' PostTypeId='1' Body='lost\n<row Id='4' PostTypeId='1'/>\n\
        ow Id='5' PostTypeId='1'/>\n<row Id='6' PostTypeId='1'/>\n<rov Id='7'/></posts>";

    #[test]
    fn rows_may_span_or_share_lines_and_bad_ones_spoil_no_others() {
        for size in [1, 50, 1000] {
            let found = rows(DUMP.as_bytes(), Format::Dump, size).unwrap();
            assert_eq!(found, ["1", "2", "line 6", "line 7", "4", "line 9", "6", "line 11"]);
        }
    }

    #[test]
    fn every_cut_of_a_dump_is_refused() {
        for length in DUMP.find("<posts").unwrap() + 1..DUMP.len() {
            let error = rows(&DUMP.as_bytes()[..length], Format::Dump, 64).unwrap_err();
            assert!(error.to_string().contains("cut off"), "{length}: {error}");
        }
    }

    #[test]
    fn every_cut_inside_a_last_line_is_refused() {
        for (format, row) in
            [(Format::JsonLines, r#"{"id":1,"text":"é\u00e9"}"#), (Format::Dump, "<row Id='1' PostTypeId='1'/>")]
        {
            let whole = format!("{row}\n{row}");
            assert_eq!(rows(whole.as_bytes(), format, 1).unwrap(), ["1", "1"]);
            for length in row.len() + 2..whole.len() {
                assert!(rows(&whole.as_bytes()[..length], format, 1).is_err(), "{format:?} {length}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_gives_the_same_rows_at_any_chunk_size(
            text in "(<row |<row Id='1' PostTypeId='1'|/>|>|<|'|\n|<!--|-->|</posts>|&|é|\u{feff}|\\{\"text\":\"|\"\\}){0,30}",
            size in 1..60usize,
        ) {
            for format in [Format::Dump, Format::JsonLines] {
                prop_assert_eq!(rows(text.as_bytes(), format, size).ok(), rows(text.as_bytes(), format, 1000).ok());
            }
        }
    }
}
