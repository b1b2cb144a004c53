//! Finds where a tag ends and what it does to the text.
//!
//! An HTML parser gives offsets for whole runs of text only, and would swallow `<Order>` in `List<Order>`.

use memchr::{memchr, memmem};

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    /// Leaves a word whole.
    Inline,
    /// Stands apart from the words around it.
    Separate,
    Break,
    /// Separates sentences.
    Block,
    Code,
    Pre,
    Quote,
    Comment,
}

pub struct Tag<'a> {
    pub element: Element,
    pub opens: bool,
    /// The attributes, or a comment's text.
    pub content: &'a str,
}

pub struct Scanner<'a> {
    source: &'a str,
    /// A tag that never closed was scanned up to here. Scanning no part twice keeps the time linear.
    text_until: usize,
    has_comment_end: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(source: &'a str) -> Self {
        Scanner { source, text_until: 0, has_comment_end: true }
    }

    /// The tag whose `<` is at `start`, and its end. `None` if that `<` is text.
    pub fn tag_at(&mut self, start: usize) -> Option<(Tag<'a>, usize)> {
        let bytes = self.source.as_bytes();
        if start < self.text_until {
            return None;
        }
        if bytes[start..].starts_with(b"<!--") {
            return self.comment(start + "<!--".len());
        }
        let opens = bytes.get(start + 1) != Some(&b'/');
        let name_start = start + if opens { 1 } else { 2 };
        let name_end = name_start + bytes[name_start..].iter().position(|&byte| !byte.is_ascii_alphanumeric())?;
        if !matches!(bytes[name_end], b'>' | b'/') && !bytes[name_end].is_ascii_whitespace() {
            return None;
        }
        let element = element_named(&bytes[name_start..name_end])?;
        let close = self.closing_bracket(name_end)?;
        Some((Tag { element, opens, content: &self.source[name_end..close] }, close + 1))
    }

    fn comment(&mut self, start: usize) -> Option<(Tag<'a>, usize)> {
        let length = self.has_comment_end.then(|| memmem::find(&self.source.as_bytes()[start..], b"-->")).flatten();
        self.has_comment_end = length.is_some();
        let end = start + length?;
        Some((Tag { element: Element::Comment, opens: true, content: &self.source[start..end] }, end + "-->".len()))
    }

    fn closing_bracket(&mut self, mut at: usize) -> Option<usize> {
        let bytes = self.source.as_bytes();
        let mut after_equals = false;
        loop {
            match bytes.get(at) {
                Some(b'>') => return Some(at),
                None | Some(b'<') => break,
                Some(&quote @ (b'"' | b'\'')) if after_equals => {
                    at += memchr(quote, &bytes[at + 1..]).map_or(0, |length| length + 1);
                    after_equals = false;
                }
                Some(byte) => after_equals = *byte == b'=' || after_equals && byte.is_ascii_whitespace(),
            }
            at += 1;
        }
        self.text_until = at;
        None
    }
}

fn element_named(name: &[u8]) -> Option<Element> {
    let mut buffer = [0; "blockquote".len()];
    let lower = buffer.get_mut(..name.len())?;
    lower.iter_mut().zip(name).for_each(|(lower, byte)| *lower = byte.to_ascii_lowercase());
    Some(match &*lower {
        b"code" | b"tt" => Element::Code,
        b"pre" => Element::Pre,
        b"blockquote" => Element::Quote,
        b"br" => Element::Break,
        b"img" | b"kbd" => Element::Separate,
        b"p" | b"div" | b"hr" | b"ul" | b"ol" | b"li" | b"dl" | b"dt" | b"dd" | [b'h', b'1'..=b'6'] => Element::Block,
        b"table" | b"caption" | b"colgroup" | b"col" | b"thead" | b"tbody" | b"tfoot" | b"tr" | b"th" | b"td" => {
            Element::Block
        }
        b"details" | b"summary" | b"figure" | b"figcaption" | b"section" | b"article" | b"center" => Element::Block,
        b"html" | b"body" | b"header" | b"footer" | b"aside" | b"nav" | b"iframe" => Element::Block,
        b"a" | b"b" | b"i" | b"u" | b"s" | b"em" | b"strong" | b"strike" | b"del" | b"ins" | b"sub" | b"sup" => {
            Element::Inline
        }
        b"span" | b"font" | b"small" | b"big" | b"mark" | b"abbr" | b"cite" | b"q" | b"var" | b"samp" | b"wbr" => {
            Element::Inline
        }
        _ => return None,
    })
}
