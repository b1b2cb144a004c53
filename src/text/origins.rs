//! Remembers where in the source each part of a decoded text came from.

use std::ops::Range;

/// The origins of a text, in order. Spaces that stand for markup or for line ends have none.
#[derive(Clone, Debug, Default)]
pub struct Origins(Vec<Origin>);

/// The source's code points for the text from `text_start` on: copied ASCII, or else a single character.
#[derive(Clone, Debug)]
struct Origin {
    text_start: u32,
    source: Range<u32>,
    is_copied_ascii: bool,
}

impl Origin {
    /// Returns the place of the character that starts at `byte`.
    #[inline]
    fn start_of(&self, byte: u32) -> u32 {
        if byte == self.text_start { self.source.start } else { self.end_of(byte) }
    }

    /// Returns the place after the character that ends at `byte`.
    #[inline]
    fn end_of(&self, byte: u32) -> u32 {
        match self.is_copied_ascii {
            true => self.source.end.min(self.source.start + (byte - self.text_start)),
            false => self.source.end,
        }
    }
}

impl Origins {
    #[inline]
    pub fn push(&mut self, text_start: usize, source: Range<u32>, is_copied_ascii: bool) {
        self.0.push(Origin { text_start: text_start as u32, source, is_copied_ascii });
    }

    /// Forgets the text from byte `length` on.
    pub fn truncate(&mut self, length: usize) {
        self.0.truncate(self.0.partition_point(|origin| (origin.text_start as usize) < length));
    }

    /// Returns the source's code points for some bytes of the text, if their origin is known.
    pub fn find(&self, bytes: Range<usize>) -> Option<Range<u32>> {
        let at = |byte: u32| self.0[..self.0.partition_point(|origin| origin.text_start <= byte)].last();
        let (start, end) = (bytes.start as u32, bytes.end as u32);
        let first = at(start)?.start_of(start);
        Some(first..if start < end { at(end - 1)?.end_of(end) } else { first })
    }

    pub fn cursor(&self) -> OriginCursor<'_> {
        OriginCursor(&self.0)
    }
}

/// Finds the places of tokens that come in order. It holds the origins from the one of the last token's end.
pub struct OriginCursor<'a>(&'a [Origin]);

impl<'a> OriginCursor<'a> {
    #[inline]
    pub fn find(&mut self, bytes: &Range<u32>) -> (u32, u32) {
        (self.advance_to(bytes.start).start_of(bytes.start), self.advance_to(bytes.end - 1).end_of(bytes.end))
    }

    #[inline]
    fn advance_to(&mut self, byte: u32) -> &'a Origin {
        while self.0.get(1).is_some_and(|next| next.text_start <= byte) {
            self.0 = &self.0[1..];
        }
        &self.0[0]
    }
}
