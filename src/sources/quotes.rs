//! Refuses the quoting that the CSV parser would guess at, and so merge rows or change a text.

use std::io::{self, Read};

#[derive(Clone, Copy, PartialEq)]
enum Place {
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
    opened_at: u64,
}

impl<R> QuoteWatch<R> {
    pub fn new(bytes: R, separator: Option<u8>) -> Self {
        QuoteWatch { bytes, separator, place: Place::CellStart, line: 1, opened_at: 1 }
    }

    fn refusal(&self, fault: &str, remedy: &str) -> io::Error {
        let other = if self.separator == Some(b'\t') { ". If it has no quoting, give --format plain-tsv" } else { "" };
        io::Error::other(format!("line {}: {fault}; {remedy}{other}", self.opened_at))
    }
}

impl<R: Read> Read for QuoteWatch<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let corrupt = |line, cause: &str| io::Error::other(format!("line {line}: {cause}; get it again, as UTF-8"));
        let read = self.bytes.read(buffer);
        let length =
            read.map_err(|cause| corrupt(self.line, &format!("the input cannot be read further ({cause})")))?;
        if length == 0 && !buffer.is_empty() && self.place == Place::Quoted {
            return Err(self.refusal("the input is cut off inside quotes", "close them, or get the whole of it"));
        }
        for &byte in &buffer[..length] {
            self.line += u64::from(byte == b'\n');
            self.place = match (self.place, byte) {
                (_, 0) => return Err(corrupt(self.line, "a zero byte shows that the input is corrupt or not UTF-8")),
                (Place::Quoted, b'"') => Place::AfterQuote,
                (Place::Quoted, _) | (Place::AfterQuote, b'"') => Place::Quoted,
                _ if Some(byte) == self.separator || byte == b'\n' || byte == b'\r' => Place::CellStart,
                (Place::CellStart, b'"') if self.separator.is_some() => {
                    self.opened_at = self.line;
                    Place::Quoted
                }
                (Place::AfterQuote, _) => {
                    return Err(
                        self.refusal("a quoted cell goes on after its closing quote", "double the quotes inside it")
                    );
                }
                _ => Place::Bare,
            };
        }
        Ok(length)
    }
}
