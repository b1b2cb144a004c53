//! Builds prose from pieces of a source, and remembers where each came from.

use std::ops::Range;

use super::hyphens::{HYPHENS, Hyphen, HyphenJudge, SOFT_HYPHEN, ligature};
use super::layout::{Layout, Place, Run};
use super::origins::Origins;

/// A word that was broken at a line's end starts within this many bytes.
const LONGEST_HALF: usize = 100;
const FORM_FEED: char = '\u{c}';

/// What a line end in the source means.
pub enum LineEnds<'a> {
    /// It is a space, as in an article's XML.
    Spaces,
    /// It ends a line, and two end a block.
    Lines,
    /// It may also break a word, as in text from a PDF.
    Typeset(HyphenJudge<'a>),
}

pub struct ProseWriter<'a> {
    source: &'a str,
    prose: &'a mut String,
    origins: &'a mut Origins,
    layout: &'a mut Layout,
    /// The place of the block that is being written. End the block before changing it.
    pub place: Place,
    pub line_ends: LineEnds<'a>,
    /// The line ends before this byte of the source are known to break no word.
    judged_until: usize,
    run_start: usize,
    in_code: bool,
    bold_start: Option<usize>,
    /// Whether only white space follows the last line end.
    on_blank_line: bool,
    /// A byte offset in the source and the number of code points before it. It is `None` if the source is ASCII.
    counted: Option<(usize, usize)>,
}

impl<'a> ProseWriter<'a> {
    pub fn new(source: &'a str, prose: &'a mut String, origins: &'a mut Origins, layout: &'a mut Layout) -> Self {
        layout.clear();
        let counted = (!source.is_ascii()).then_some((0, 0));
        ProseWriter {
            source,
            prose,
            origins,
            layout,
            place: Place::default(),
            line_ends: LineEnds::Lines,
            judged_until: 0,
            run_start: 0,
            in_code: false,
            bold_start: None,
            on_blank_line: false,
            counted,
        }
    }

    /// Adds a part of the source that has no markup.
    pub fn text(&mut self, Range { start: mut at, end }: Range<usize>) {
        while at < end {
            let length = plain_length(&self.source.as_bytes()[at..end], self.ends_with_gap());
            if length > 0 {
                let source = self.code_points(at..at + length);
                self.push(&self.source[at..at + length], source, true);
                at += length;
            }
            if let Some(character) = self.source[at..end].chars().next() {
                if let Some(next_line) = self.bridge_lines(character, at..end) {
                    at = next_line;
                    continue;
                }
                let next = at + character.len_utf8();
                let is_lone_return =
                    character == '\r' && !["\n", "\r\n"].iter().any(|end| self.source[next..].starts_with(end));
                self.decoded(if is_lone_return { "\n" } else { &self.source[at..next] }, at..next);
                at = next;
            }
        }
    }

    /// Goes on with a word or a sentence that a line end or a page break cuts, if `character`, the first of the
    /// source's `bytes`, starts one. Returns where the next line's text starts.
    fn bridge_lines(&mut self, character: char, Range { start, end }: Range<usize>) -> Option<usize> {
        let is_typeset = matches!(self.line_ends, LineEnds::Typeset(_));
        if !is_typeset || !matches!(character, '\n' | '\r' | FORM_FEED) || start < self.judged_until {
            return None;
        }
        let next = self.source[start..end].trim_start();
        self.judged_until = end - next.len();
        let gap = &self.source[start..self.judged_until];
        let (lines, turns_page) =
            (gap.matches(if gap.contains('\n') { '\n' } else { '\r' }).count(), gap.contains(FORM_FEED));
        if (lines <= 1 || turns_page) && self.join_word(start, next) {
            return Some(self.judged_until);
        }
        let is_unfinished =
            self.tail(LONGEST_HALF).trim_end().ends_with(|last: char| last.is_alphanumeric() || last == ',');
        (turns_page && is_unfinished && next.starts_with(char::is_lowercase)).then(|| {
            self.soft_break();
            self.judged_until
        })
    }

    /// Prepares to go on with a word that the line end at byte `at` broke, and returns whether there is one.
    pub fn join_word(&mut self, at: usize, next_line: &str) -> bool {
        let (LineEnds::Typeset(judge), false) = (&self.line_ends, self.in_code) else { return false };
        let tail = self.tail(LONGEST_HALF);
        let line = tail.trim_end();
        let kept = match line.strip_suffix(HYPHENS) {
            Some(half) => judge.judge(half, next_line).map(|hyphen| if hyphen == Hyphen::Added { half } else { line }),
            None => {
                let has_halves = line.ends_with(char::is_alphanumeric) && next_line.starts_with(char::is_alphanumeric);
                (has_halves && self.source[..at].trim_end_matches(' ').ends_with(SOFT_HYPHEN)).then_some(line)
            }
        };
        kept.map(|kept| tail.len() - kept.len()).map(|length| self.retract(length)).is_some()
    }

    pub fn written(&self) -> &str {
        self.prose
    }

    /// Returns the last bytes of the current run, up to `length`.
    pub fn tail(&self, length: usize) -> &str {
        &self.prose[self.prose.ceil_char_boundary(self.prose.len().saturating_sub(length)).max(self.run_start)..]
    }

    /// Takes back `length` bytes of the [tail](Self::tail).
    pub fn retract(&mut self, length: usize) {
        self.prose.truncate(self.prose.len() - length);
        self.origins.truncate(self.prose.len());
    }

    /// Adds `text` in place of the source's `bytes`.
    pub fn decoded(&mut self, text: &str, bytes: Range<usize>) {
        let source = self.code_points(bytes);
        for character in text.chars() {
            if character == '\n' && !matches!(self.line_ends, LineEnds::Spaces) {
                if std::mem::replace(&mut self.on_blank_line, true) {
                    self.break_line();
                }
                self.soft_break();
            } else if is_gap(character) || only_joins(character) && self.ends_with_gap() {
                self.space();
            } else if let Some(letters) = ligature(character) {
                (0..letters.len()).for_each(|at| self.push(&letters[at..=at], source.clone(), false));
            } else if character != SOFT_HYPHEN {
                self.push(character.encode_utf8(&mut [0; 4]), source.clone(), false);
            }
        }
    }

    /// Adds the space that a single line end stands for.
    pub fn soft_break(&mut self) {
        self.space();
        if !self.in_code && self.prose.ends_with(' ') {
            self.layout.line_starts.push(self.prose.len());
        }
    }

    /// Ends the block, except inside inline code, where no sentence may end.
    pub fn break_line(&mut self) {
        if self.in_code { self.space() } else { self.end_block() }
    }

    pub fn end_block(&mut self) {
        self.end_run();
        if let Some(run) = self.layout.runs.last_mut().filter(|run| !run.ends_block) {
            run.ends_block = true;
            self.layout.places.push(self.place);
            self.prose.push('\n');
            self.run_start += 1;
        }
    }

    pub fn set_in_code(&mut self, in_code: bool) {
        if in_code != self.in_code {
            self.end_run();
            self.in_code = in_code;
        }
    }

    /// Starts or ends bold text. Two bold texts with only a space between them are one.
    pub fn set_bold(&mut self, is_bold: bool) {
        let end = self.prose.len();
        if let Some(start) = std::mem::replace(&mut self.bold_start, is_bold.then_some(end)).filter(|_| !is_bold) {
            let last = self.layout.bold.pop_if(|last| matches!(self.prose.get(last.end..start), Some("" | " ")));
            self.layout.bold.push(last.map_or(start, |last| last.start)..end);
        }
    }

    pub fn space(&mut self) {
        if !self.ends_with_gap() {
            self.prose.push(' ');
        }
    }

    fn end_run(&mut self) {
        let bytes = self.run_start..self.prose.len();
        self.run_start = bytes.end;
        if !bytes.is_empty() {
            self.layout.runs.push(Run { bytes, in_code: self.in_code, ends_block: false });
        }
    }

    fn push(&mut self, text: &str, source: Range<u32>, is_copied_ascii: bool) {
        self.origins.push(self.prose.len(), source, is_copied_ascii);
        self.prose.push_str(text);
        self.on_blank_line = false;
    }

    fn ends_with_gap(&self) -> bool {
        matches!(self.prose.as_bytes().last(), None | Some(b' ' | b'\n'))
    }

    /// Converts a byte range to code points. Calls come in the source's order, so each byte is counted once.
    pub fn code_points(&mut self, bytes: Range<usize>) -> Range<u32> {
        let Some((byte, count)) = self.counted else { return bytes.start as u32..bytes.end as u32 };
        let start = count + self.source[byte..bytes.start].chars().count();
        let end = start + self.source[bytes.clone()].chars().count();
        self.counted = Some((bytes.end, end));
        start as u32..end as u32
    }
}

/// Returns the length of the leading printable ASCII in which no space follows another.
fn plain_length(bytes: &[u8], mut after_space: bool) -> usize {
    let stops = |&byte: &u8| {
        let is_space = byte == b' ';
        // `&` and `|` spare a branch at each space, which the processor could not predict.
        (is_space & std::mem::replace(&mut after_space, is_space)) | !(b' '..=b'~').contains(&byte)
    };
    bytes.iter().position(stops).unwrap_or(bytes.len())
}

/// Returns whether `character` is white space, a control, a zero-width space or a mark of writing direction.
fn is_gap(character: char) -> bool {
    character.is_whitespace()
        || character.is_control()
        || matches!(character, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// Returns whether `character` is a joiner, which has a meaning only inside a word.
fn only_joins(character: char) -> bool {
    matches!(character, '\u{200c}' | '\u{200d}' | '\u{2060}')
}
