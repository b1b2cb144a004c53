//! Splits tokens as the StackOverflow NER corpus does.
//!
//! White space cuts the text into chunks. A chunk loses the punctuation of the sentence around it and its clitic,
//! and what remains stays whole, so code needs no grammar of its own.

use std::ops::Range;

const EMOTICONS: [&str; 9] = [":)", ":-)", ";)", ";-)", ":(", ":-(", "=)", ":')", ":'("];
const PAIRS: [&str; 6] = ["()", "[]", "{}", "::", "''", "\"\""];
const CLITICS: [&str; 6] = ["s", "m", "d", "re", "ve", "ll"];
const BRACKETS: [(u8, u8); 3] = [(b'(', b')'), (b'[', b']'), (b'{', b'}')];
const QUOTES: [u8; 3] = [b'"', b'\'', b'`'];

const IS_WORD_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128 {
        table[byte] = (byte as u8).is_ascii_alphanumeric() || byte as u8 == b'_';
        byte += 1;
    }
    table
};

#[derive(Default)]
pub struct Tokenizer {
    /// The number of this block's parentheses that are still open. With none, `1)` is a list's number.
    open_parentheses: usize,
    /// The lengths of the tokens taken off a chunk's end, the last one first.
    suffixes: Vec<usize>,
}

impl Tokenizer {
    pub fn start_block(&mut self) {
        self.open_parentheses = 0;
    }

    /// Emits the byte range of each token, in order. The only white space in `text` is the space.
    #[inline]
    pub fn split(&mut self, text: &str, mut emit: impl FnMut(Range<usize>)) {
        let bytes = text.as_bytes();
        let mut start = 0;
        while start < bytes.len() {
            let mut end = start;
            while end < bytes.len() && IS_WORD_BYTE[bytes[end] as usize] {
                end += 1;
            }
            match bytes[end..] {
                [] | [b' ', ..] if end == start => {}
                [] | [b' ', ..] => emit(start..end),
                [b'.' | b',' | b':' | b'?'] | [b'.' | b',' | b':' | b'?', b' ', ..] if end > start => {
                    emit(start..end);
                    emit(end..end + 1);
                    end += 1;
                }
                _ => {
                    end += bytes[end..].iter().position(|&byte| byte == b' ').unwrap_or(bytes.len() - end);
                    let mut at = start;
                    self.split_chunk(&text[start..end], &mut |length| {
                        emit(at..at + length);
                        at += length;
                    });
                }
            }
            start = end + 1;
        }
    }

    /// Cuts at the punctuation that separates words without a space. `emit` takes the length of each token.
    fn split_chunk(&mut self, chunk: &str, emit: &mut dyn FnMut(usize)) {
        let (mut start, mut depth) = (0, 0usize);
        let is_address = chunk.len() > 8 && chunk.as_bytes().windows(3).any(|window| window == b"://");
        for (at, character) in chunk.char_indices() {
            let length = match character {
                _ if at < start || character.is_ascii_alphanumeric() => continue,
                '(' | '[' | '{' | '<' => {
                    depth += 1;
                    continue;
                }
                ')' | ']' | '}' | '>' => {
                    depth = depth.saturating_sub(1);
                    continue;
                }
                ',' | '.' if depth == 0 && !is_address => separator_between_words(chunk.as_bytes(), at),
                '“' | '”' | '„' | '‘' | '«' | '»' | '—' | '…' | '¿' | '¡' => character.len_utf8(),
                '、' | '。' | '「'..='】' | '！' | '（' | '）' | '，' | '：' | '；' | '？' => {
                    character.len_utf8()
                }
                _ => continue,
            };
            if length > 0 {
                self.peel(&chunk[start..at], emit);
                emit(length);
                start = at + length;
            }
        }
        self.peel(&chunk[start..], emit);
    }

    /// Takes tokens off both ends of `word`.
    fn peel(&mut self, mut word: &str, emit: &mut dyn FnMut(usize)) {
        while opens_phrase(word) && !is_fixed(word.strip_suffix([',', '.', '?', '!', ':', ';']).unwrap_or(word)) {
            self.open_parentheses += usize::from(word.starts_with('('));
            emit(1);
            word = &word[1..];
        }
        let mut marks = Marks::of(word);
        while let Some(length) = self.suffix_length(word, &mut marks) {
            self.suffixes.push(length);
            word = &word[..word.len() - length];
        }
        let opened = marks.unclosed[0];
        self.open_parentheses = self.open_parentheses.saturating_add_signed(opened);
        let clitic = clitic_length(word);
        for length in [word.len() - clitic, clitic].into_iter().chain(self.suffixes.drain(..).rev()) {
            if length > 0 {
                emit(length);
            }
        }
    }

    fn suffix_length(&mut self, word: &str, marks: &mut Marks) -> Option<usize> {
        let bytes = word.as_bytes();
        let (&last, before) = bytes.split_last()?;
        if is_fixed(word) {
            return None;
        }
        match last {
            // The corpus cuts the last mark off a run and keeps the rest together: `..` and `.` for three dots.
            b'.' | b'?' | b'!' if marks.just_peeled.replace(last) == Some(last) => {
                return Some(bytes.iter().rev().take_while(|&&byte| byte == last).count());
            }
            b'.' | b'?' | b'!' => return Some(1),
            _ => marks.just_peeled = None,
        }
        if let Some(kind) = BRACKETS.iter().position(|&(_, close)| close == last) {
            let is_list_number = matches!(before, [b'0'..=b'9' | b'a'..=b'z'] | [b'1'..=b'9', b'0'..=b'9']);
            if marks.unclosed[kind] >= 0 || last == b')' && is_list_number && self.open_parentheses == 0 {
                return None;
            }
            marks.unclosed[kind] += 1;
            self.open_parentheses = self.open_parentheses.saturating_sub(usize::from(last == b')'));
            return Some(1);
        }
        if let Some(kind) = QUOTES.iter().position(|&quote| quote == last) {
            // A quote stays if it closes one that opened in the word, as in `type="text"`.
            marks.quotes[kind] -= 1;
            return marks.quotes[kind].is_multiple_of(2).then_some(1);
        }
        match last {
            b',' | b':' => Some(1),
            b';' => (!is_character_reference(before)).then_some(1),
            _ => word.ends_with('’').then_some('’'.len_utf8()),
        }
    }
}

/// The marks in what remains of a word. Counting them once keeps peeling linear.
#[derive(Default)]
struct Marks {
    /// The number of opening brackets of each kind, minus the number of closing ones.
    unclosed: [isize; 3],
    quotes: [usize; 3],
    just_peeled: Option<u8>,
}

impl Marks {
    fn of(word: &str) -> Self {
        let mut marks = Marks::default();
        let bytes = word.as_bytes();
        for (at, &byte) in bytes.iter().enumerate().filter(|(_, byte)| !IS_WORD_BYTE[**byte as usize]) {
            for (unclosed, (open, close)) in marks.unclosed.iter_mut().zip(BRACKETS) {
                *unclosed += isize::from(byte == open) - isize::from(byte == close);
            }
            let is_letter = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_alphabetic);
            let is_apostrophe = byte == b'\'' && at > 1 && is_letter(at - 1) && is_letter(at + 1);
            for (count, quote) in marks.quotes.iter_mut().zip(QUOTES) {
                *count += usize::from(byte == quote && !is_apostrophe);
            }
        }
        marks
    }
}

/// Returns whether `word` is one token although it starts or ends with a mark.
fn is_fixed(word: &str) -> bool {
    word.len() <= 3 && (EMOTICONS.contains(&word) || PAIRS.contains(&word) || clitic_length(word) == word.len())
}

/// Returns whether the first byte is a quote or a bracket of the sentence, unlike that of `(int)x` or `'a'.b`.
fn opens_phrase(word: &str) -> bool {
    /// Looking no further keeps a long run of brackets linear.
    const REACH: usize = 64;
    let Some((&first, rest)) = word.as_bytes().split_first() else { return false };
    let close = match BRACKETS.iter().find(|(open, _)| *open == first) {
        Some(&(_, close)) => close,
        None if first == b'"' => first,
        None => return QUOTES.contains(&first),
    };
    let mut depth = 1;
    let closes = |&byte: &u8| {
        depth += if byte == close { -1 } else { i32::from(byte == first) };
        depth == 0
    };
    let Some(end) = rest.iter().take(REACH).position(closes) else { return true };
    let after = &rest[end + 1..];
    after.starts_with(b"'") || !after.iter().take(REACH).any(u8::is_ascii_alphanumeric)
}

/// Returns the length of the comma or the dots at `at` if they separate two words, as in `red,green` or
/// `well...maybe`, and otherwise 0.
fn separator_between_words(bytes: &[u8], at: usize) -> usize {
    if at == 0 || !bytes[at - 1].is_ascii_alphabetic() {
        return 0;
    }
    let length = bytes[at..].iter().take_while(|&&byte| byte == bytes[at]).count();
    let is_separator = bytes[at] == b',' || length >= 3;
    if is_separator && bytes.get(at + length).is_some_and(u8::is_ascii_alphabetic) { length } else { 0 }
}

/// Returns the length of a final `n't`, `'s` or the like, or 0.
fn clitic_length(word: &str) -> usize {
    let letters = word.bytes().rev().take(3).take_while(u8::is_ascii_alphabetic).count();
    let (head, ending) = word.split_at(word.len() - letters);
    match head.strip_suffix(['\'', '’']) {
        Some(stem) if CLITICS.iter().any(|clitic| clitic.eq_ignore_ascii_case(ending)) => word.len() - stem.len(),
        Some(stem) if matches!(ending, "t" | "T") && stem.ends_with(['n', 'N']) => word.len() - stem.len() + 1,
        _ => 0,
    }
}

fn is_character_reference(before_semicolon: &[u8]) -> bool {
    matches!(before_semicolon, [b'&', name @ ..]
        if (2..=8).contains(&name.len()) && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'#'))
}
