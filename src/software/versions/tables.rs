//! Finds the version that a table gives for a name, in the name's row or under it.

use std::ops::Range;

use foldhash::HashMap;

use super::number::Form;
use super::pieces::{Piece, Pieces};
use super::{Found, Place};
use crate::text::{Analysis, Cell};

/// A version is at most this many columns to the right of its name.
const REACH: u32 = 4;
/// Only this many pieces of a cell are read.
const CELL_PIECES: usize = 12;

/// The first sentence of each cell of a field's tables.
pub struct Tables<'a> {
    prose: &'a str,
    cells: HashMap<[u32; 3], Range<usize>>,
}

impl<'a> Tables<'a> {
    pub fn new(analysis: &'a Analysis) -> Self {
        let cells = analysis.sentences.iter().rev().filter_map(|sentence| {
            sentence.cell.map(|Cell { table, row, column }| ([table, row, column], analysis.sentence_bytes(sentence)))
        });
        Tables { prose: &analysis.prose, cells: cells.collect() }
    }

    pub fn version(&self, place: &Place<'a, '_>, cell: Cell) -> Option<Found<'a>> {
        if place.names_before() > 0 || self.has(Cell { row: 0, ..cell }, "author publisher description notes") {
            return None;
        }
        self.under_version_header(cell).or_else(|| self.beside(cell)).or_else(|| self.below(cell))
    }

    /// Reads `| eslint | dba | 2.4.2 |` under `| Extension | Author | Version |`.
    pub fn under_version_header(&self, cell: Cell) -> Option<Found<'a>> {
        if cell.row == 0 || self.has(Cell { row: 0, ..cell }, "os platform") {
            return None;
        }
        let column = (cell.column + 1..=cell.column + REACH)
            .find(|&column| self.pieces(Cell { row: 0, column, ..cell }).any(|piece| piece.is_keyword()))?;
        // A header such as `Python version` is about its own software.
        let is_plain = self.pieces(Cell { row: 0, column, ..cell }).all(|piece| {
            piece.is_keyword() || piece.is_mark() || piece.is("installed current used package number s new old latest")
        });
        Found::of(&self.value(Cell { column, ..cell }).filter(|_| is_plain)?)
    }

    /// Reads `| Python | 3.8.1 |`. A decimal needs a sign that it is no measurement.
    fn beside(&self, cell: Cell) -> Option<Found<'a>> {
        let next = Cell { column: cell.column + 1, ..cell };
        let value = self.value(next)?;
        let is_list = self.pieces(Cell { row: 0, ..next }).all(|piece| piece.is("value info details"));
        let least = if is_list { Form::Decimal } else { Form::Version };
        Found::of(&value).filter(|_| self.has(cell, "version") || value.number().is_some_and(|own| own.form >= least))
    }

    /// Reads the first row under `| Python | Django |`, or the row that is labelled `Version`.
    fn below(&self, cell: Cell) -> Option<Found<'a>> {
        if cell.row > 0 {
            return None;
        }
        let labelled = (1..=REACH).find(|&row| self.has(Cell { row, column: 0, ..cell }, "version"));
        let value = self.value(Cell { row: labelled.unwrap_or(1), ..cell })?;
        // A table of measurements starts each row with what was measured.
        let has_only_numbers = self
            .value(Cell { row: 1, column: 0, ..cell })
            .is_some_and(|first| first.number().is_some_and(|number| number.form > Form::Integer) || cell.column == 0);
        let is_sure = labelled.is_some() || self.has(cell, "version") || value.number()?.form == Form::Version;
        Found::of(&value).filter(|_| is_sure || has_only_numbers)
    }

    pub fn pieces(&self, Cell { table, row, column }: Cell) -> impl Iterator<Item = Piece<'a>> + use<'a> {
        Pieces::new(self.prose, self.cells.get(&[table, row, column]).cloned().unwrap_or(0..0)).take(CELL_PIECES)
    }

    pub fn has(&self, cell: Cell, words: &str) -> bool {
        self.pieces(cell).any(|piece| piece.is(words))
    }

    /// Returns the number that a cell starts with.
    fn value(&self, cell: Cell) -> Option<Piece<'a>> {
        self.pieces(cell).find(|piece| !piece.is_mark()).filter(|piece| piece.number().is_some())
    }
}
