//! The layout is the structure of the prose: its blocks, its inline code, its lines and its bold text.

use std::ops::Range;

use super::{Block, Cell};

/// All positions are bytes of the prose, in order.
#[derive(Default)]
pub struct Layout {
    pub runs: Vec<Run>,
    /// The place of each block.
    pub places: Vec<Place>,
    /// The start of each line that follows a single line end outside inline code.
    pub line_starts: Vec<usize>,
    pub bold: Vec<Range<usize>>,
}

/// Prose that is all inside or all outside inline code. No token crosses its edge.
pub struct Run {
    pub bytes: Range<usize>,
    pub in_code: bool,
    pub ends_block: bool,
}

/// What the markup says about a block.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub block: Block,
    pub cell: Option<Cell>,
    pub quoted: bool,
    /// The index of an article's section.
    pub section: Option<u32>,
}

impl Layout {
    /// Returns the runs of each paragraph, list item, table cell or the like. No sentence crosses a block's edge.
    pub fn blocks(&self) -> impl Iterator<Item = (&[Run], Place)> {
        self.runs.split_inclusive(|run| run.ends_block).zip(self.places.iter().copied())
    }

    /// Returns the bold text that `byte` lies in.
    pub fn bold_at(&self, byte: usize) -> Option<&Range<usize>> {
        self.bold.get(self.bold.partition_point(|bold| bold.end <= byte)).filter(|bold| bold.start <= byte)
    }

    pub fn clear(&mut self) {
        self.runs.clear();
        self.places.clear();
        self.line_starts.clear();
        self.bold.clear();
    }
}
