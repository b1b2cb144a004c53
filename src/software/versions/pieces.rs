//! Cuts prose into words, numbers and marks. It does not use the tokens, which hold `numpy==1.26.4` whole in posts and
//! cut `v1.1-35` apart in papers.

use std::ops::Range;

use super::number::{Form, Number, is_among};

/// A number before one of these is a measure.
const UNITS: &str = "b kb mb gb tb kib mib gib bytes ms s sec secs second seconds min mins minute minutes h hour hours \
    day days week weeks month months year years times x hz mhz ghz fps px percent million billion thousand inch k";
/// No word that the rules know is longer, and the limit keeps a long one from being read many times.
const LONGEST_WORD: usize = 64;

#[derive(Clone, Copy, Debug)]
pub enum Kind<'a> {
    Word,
    Number(Number<'a>),
    /// This is a number that cannot be a version, such as `3.5 GB` or `10:30`.
    Measure,
    Mark(char),
}

#[derive(Clone, Copy, Debug)]
pub struct Piece<'a> {
    pub kind: Kind<'a>,
    pub text: &'a str,
    /// Its place in the prose.
    pub start: usize,
    /// Whether no space comes before it.
    pub is_attached: bool,
}

impl<'a> Piece<'a> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn number(&self) -> Option<Number<'a>> {
        if let Kind::Number(number) = self.kind { Some(number) } else { None }
    }

    pub fn is(&self, list: &str) -> bool {
        is_among(list, self.text)
    }

    pub fn is_mark(&self) -> bool {
        matches!(self.kind, Kind::Mark(_))
    }

    /// Returns whether the piece announces a version.
    pub fn is_keyword(&self) -> bool {
        self.is("version versions ver v release")
    }
}

#[derive(Clone)]
pub struct Pieces<'a> {
    prose: &'a str,
    at: usize,
}

impl<'a> Pieces<'a> {
    pub fn new(prose: &'a str, bytes: Range<usize>) -> Self {
        Pieces { prose: &prose[..bytes.end], at: bytes.start.min(bytes.end) }
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = Piece<'a>;

    fn next(&mut self) -> Option<Piece<'a>> {
        let rest = self.prose[self.at..].trim_start();
        let (first, start) = (rest.chars().next()?, self.prose.len() - rest.len());
        let (kind, length) = if let Some(length) = bit_width(rest) {
            (Kind::Word, length)
        } else if let Some(number) = Number::read(rest).or_else(|| lettered_release(rest)) {
            let is_measure = is_measure(&number, &rest[number.length..]);
            (if is_measure { Kind::Measure } else { Kind::Number(number) }, number.length)
        } else if first.is_ascii_digit() {
            (Kind::Measure, run(rest, |own| own.is_ascii_alphanumeric() || own == '.'))
        } else if first.is_alphabetic() {
            (Kind::Word, run(rest, |own| own.is_alphanumeric() || "_'’".contains(own)))
        } else {
            (Kind::Mark(first), first.len_utf8())
        };
        let is_attached = start == self.at;
        self.at = start + length;
        Some(Piece { kind, text: &rest[..length], start, is_attached })
    }
}

fn run(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.chars().take(LONGEST_WORD).take_while(|&own| belongs(own)).map(char::len_utf8).sum()
}

/// Returns the length of a leading `64-bit`, `32 bits` or the like.
fn bit_width(text: &str) -> Option<usize> {
    let rest = ["32", "64", "128", "256"].iter().find_map(|width| text.strip_prefix(width))?;
    let rest = rest.strip_prefix([' ', '-']).unwrap_or(rest);
    let word = &rest[..run(rest, char::is_alphabetic)];
    is_among("bit bits", word).then_some(text.len() - rest.len() + word.len())
}

/// Reads MATLAB's `R2020a` and the Android NDK's `r25b`.
fn lettered_release(text: &str) -> Option<Number<'_>> {
    let rest = text.strip_prefix(['r', 'R'])?;
    let rest = &rest.as_bytes()[..run(rest, |own| own.is_ascii_alphanumeric())];
    let is_release =
        matches!(rest, [b'1' | b'2', b'0'..=b'9', b'a'..=b'e'] | [b'2', b'0', _, b'0'..=b'9', b'a' | b'b']);
    is_release.then(|| Number { bare: &text[..=rest.len()], length: rest.len() + 1, form: Form::Version })
}

fn is_measure(number: &Number, after: &str) -> bool {
    if number.is_something_else() {
        return true;
    }
    let word = after.strip_prefix([' ', '-']).unwrap_or(after);
    let word = &word[..run(word, |own| own.is_alphanumeric() || own == '-')];
    match after.as_bytes() {
        [b':', b'0'..=b'9', ..] => true,
        _ if number.form == Form::Version => false,
        [b'%' | b'$', ..] | [b' ', b'%', ..] | [b',', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', ..] => true,
        _ => !word.is_empty() && is_among(UNITS, word),
    }
}
