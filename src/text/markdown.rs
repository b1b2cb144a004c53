//! GitHub's Markdown to prose and snippets. Its parts go to the HTML reader, as the elements that they stand for.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::html::{Element, Reader};

pub fn read<'a>(source: &'a str, reader: &mut Reader<'a, '_>) {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS | Options::ENABLE_GFM;
    let (mut open_images, mut done) = (0usize, 0);
    for (event, bytes) in Parser::new_ext(source, options).into_offset_iter() {
        // The prose is written in the source's order.
        let mut claim = |bytes: Range<usize>| {
            let start = bytes.start.max(done);
            done = bytes.end.max(start);
            start..done
        };
        match event {
            Event::Start(Tag::Image { .. }) => open_images += 1,
            Event::End(TagEnd::Image) => {
                open_images -= 1;
                reader.element(Element::Separate, true);
            }
            _ if open_images > 0 => {}
            Event::Text(text) if *text == source[bytes.clone()] => reader.text(claim(bytes)),
            Event::Text(text) => reader.reference(&text, claim(bytes)),
            Event::Code(_) => {
                let ticks = source[bytes.clone()].bytes().take_while(|byte| *byte == b'`').count();
                reader.element(Element::Code, true);
                reader.text(claim(bytes.start + ticks..bytes.end - ticks));
                reader.element(Element::Code, false);
            }
            Event::InlineHtml(tag) if opens_a_block(&tag) => reader.text(claim(bytes)),
            Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => reader.read(claim(bytes)),
            Event::SoftBreak => reader.element(Element::Separate, true),
            Event::HardBreak => reader.element(Element::Break, true),
            Event::Rule => reader.element(Element::Block, true),
            Event::Start(Tag::CodeBlock(kind)) => reader.open_code_block(language_of(&kind, &source[bytes])),
            Event::Start(tag) => reader.element(element_of(tag.to_end()), true),
            Event::End(tag) => reader.element(element_of(tag), false),
            _ => {}
        }
    }
}

/// Inside a sentence such a tag is spoken of, and would swallow the rest of the document.
fn opens_a_block(tag: &str) -> bool {
    ["<pre>", "<blockquote>"].iter().any(|opening| tag.eq_ignore_ascii_case(opening))
}

fn element_of(tag: TagEnd) -> Element {
    match tag {
        TagEnd::CodeBlock => Element::Pre,
        TagEnd::BlockQuote(_) => Element::Quote,
        TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link => Element::Inline,
        _ => Element::Block,
    }
}

/// The first word after a block's opening fence.
fn language_of<'a>(kind: &CodeBlockKind, block: &'a str) -> Option<&'a str> {
    let info = block.lines().next().filter(|_| kind.is_fenced())?.trim_start().trim_start_matches(['`', '~']);
    info.split(|letter: char| letter.is_whitespace() || ",{}".contains(letter)).find(|word| !word.is_empty())
}
