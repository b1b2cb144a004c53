//! Cuts a stream of XML, JSON Lines or text between its rows, without parsing them.

use std::io::BufRead;

use anyhow::{Result, bail};
use memchr::{memchr, memmem};

use super::chunks::{Chunk, MOST_CHUNK_ROWS, Record, count_lines};
use super::fault::{MOST_ROW_BYTES, RowError};
use super::{Format, dump, json_lines};

/// Room for the row that fills a chunk, and for what is read past it.
const SPARE_BYTES: usize = 256 << 10;
const KEPT_TAIL_BYTES: usize = 64;

/// Where it cuts depends on the bytes alone, not on how they arrive.
pub struct RowCutter<R> {
    stream: R,
    format: Format,
    /// Read, and in no chunk yet.
    pending: Vec<u8>,
    line: u64,
    has_root: Option<bool>,
    /// Whether `pending` starts with a row that was given as too long.
    has_long_row: bool,
    is_finished: bool,
}

impl<R: BufRead> RowCutter<R> {
    pub fn new(stream: R, format: Format) -> Self {
        RowCutter {
            stream,
            format,
            pending: Vec::new(),
            line: 1,
            has_root: None,
            has_long_row: false,
            is_finished: false,
        }
    }

    /// Where the row that starts `bytes` ends, if the next one starts within them.
    fn row_length(&self, bytes: &[u8]) -> Option<usize> {
        match self.format {
            Format::JsonLines => Some(memchr(b'\n', bytes)? + 1),
            format if format.is_xml() => dump::next_row(bytes, usize::from(bytes.starts_with(b"<row"))),
            _ => None,
        }
    }

    fn root(&self) -> &'static str {
        if self.format == Format::Comments { "comments" } else { "posts" }
    }

    /// The next rows, and no more than it takes to have `size` bytes. Fails where the stream is cut off or corrupt.
    pub fn next_chunk(&mut self, size: usize) -> Result<Option<Chunk>> {
        if std::mem::take(&mut self.has_long_row) {
            self.pass_long_row()?;
        }
        self.pending.reserve(size + SPARE_BYTES);
        let (mut row_ends, mut start) = (Vec::new(), 0);
        while start < size && row_ends.len() < MOST_CHUNK_ROWS && !self.is_finished {
            let length = self.row_length(&self.pending[start..]);
            if length.unwrap_or(self.pending.len() - start) > MOST_ROW_BYTES {
                if start > 0 {
                    break;
                }
                self.has_long_row = true;
                return Ok(Some(Chunk::of_record(self.format, Record::new(self.line, Err(RowError::too_long())))));
            }
            if length.is_none() && self.read_more()? {
                continue;
            }
            let end = length.map_or(self.pending.len(), |length| start + length);
            let root = self.root();
            self.has_root.get_or_insert_with(|| dump::opens_root(&self.pending[start..end], root));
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
        Ok((!bytes.is_empty()).then_some(Chunk::of_text(self.format, bytes, row_ends, first_line)))
    }

    fn pass_long_row(&mut self) -> Result<()> {
        loop {
            let length = self.row_length(&self.pending);
            // What is kept may be the start of the next row, or the end of the root.
            let passed = length.unwrap_or(self.pending.len().saturating_sub(KEPT_TAIL_BYTES));
            self.line = self.line_at(passed);
            self.pending.drain(..passed);
            if length.is_some() {
                return Ok(());
            }
            if !self.read_more()? {
                self.format.is_xml().then(|| self.check_end(0)).transpose()?;
                (self.pending, self.is_finished) = (Vec::new(), true);
                return Ok(());
            }
        }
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
        // A download with a hole in it is zeros there, and has lost an unknown number of rows. A lone zero is text.
        let from = known.saturating_sub(1);
        if let Some(at) = memmem::find(&self.pending[from..], &[0, 0]).filter(|_| !self.format.is_one_document()) {
            let line = self.line_at(from + at);
            bail!("line {line}: a run of zero bytes shows that the input is corrupt; get it again");
        }
        Ok(self.pending.len() > known)
    }

    fn check_end(&self, last_row: usize) -> Result<()> {
        let tail = &self.pending[last_row..];
        let (is_xml, root) = (self.format.is_xml(), self.root());
        let lack = match self.format {
            _ if is_xml && self.has_root == Some(true) && !dump::closes_root(tail, root) => {
                &format!("before </{root}>")
            }
            _ if is_xml && self.has_root == Some(false) && dump::is_cut(tail) => "inside a row",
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
    use crate::sources::Columns;

    /// Each row's id, or the line of its fault.
    fn rows(bytes: &[u8], format: Format, size: usize) -> Result<Vec<String>> {
        let (mut chunker, mut found, columns) = (RowCutter::new(bytes, format), Vec::new(), Columns::default());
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
