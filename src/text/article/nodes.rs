//! Lists the tags and texts of an XML source, each with its place. It never reads a DTD or expands an entity.

use std::ops::Range;

use quick_xml::Reader;
use quick_xml::events::Event;
use quick_xml::events::attributes::Attributes;

pub enum Node<'a> {
    Open(Tag<'a>),
    Close,
    Text(Range<usize>),
    /// A reference such as `&amp;`.
    Reference(Range<usize>),
}

#[derive(Clone, Copy)]
pub struct Tag<'a> {
    /// The name without its namespace's prefix.
    pub name: &'a str,
    attributes: &'a str,
    /// The index of the node that closes it, or else a number beyond the last node.
    pub close: usize,
}

impl<'a> Tag<'a> {
    /// Returns an attribute's value as a slice of the source, or an empty string. `name` has no namespace's prefix.
    pub fn attribute(&self, name: &str) -> &'a str {
        let mut attributes = Attributes::new(self.attributes, 0);
        let found = attributes
            .with_checks(false)
            .map_while(Result::ok)
            .find(|attribute| attribute.key.local_name().into_inner() == name);
        match found.map(|attribute| attribute.value) {
            Some(std::borrow::Cow::Borrowed(value)) => value,
            _ => "",
        }
    }
}

/// Returns the nodes of `source`. Where the XML breaks off, the rest is text.
pub fn nodes(source: &str) -> Vec<Node<'_>> {
    let xml = source.trim_start_matches('\u{feff}');
    let (mut reader, skipped) = (Reader::from_str(xml), source.len() - xml.len());
    let config = reader.config_mut();
    (config.check_end_names, config.allow_unmatched_ends, config.allow_dangling_amp) = (false, true, true);
    let (mut nodes, mut open) = (Vec::new(), Vec::new());
    loop {
        let start = skipped + reader.buffer_position() as usize;
        let event = reader.read_event();
        let end = skipped + reader.buffer_position() as usize;
        match &event {
            Ok(Event::Start(tag) | Event::Empty(tag)) => {
                let (name, attributes) = source[start + 1..][..tag.len()].split_at(tag.name().0.len());
                open.push(nodes.len());
                let name = name.rsplit(':').next().unwrap_or(name);
                nodes.push(Node::Open(Tag { name, attributes, close: usize::MAX - 1 }));
            }
            Ok(Event::Text(_)) => nodes.push(Node::Text(start..end)),
            Ok(Event::CData(_)) => nodes.push(Node::Text(start + "<![CDATA[".len()..end - "]]>".len())),
            Ok(Event::GeneralRef(_)) => nodes.push(Node::Reference(start..end)),
            Ok(Event::Eof) => return nodes,
            Ok(_) => {}
            Err(_) => {
                nodes.push(Node::Text(start..source.len()));
                return nodes;
            }
        }
        let close = nodes.len();
        if matches!(event, Ok(Event::End(_) | Event::Empty(_)))
            && let Some(Node::Open(tag)) = open.pop().map(|index| &mut nodes[index])
        {
            tag.close = close;
            nodes.push(Node::Close);
        }
    }
}
