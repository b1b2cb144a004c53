//! Finds the names that a tagger missed in the places where a sure name can hardly be anything else.

use std::ops::Range;

use super::lexicon::{LONGEST_NAME, Lexicon};
use super::parts::{Part, Reader};
use super::table::{Trust, is_ordinary};
use super::types::Role;
use super::versioned::{Versioned, is_version};
use crate::text::{Analysis, Token};

const MOST_TOKENS: usize = 3;

/// Returns the name in a token such as `numpy==1.26.4` or `python3.8`.
pub fn pinned<'a>(lexicon: Lexicon<'a>, token: &'a str) -> Option<Part<'a>> {
    if token.len() > LONGEST_NAME || !token.contains(|letter: char| letter.is_ascii_digit()) {
        return None;
    }
    let reader = Reader { lexicon, role: Role::Other, in_code: false, opens_sentence: false };
    let is_clear = |reading: &Versioned| reading.dots() > 0 || reading.is_pin();
    Versioned::readings(token).filter(is_clear).find_map(|reading| reader.before_version(reading))
}

/// The tokens of one sentence.
pub struct Line<'a> {
    pub analysis: &'a Analysis,
    pub lexicon: Lexicon<'a>,
    pub tokens: &'a [Token],
}

impl<'a> Line<'a> {
    /// Returns the names in a `gap`, which is a range of tokens that no mention covers.
    pub fn names(&self, gap: Range<usize>) -> Vec<Part<'a>> {
        let (mut parts, mut start) = (Vec::new(), gap.start);
        while start < gap.end {
            let mut ends = (start + 1..=gap.end.min(start + MOST_TOKENS)).rev();
            let found = ends.find_map(|end| Some((end, self.sure_name(start..end)?)));
            let found = found.or_else(|| Some((start + 1, pinned(self.lexicon, self.word(start))?)));
            start = found.map_or(start + 1, |(end, _)| end);
            parts.extend(found.map(|(_, part)| part));
        }
        parts
    }

    /// There is an empty word beyond each end of the sentence.
    fn word(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| self.analysis.token_text(token))
    }

    fn sure_name(&self, run: Range<usize>) -> Option<Part<'a>> {
        let is_set_apart = self.is_set_apart(&run);
        if !is_set_apart && !self.is_beside_version(&run) {
            return None;
        }
        let (first, last) = (&self.tokens[run.start], &self.tokens[run.end - 1]);
        let text = &self.analysis.prose[first.bytes.start as usize..last.bytes.end as usize];
        let entry = self.lexicon.get(text).filter(|entry| entry.trust == Trust::Sure)?;
        // In `they react 2 times`, the number is no version.
        let is_word = || !self.word(run.end).contains('.') && text.starts_with(char::is_lowercase) && is_ordinary(text);
        let is_trimmed = !text.starts_with(['-', '_', '–']) && !text.ends_with(['-', '_', '–']);
        (is_trimmed && (is_set_apart || !is_word())).then_some(Part { text, entry })
    }

    /// Returns whether the run is a whole cell, heading, key or value, or a whole stretch of inline code.
    fn is_set_apart(&self, run: &Range<usize>) -> bool {
        let sides = [run.start.wrapping_sub(1), run.end];
        let is_code = |index: usize| self.tokens.get(index).is_some_and(|token| token.in_code);
        sides.iter().all(|&side| matches!(self.word(side), "" | ":"))
            || run.clone().all(is_code) && !sides.into_iter().any(is_code)
    }

    fn is_beside_version(&self, run: &Range<usize>) -> bool {
        let before = |count: usize| self.word(run.start.wrapping_sub(count));
        let next = self.word(run.end + usize::from(matches!(self.word(run.end), ":" | "(")));
        is_version(next) || next.eq_ignore_ascii_case("version") || before(1) == "of" && is_version(before(2))
    }
}
