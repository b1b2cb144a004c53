//! Cuts a block at the line ends that end a sentence: those of forms, logs, bold headings and lists typed by hand.

mod fields;
mod logs;
pub(super) mod marks;

use std::ops::Range;

use self::fields::Field;
use super::layout::Layout;
use super::{Block, Token};

/// A log goes on over at most this many lines that show no sign of it.
const LONGEST_GAP_IN_LOG: usize = 4;

/// Splits blocks into lines. It reuses its buffer from one block to the next.
#[derive(Default)]
pub struct LineSplitter {
    lines: Vec<Line>,
}

struct Line {
    first_token: usize,
    bytes: Range<usize>,
    /// The block that the line's own text shows.
    block: Option<Block>,
}

/// The prose of a field, with its layout.
#[derive(Clone, Copy)]
pub struct Page<'a> {
    pub prose: &'a str,
    pub layout: &'a Layout,
    /// Whether the source has no markup, so that Markdown's marks are still in the prose.
    pub is_plain: bool,
}

impl Line {
    fn text<'a>(&self, prose: &'a str) -> &'a str {
        &prose[self.bytes.clone()]
    }
}

impl LineSplitter {
    /// Emits the parts of a block that no sentence crosses, as ranges of its `tokens`, each with its kind.
    /// `outer` is the kind that the markup gives.
    pub fn split(&mut self, page: Page, tokens: &[Token], outer: Block, mut emit: impl FnMut(Range<usize>, Block)) {
        if tokens.is_empty() || matches!(outer, Block::Heading | Block::Table) {
            return emit(0..tokens.len(), outer);
        }
        self.find_lines(page.layout, tokens);
        self.classify(page, tokens, outer);
        self.extend_logs(page.prose);
        let field = |index: usize| self.lines.get(index).map(|line| Field::of(line.text(page.prose)));
        let (mut start, mut block) = (0, self.lines[0].block.unwrap_or(outer));
        for (index, line) in self.lines.iter().enumerate().skip(1) {
            let ends_field =
                || field(index - 1).zip(field(index)).is_some_and(|(a, b)| a.ends_before(b, field(index + 1)));
            let next = match (block, line.block) {
                (Block::Quote, Some(Block::Quote)) => ends_field().then_some(block),
                (_, Some(own)) => Some(own),
                (Block::ListItem | Block::Checkbox, None) => ends_field().then_some(block),
                (_, None) => (block != outer || ends_field()).then_some(outer),
            };
            if let Some(next) = next {
                emit(start..line.first_token, block);
                (start, block) = (line.first_token, next);
            }
        }
        emit(start..tokens.len(), block);
    }

    fn find_lines(&mut self, layout: &Layout, tokens: &[Token]) {
        let start_of = |token: &Token| token.bytes.start as usize;
        let (first, last) = (start_of(&tokens[0]), start_of(&tokens[tokens.len() - 1]));
        let later = &layout.line_starts[layout.line_starts.partition_point(|&start| start <= first)..];
        let starts = later.iter().take_while(|&&start| start <= last);
        let ends = starts.map(|&start| tokens.partition_point(|token| start_of(token) < start));
        self.lines.clear();
        let mut first_token = 0;
        for end in ends.chain([tokens.len()]) {
            if end > first_token {
                let bytes = start_of(&tokens[first_token])..tokens[end - 1].bytes.end as usize;
                self.lines.push(Line { first_token, bytes, block: None });
            }
            first_token = end;
        }
    }

    /// Gives each line the block that its own text shows.
    fn classify(&mut self, page: Page, tokens: &[Token], outer: Block) {
        let has_items = self.lines.iter().filter(|line| marks::is_item(line.text(page.prose))).count() > 1;
        let block_end = tokens[tokens.len() - 1].bytes.end as usize;
        for index in 0..self.lines.len() {
            let line = &self.lines[index];
            let text = line.text(page.prose);
            let follows_stop = || index == 0 || self.lines[index - 1].text(page.prose).ends_with(['.', ':', '?', '!']);
            let is_bold = |bold: &Range<usize>| {
                let is_whole = bold.end >= line.bytes.start + text.trim_end_matches([':', ' ']).len();
                let is_alone = bold.start + 1 >= line.bytes.start && bold.end <= line.bytes.end + 1;
                let opens = follows_stop() || !text.starts_with(char::is_lowercase);
                is_whole && (is_alone && opens || index == 0 && line.bytes.end == block_end)
            };
            let has_value = || Field::of(text).value.is_some_and(|value| value.contains(char::is_numeric));
            self.lines[index].block = match () {
                _ if logs::is_log_line(text) => Some(Block::Log),
                _ if tokens[line.first_token].in_code => None,
                _ if marks::is_checkbox(text) => Some(Block::Checkbox),
                _ if outer != Block::Paragraph => None,
                _ if page.layout.bold_at(line.bytes.start).is_some_and(is_bold) && !has_value() => Some(Block::Heading),
                _ if marks::is_item(text) && (has_items || follows_stop()) => Some(Block::ListItem),
                _ if page.is_plain => {
                    marks::block_of_plain(text, self.lines.get(index + 1).map(|next| next.text(page.prose)))
                }
                _ => None,
            };
        }
    }

    /// Adds to a log the lines inside it and after it that no person wrote, such as the code in a traceback.
    fn extend_logs(&mut self, prose: &str) {
        let is_log = |line: &Line| line.block == Some(Block::Log);
        for index in 1..self.lines.len() {
            let (before, line) = (&self.lines[index - 1], &self.lines[index]);
            if is_log(before) && matches!(line.block, None | Some(Block::Quote)) {
                let text = line.text(prose);
                let is_inside = self.lines[index + 1..].iter().take(LONGEST_GAP_IN_LOG).any(is_log);
                let is_output = || !logs::is_wordy(text) && Field::of(text).value.is_none();
                if !logs::is_personal(text) && (is_inside || before.text(prose).starts_with("File ") || is_output()) {
                    self.lines[index].block = Some(Block::Log);
                }
            }
        }
    }
}
