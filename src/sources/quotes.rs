//! Finds the line of each row of a table, and the quoting that the CSV parser would guess at, and so merge rows or change a text.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    RowStart,
    CellStart,
    Bare,
    Quoted,
    AfterQuote,
}

/// Passes a table's bytes through. Its errors name their line.
pub struct QuoteWatch<R> {
    bytes: R,
    /// None if the table has no quoting.
    separator: Option<u8>,
    place: Place,
    line: u64,
    follows_return: bool,
    opened_at: u64,
    /// The bytes given out, since the start or the last skipped row.
    passed: u64,
    /// Where among those each row starts, and on which line.
    starts: VecDeque<(u64, u64)>,
    /// Where among those a quoted cell goes on after its closing quote.
    strays: VecDeque<u64>,
}

impl<R: BufRead> QuoteWatch<R> {
    pub fn new(bytes: R, separator: Option<u8>) -> Self {
        QuoteWatch {
            bytes,
            separator,
            place: Place::RowStart,
            line: 1,
            follows_return: false,
            starts: VecDeque::new(),
            opened_at: 1,
            passed: 0,
            strays: VecDeque::new(),
        }
    }

    /// The first line of the row that ends after `end` bytes. Ask for each row in turn.
    pub fn line_before(&mut self, end: u64) -> u64 {
        let count = self.starts.partition_point(|(at, _)| *at < end);
        self.starts.drain(..count).next_back().map_or(self.line, |(_, line)| line)
    }

    /// The fault of the row that ends after `end` bytes. Ask for each row in turn.
    pub fn fault_before(&mut self, end: u64) -> Option<String> {
        let count = self.strays.partition_point(|at| *at < end);
        self.strays.drain(..count);
        (count > 0).then(|| self.worded("a quoted cell goes on after its closing quote; double the quotes inside it"))
    }

    /// Whether the first `end` bytes are all that was given out, and stop inside a row.
    pub fn is_inside_row_at(&self, end: u64) -> bool {
        self.passed == end && self.place != Place::RowStart
    }

    /// Passes over what is left of the present row.
    pub fn skip_row(&mut self) -> io::Result<()> {
        while self.place != Place::RowStart && self.read(&mut [0])? > 0 {
            self.strays.clear();
        }
        (self.passed, self.strays) = (0, VecDeque::new());
        Ok(())
    }

    fn worded(&self, fault: &str) -> String {
        let other = if self.separator == Some(b'\t') { ". If it has no quoting, give --format plain-tsv" } else { "" };
        format!("{fault}{other}")
    }
}

impl<R: BufRead> Read for QuoteWatch<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let refusal = |line, fault: String| io::Error::other(format!("line {line}: {fault}"));
        let length = self.bytes.read(buffer).map_err(|cause| {
            refusal(self.line, format!("the input cannot be read further ({cause}); if it is corrupt, get it again"))
        })?;
        if length == 0 && !buffer.is_empty() && self.place == Place::Quoted {
            let fault = self.worded("the input is cut off inside quotes; close them, or get the whole of it");
            return Err(refusal(self.opened_at, fault));
        }
        for (at, &byte) in (self.passed..).zip(&buffer[..length]) {
            if byte == b'\r' || byte == b'\n' {
                self.line += u64::from(byte == b'\r' || !self.follows_return);
            } else if self.place == Place::RowStart {
                self.starts.push_back((at, self.line));
            }
            self.follows_return = byte == b'\r';
            self.place = match (self.place, byte) {
                (Place::Quoted, b'"') => Place::AfterQuote,
                (Place::Quoted, _) | (Place::AfterQuote, b'"') => Place::Quoted,
                (_, b'\n' | b'\r') => Place::RowStart,
                _ if Some(byte) == self.separator => Place::CellStart,
                (Place::RowStart | Place::CellStart, b'"') if self.separator.is_some() => {
                    self.opened_at = self.line;
                    Place::Quoted
                }
                (Place::AfterQuote, _) => {
                    self.strays.push_back(at);
                    Place::Bare
                }
                _ => Place::Bare,
            };
        }
        self.passed += length as u64;
        Ok(length)
    }
}
