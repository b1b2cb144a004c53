//! Converts an article in JATS or TEI to prose, by passing the equivalent elements to the HTML reader.

mod citations;
mod markers;
mod nodes;
mod roles;
mod sections;

use std::ops::Range;

use self::markers::Marker;
use self::nodes::{Node, Tag};
use self::roles::Role;
use self::sections::{Section, Sections};
use super::Markup;
use super::html::{Element, Reader, references};
use super::nesting::Container;

/// A look ahead or back takes in at most this many nodes and bytes, which keeps the time linear.
const NODES_IN_REACH: usize = 64;
const BYTES_IN_REACH: usize = 200;
/// Code that is shorter than this, and on one line of a paragraph, is part of the sentence.
const LONGEST_INLINE_CODE: usize = 80;

struct Walker<'a, 'r, 'out> {
    source: &'a str,
    nodes: &'r [Node<'a>],
    markup: Markup,
    reader: &'r mut Reader<'a, 'out>,
    sections: Sections<'r>,
    open: Vec<Frame<'a>>,
    /// Whether a marker was left out after the last text.
    follows_marker: bool,
    /// The text before this node only separates markers that are left out.
    silent_until: usize,
}

#[derive(Clone, Copy)]
struct Frame<'a> {
    tag: Tag<'a>,
    role: Role,
    section: Section,
    /// The length of the prose when the element opened.
    prose_start: usize,
}

/// Reads an article, and adds the names of its sections to `names`.
pub fn read<'a>(source: &'a str, markup: Markup, reader: &mut Reader<'a, '_>, names: &mut Vec<String>) {
    let (nodes, sections) = (&nodes::nodes(source), Sections::new(names));
    let mut walker =
        Walker { source, nodes, markup, reader, sections, open: Vec::new(), follows_marker: false, silent_until: 0 };
    let mut at = 0;
    while at < nodes.len() {
        at = walker.step(at);
    }
}

impl<'a: 'r, 'r> Walker<'a, 'r, '_> {
    /// Reads the node at `at`, and returns the index of the next one to read.
    fn step(&mut self, at: usize) -> usize {
        let is_read = at >= self.silent_until && self.open.last().is_none_or(|frame| frame.role != Role::Metadata);
        match &self.nodes[at] {
            Node::Open(tag) => return self.open_element(*tag, at),
            Node::Close => self.close_element(),
            Node::Text(bytes) if is_read => self.text(bytes.clone(), at),
            Node::Reference(bytes) if is_read => match references::decode(&self.source[bytes.clone()]) {
                Some((text, _)) => self.reference(&text, bytes.clone(), at),
                None => self.reader.text(bytes.clone()),
            },
            _ => {}
        }
        at + 1
    }

    fn role_at(&self, at: usize) -> Option<Role> {
        let Node::Open(tag) = self.nodes.get(at)? else { return None };
        let (parent, outer) = self.open.last().map_or(("", None), |frame| (frame.tag.name, Some(frame.role)));
        let in_section = outer.is_some_and(Role::is_section);
        Some(match (outer, self.markup) {
            // A wrapper around the article, such as OAI-PMH's, holds no prose.
            (None, _) if matches!(tag.name, "pmc-articleset" | "OAI-PMH" | "teiCorpus" | "record") => Role::Metadata,
            (None, _) if matches!(tag.name, "Reply" | "error" | "resumptionToken") => Role::Hidden,
            (Some(Role::Metadata), _) if matches!(tag.name, "article" | "TEI" | "tei") => Role::Like(Element::Block),
            (Some(Role::Metadata), _) => roles::in_metadata(tag, parent, || self.opening(at + 1..tag.close)),
            (_, Markup::Tei) => roles::in_tei(tag, parent, in_section),
            _ => roles::in_jats(tag, parent, in_section),
        })
    }

    fn open_element(&mut self, tag: Tag<'a>, at: usize) -> usize {
        let mut role = self.role_at(at).unwrap_or(Role::Hidden);
        let mut section = self.open.last().map(|frame| frame.section).unwrap_or_default();
        match role {
            Role::Hidden => {
                self.reader.element(Element::Separate, true);
                return tag.close + 1;
            }
            Role::Citation | Role::Superscript => match self.judge_marker(tag, role, at) {
                Marker::Dropped => return self.drop_markers(tag.close + 1),
                Marker::Apart => self.reader.element(Element::Separate, true),
                Marker::Attached => {}
            },
            Role::Link if self.read_address(tag, at) => return tag.close + 1,
            Role::Code if self.is_inline_code(at + 1..tag.close) => role = Role::Like(Element::Inline),
            Role::Code => self.reader.open_code_block(Some(tag.attribute("language")).filter(|name| !name.is_empty())),
            Role::Section(Some(name)) => section = self.sections.untitled(section, name),
            Role::FlatSection => section = self.sections.last_flat,
            Role::ArticleTitle => section = self.sections.titled(section, "Title"),
            _ => {}
        }
        match element_of(role) {
            Element::Container(Container::Cell) => {
                let columns = ["colspan", "cols"].iter().find_map(|name| tag.attribute(name).parse().ok());
                self.reader.container(Container::Cell, true, columns.unwrap_or(1));
            }
            element => self.reader.element(element, true),
        }
        self.reader.prose.place.section = section.name;
        self.open.push(Frame { tag, role, section, prose_start: self.reader.prose.written().len() });
        at + 1
    }

    fn close_element(&mut self) {
        let Some(frame) = self.open.pop() else { return };
        if let (Role::SectionTitle, Some(parent)) = (frame.role, self.open.last_mut()) {
            let title = self.reader.prose.written().get(frame.prose_start..).unwrap_or_default();
            let title = title[..title.floor_char_boundary(BYTES_IN_REACH)].replace('\n', " ");
            parent.section = match parent.role {
                Role::FlatSection => self.sections.flat(frame.tag.attribute("n"), &title),
                _ => self.sections.titled(parent.section, &title),
            };
            self.reader.prose.place.section = parent.section.name;
        }
        self.reader.element(if frame.role == Role::Code { Element::Pre } else { element_of(frame.role) }, false);
        self.reader.prose.place.section = self.open.last().and_then(|frame| frame.section.name);
    }

    fn is_inline_code(&self, inside: Range<usize>) -> bool {
        let mut nodes = self.nodes.iter().skip(inside.start).take(inside.len().min(NODES_IN_REACH));
        let has_lines =
            nodes.any(|node| matches!(node, Node::Text(bytes) if self.source[bytes.clone()].contains('\n')));
        let has_neighbours =
            !self.reader.prose.tail(2).trim().is_empty() || !self.text_at(inside.end + 1).trim().is_empty();
        let is_in_prose = has_neighbours || self.reader.prose.place.cell.is_some();
        is_in_prose && !has_lines && self.opening(inside).len() < LONGEST_INLINE_CODE
    }

    /// Reads a link's address in place of its text, if that is empty or is the address with stray spaces.
    /// Returns whether it did.
    fn read_address(&mut self, tag: Tag, at: usize) -> bool {
        let address = tag.attribute(if self.markup == Markup::Tei { "target" } else { "href" });
        let text = self.opening(at + 1..tag.close);
        let is_needed = text.is_empty() || text.contains(' ') && address == text.replace(' ', "");
        if !is_needed || address.is_empty() || address.starts_with('#') || address.contains('<') {
            return false;
        }
        if self.reader.prose.tail(4).ends_with(char::is_alphanumeric) {
            self.reader.element(Element::Separate, true);
        }
        let start = address.as_ptr().addr() - self.source.as_ptr().addr();
        self.reader.read(start..start + address.len());
        if self.text_at(tag.close + 1).starts_with(char::is_alphanumeric) {
            self.reader.element(Element::Separate, true);
        }
        self.follows_marker = false;
        true
    }

    /// Returns the node at `at` if it is text, or else an empty string.
    fn text_at(&self, at: usize) -> &'a str {
        match self.nodes.get(at) {
            Some(Node::Text(bytes)) => &self.source[bytes.clone()],
            _ => "",
        }
    }

    /// Returns the start of the text of some nodes, with single spaces.
    fn opening(&self, nodes: Range<usize>) -> String {
        let mut text = String::new();
        for node in self.nodes.iter().skip(nodes.start).take(nodes.len().min(NODES_IN_REACH)) {
            let (Node::Text(bytes) | Node::Reference(bytes)) = node else { continue };
            let own = &self.source[bytes.clone()];
            let own = &own[..own.floor_char_boundary(BYTES_IN_REACH)];
            let decoded = matches!(node, Node::Reference(_)).then(|| references::decode(own)).flatten();
            text.push_str(decoded.as_ref().map_or(own, |(decoded, _)| decoded));
            if text.len() >= BYTES_IN_REACH {
                break;
            }
        }
        Vec::from_iter(text.split_whitespace()).join(" ")
    }
}

fn element_of(role: Role) -> Element {
    match role {
        Role::Like(element) => element,
        Role::ArticleTitle | Role::SectionTitle => Element::Container(Container::Heading),
        Role::Metadata | Role::Section(_) | Role::FlatSection => Element::Block,
        Role::Hidden | Role::Code | Role::Link | Role::Citation | Role::Superscript => Element::Inline,
    }
}

#[cfg(test)]
mod tests;
