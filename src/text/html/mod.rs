//! Converts HTML to prose and snippets.

mod references;
mod tags;

use std::ops::Range;

use super::Snippet;
use super::prose::ProseWriter;
pub use tags::Element;
use tags::{Scanner, Tag};

const MAX_LANGUAGE_BYTES: usize = 32;

/// Sends the text of a source to the prose or to a snippet, as its tags direct.
pub struct Reader<'a, 'out> {
    source: &'a str,
    prose: &'out mut ProseWriter<'a>,
    code: &'out mut String,
    snippets: &'out mut Vec<Snippet>,
    /// The numbers of open block quotes and of open inline code elements.
    quotes: usize,
    inline_codes: usize,
    block: Option<CodeBlock<'a>>,
    hints: Hints<'a>,
}

struct CodeBlock<'a> {
    start: usize,
    language: Option<&'a str>,
}

/// The languages that `<!-- language: lang-py -->` and `<!-- language-all: lang-py -->` have set.
#[derive(Default)]
struct Hints<'a> {
    next_block: Option<&'a str>,
    all_blocks: Option<&'a str>,
}

impl<'a, 'out> Reader<'a, 'out> {
    pub fn new(
        source: &'a str,
        prose: &'out mut ProseWriter<'a>,
        code: &'out mut String,
        snippets: &'out mut Vec<Snippet>,
    ) -> Self {
        Reader { source, prose, code, snippets, quotes: 0, inline_codes: 0, block: None, hints: Hints::default() }
    }

    pub fn read_all(&mut self) {
        self.scan(0..self.source.len(), tags::is_page(self.source));
    }

    /// Reads a part of the source as HTML. What it leaves open stays open.
    pub fn read(&mut self, bytes: Range<usize>) {
        self.scan(bytes, false);
    }

    fn scan(&mut self, bytes: Range<usize>, is_page: bool) {
        let source = &self.source[..bytes.end];
        let mut scanner = Scanner::new(source, is_page);
        // Text starts at `text_start`, and holds no markup up to `at`.
        let (mut text_start, mut at) = (bytes.start, bytes.start);
        while let Some(distance) = memchr::memchr2(b'<', b'&', &source.as_bytes()[at..]) {
            let start = at + distance;
            at = start + 1;
            if source.as_bytes()[start] == b'&' {
                let Some((decoded, length)) = references::decode(&source[start..]) else { continue };
                self.text(text_start..start);
                at = start + length;
                self.reference(&decoded, start..at);
            } else {
                let Some((tag, end)) = scanner.tag_at(start) else { continue };
                self.text(text_start..start);
                at = end;
                self.tag(tag);
            }
            text_start = at;
        }
        self.text(text_start..source.len());
    }

    /// Acts as if a bare tag stood here.
    pub fn element(&mut self, element: Element, opens: bool) {
        self.tag(Tag { element, opens, content: "" });
    }

    pub fn open_code_block(&mut self, language: Option<&'a str>) {
        self.end_code_block();
        self.end_block();
        let hint = self.hints.next_block.take().or(self.hints.all_blocks);
        let language = language.filter(|name| name.len() <= MAX_LANGUAGE_BYTES).or(hint);
        self.block = Some(CodeBlock { start: self.code.len(), language });
    }

    pub fn text(&mut self, bytes: Range<usize>) {
        match self.block {
            Some(_) => self.code.push_str(&self.source[bytes]),
            None => self.prose.text(bytes),
        }
    }

    /// Adds `decoded` in place of the source's `bytes`.
    pub fn reference(&mut self, decoded: &str, bytes: Range<usize>) {
        match self.block {
            Some(_) => self.code.push_str(decoded),
            None => self.prose.decoded(decoded, bytes),
        }
    }

    fn tag(&mut self, Tag { element, opens, content }: Tag<'a>) {
        if let Some(block) = &mut self.block {
            match element {
                Element::Pre if !opens => self.end_code_block(),
                Element::Code if opens => block.language = language_in(content).or(block.language),
                Element::Break => self.code.push('\n'),
                Element::Block if !opens => self.code.push('\n'),
                _ => {}
            }
            return;
        }
        let nest = |depth: usize| if opens { depth + 1 } else { depth.saturating_sub(1) };
        match element {
            Element::Inline => {}
            Element::Separate => self.prose.space(),
            Element::Break => self.prose.break_line(),
            Element::Block => self.end_block(),
            Element::Code => {
                self.inline_codes = nest(self.inline_codes);
                self.prose.set_in_code(self.inline_codes > 0);
            }
            Element::Quote => {
                self.end_block();
                self.quotes = nest(self.quotes);
                self.prose.set_quoted(self.quotes > 0);
            }
            Element::Pre if opens => self.open_code_block(language_in(content)),
            Element::Pre => self.end_block(),
            Element::Comment => match content.trim_start().split_once(':') {
                Some(("language", name)) => self.hints.next_block = language_in(name),
                Some(("language-all", name)) => self.hints.all_blocks = language_in(name),
                _ => {}
            },
        }
    }

    /// Ends the block, and any inline code that was left open in it.
    fn end_block(&mut self) {
        self.inline_codes = 0;
        self.prose.set_in_code(false);
        self.prose.end_block();
    }

    pub fn end_code_block(&mut self) {
        let Some(CodeBlock { start, language }) = self.block.take() else { return };
        let text = self.code[start..].trim_end();
        let end = start + text.len();
        let code = end - text.trim_start_matches(['\r', '\n']).len()..end;
        self.code.truncate(end);
        if !code.is_empty() {
            let language = language.filter(|name| *name != "none").map(|name| {
                self.code.push_str(name);
                end..self.code.len()
            });
            self.snippets.push(Snippet { code, language });
        }
    }
}

/// Returns `py` from a class such as `lang-py` or `language-py`.
fn language_in(attributes: &str) -> Option<&str> {
    let name = attributes
        .split([' ', '"', '\'', '='])
        .find_map(|class| class.strip_prefix("lang-").or_else(|| class.strip_prefix("language-")))?;
    (1..=MAX_LANGUAGE_BYTES).contains(&name.len()).then_some(name)
}
