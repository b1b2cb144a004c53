//! Finds where sentences end within a block.

use std::ops::Range;

use super::Token;

/// A dot after one of these never ends a sentence.
const LEADING_ABBREVIATIONS: [&str; 23] = [
    "e.g", "i.e", "p.s", "n.b", "a.k.a", "w.r.t", "u.s", "eg", "ie", "vs", "cf", "viz", "approx", "incl", "esp", "mr",
    "mrs", "dr", "prof", "fig", "figs", "eq", "pp",
];
/// A dot after one of these ends a sentence only before a capital.
const OTHER_ABBREVIATIONS: [&str; 14] =
    ["etc", "al", "inc", "ltd", "corp", "co", "resp", "ex", "no", "vol", "ver", "v", "p", "sec"];

/// Emits each sentence as a range of `tokens`, which are one block's.
pub fn split(prose: &str, tokens: &[Token], mut emit: impl FnMut(Range<usize>)) {
    let block = Block { prose, tokens };
    let (mut start, mut at) = (0, 0);
    while at < tokens.len() {
        let mark = at;
        at += 1;
        if !block.is_final_mark(mark) {
            continue;
        }
        while at < tokens.len() && block.is_attached(at) && (block.is_final_mark(at) || block.is_closer(at)) {
            at += 1;
        }
        if at < tokens.len() && block.ends_sentence(start, mark..at) {
            emit(start..at);
            start = at;
        }
    }
    if start < tokens.len() {
        emit(start..tokens.len());
    }
}

/// The tokens of one block, and the prose that they point into.
pub struct Block<'a> {
    pub prose: &'a str,
    pub tokens: &'a [Token],
}

impl Block<'_> {
    pub fn text(&self, index: usize) -> &str {
        self.tokens[index].text(self.prose)
    }

    /// Returns whether no space comes before the token.
    pub fn is_attached(&self, index: usize) -> bool {
        index > 0 && self.tokens[index - 1].bytes.end == self.tokens[index].bytes.start
    }

    #[inline]
    pub fn is_final_mark(&self, index: usize) -> bool {
        let token = &self.tokens[index];
        let is_mark = match self.prose.as_bytes()[token.bytes.start as usize] {
            first @ (b'.' | b'?' | b'!') => self.text(index).bytes().all(|byte| byte == first),
            first => !first.is_ascii() && matches!(self.text(index), "…" | "。" | "？" | "！"),
        };
        is_mark && !token.in_code
    }

    pub fn is_closer(&self, index: usize) -> bool {
        !self.tokens[index].in_code
            && matches!(self.text(index), ")" | "]" | "\"" | "'" | "”" | "’" | "»" | "）" | "」" | "』")
    }

    /// Returns whether `ending`, a final mark with its attached marks and closers, ends the sentence from `start`.
    fn ends_sentence(&self, start: usize, ending: Range<usize>) -> bool {
        let (mark, next) = (self.text(ending.start), self.text(ending.end));
        if matches!(mark, "。" | "？" | "！") {
            return true;
        }
        let is_emoticon_or_pause = !self.tokens[ending.end].in_code && next.starts_with([',', ';', ':', ')']);
        if ending.start == start
            || self.is_attached(ending.end)
            || is_emoticon_or_pause
            || self.is_final_mark(ending.end)
        {
            return false;
        }
        let before_capital = next.starts_with(char::is_uppercase);
        let word = self.text(ending.start - 1);
        if mark == "." && ending.len() == 1 && !self.tokens[ending.start - 1].in_code {
            let is_among = |list: &[&str]| list.iter().any(|abbreviation| abbreviation.eq_ignore_ascii_case(word));
            let is_list_number = ending.start == start + 1 && word.bytes().all(|byte| byte.is_ascii_digit());
            if is_list_number || is_among(&LEADING_ABBREVIATIONS) {
                return false;
            }
            if is_among(&OTHER_ABBREVIATIONS) {
                return before_capital;
            }
        }
        // Many writers use no capitals, so a plain mark is enough. An ellipsis, a quoted mark or a lone one is not.
        let is_plain = self.is_attached(ending.start) && !mark.starts_with("..") && mark != "…";
        before_capital || is_plain && (ending.len() == 1 || mark != "." && self.is_final_mark(ending.end - 1))
    }
}
