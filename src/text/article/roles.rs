//! Says what each element of JATS and of TEI does to the text.

use super::nodes::Tag;
use crate::text::html::Element;
use crate::text::nesting::Container;

pub const ABSTRACT: &str = "Abstract";
const ACKNOWLEDGEMENTS: &str = "Acknowledgements";
const APPENDIX: &str = "Appendix";
const AVAILABILITY: &str = "Availability";
const FLOATS: &str = "Figures and tables";
const FOOTNOTES: &str = "Footnotes";

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Nothing in the element is read.
    Hidden,
    /// Of the element, only the title, the abstract and the availability statement are read.
    Metadata,
    /// The element acts as this one of HTML does.
    Like(Element),
    /// A section, with the name that it has while it has no title.
    Section(Option<&'static str>),
    /// One of GROBID's sections, which never nest.
    FlatSection,
    ArticleTitle,
    SectionTitle,
    Code,
    /// A link to an address outside the article.
    Link,
    /// A link to a reference or to a note.
    Citation,
    Superscript,
}

impl Role {
    pub fn is_section(self) -> bool {
        matches!(self, Role::Section(_) | Role::FlatSection)
    }
}

const BLOCK: Role = Role::Like(Element::Block);
pub const INLINE: Role = Role::Like(Element::Inline);

fn container(container: Container) -> Role {
    Role::Like(Element::Container(container))
}

fn is_about_availability(kind: &str) -> bool {
    kind.to_ascii_lowercase().contains("availab")
}

/// Returns whether an `<xref>` leads to a reference or a note. If it has no type, its target's id tells, as `B12` does.
fn cites(xref: &Tag) -> bool {
    match xref.attribute("ref-type") {
        "" => {
            let id = xref.attribute("rid").trim_end_matches(|last: char| !last.is_alphabetic());
            let kind = id.rsplit(['.', '-', '_']).next().unwrap_or_default();
            ["b", "bib", "c", "cit", "cr", "r", "ref", "fn"].iter().any(|own| own.eq_ignore_ascii_case(kind))
        }
        kind => matches!(kind, "bibr" | "bib" | "ref" | "fn" | "table-fn" | "author-notes" | "aff"),
    }
}

/// Returns the role of an element of the front matter. `opening` gives its first words.
pub fn in_metadata(tag: &Tag, parent: &str, opening: impl Fn() -> String) -> Role {
    match (parent, tag.name) {
        ("title-group", "article-title" | "subtitle") | ("titleStmt", "title") => Role::ArticleTitle,
        (_, "abstract") => Role::Section(Some(ABSTRACT)),
        (_, "custom-meta" | "notes" | "fn") if is_about_availability(&opening()) => Role::Section(Some(AVAILABILITY)),
        (_, "notes") if is_about_availability(tag.attribute("notes-type")) => Role::Section(Some(AVAILABILITY)),
        _ => Role::Metadata,
    }
}

/// Returns the role of an element of JATS. `in_section` says whether its parent is a section.
pub fn in_jats(tag: &Tag, parent: &str, in_section: bool) -> Role {
    match tag.name {
        "front" => Role::Metadata,
        "ref-list" | "sub-article" | "response" | "processing-meta" | "permissions" | "sec-meta" | "bio"
        | "kwd-group" | "math" | "tex-math" | "disp-formula" | "label" | "object-id" | "alt-text" | "long-desc"
        | "index-term" | "institution-id" => Role::Hidden,
        "sec" | "notes" | "glossary" | "boxed-text" => Role::Section(None),
        "ack" => Role::Section(Some(ACKNOWLEDGEMENTS)),
        "app" => Role::Section(Some(APPENDIX)),
        "fn-group" if parent == "back" => Role::Section(Some(FOOTNOTES)),
        "floats-group" | "floats-wrap" => Role::Section(Some(FLOATS)),
        "title" | "meta-name" if in_section => Role::SectionTitle,
        "p"
        | "title"
        | "caption"
        | "fig"
        | "fn"
        | "table-wrap"
        | "table-wrap-foot"
        | "supplementary-material"
        | "meta-value"
        | "attrib"
        | "statement"
        | "verse-line"
        | "term"
        | "def"
        | "body"
        | "back" => BLOCK,
        "break" => Role::Like(Element::Break),
        "list" | "def-list" => container(Container::List),
        "list-item" | "def-item" => container(Container::Item),
        "disp-quote" => container(Container::Quote),
        "table" => container(Container::Table),
        "tr" | "row" => container(Container::Row),
        "td" | "th" | "entry" => container(Container::Cell),
        "code" | "preformat" => Role::Code,
        "xref" if cites(tag) => Role::Citation,
        "ext-link" | "uri" => Role::Link,
        "sup" => Role::Superscript,
        "xref"
        | "italic"
        | "bold"
        | "sub"
        | "sc"
        | "underline"
        | "overline"
        | "strike"
        | "monospace"
        | "roman"
        | "sans-serif"
        | "named-content"
        | "styled-content"
        | "email"
        | "abbrev"
        | "target"
        | "inline-formula"
        | "inline-supplementary-material"
        | "funding-source"
        | "award-id"
        | "institution" => INLINE,
        _ => Role::Like(Element::Separate),
    }
}

/// Returns the role of an element of TEI. `in_section` says whether its parent is a section.
pub fn in_tei(tag: &Tag, parent: &str, in_section: bool) -> Role {
    match tag.name {
        "teiHeader" => Role::Metadata,
        "listBibl" | "facsimile" | "standOff" | "formula" | "label" | "fw" => Role::Hidden,
        "div" => match tag.attribute("type") {
            "references" => Role::Hidden,
            "acknowledgement" => Role::Section(Some(ACKNOWLEDGEMENTS)),
            "availability" => Role::Section(Some(AVAILABILITY)),
            "funding" => Role::Section(Some("Funding")),
            "annex" => Role::Section(Some(APPENDIX)),
            _ if parent == "body" => Role::FlatSection,
            _ => Role::Section(None),
        },
        "figure" if parent == "body" => Role::Section(Some(FLOATS)),
        "note" if parent == "body" => Role::Section(Some(FOOTNOTES)),
        "head" if in_section && parent == "div" => Role::SectionTitle,
        "p" | "ab" | "head" | "figure" | "figDesc" | "note" | "body" | "back" => BLOCK,
        "list" => container(Container::List),
        "item" => container(Container::Item),
        "table" => container(Container::Table),
        "row" => container(Container::Row),
        "cell" => container(Container::Cell),
        "code" | "eg" => Role::Code,
        "ref" if matches!(tag.attribute("type"), "bibr" | "foot") => Role::Citation,
        "ref" if tag.attribute("type") == "url" => Role::Link,
        "ptr" => Role::Link,
        "lb" | "pb" if tag.attribute("break") == "no" => INLINE,
        "hi" if tag.attribute("rend").contains("sup") => Role::Superscript,
        "ref" | "hi" | "rs" | "emph" | "name" | "term" | "seg" => INLINE,
        _ => Role::Like(Element::Separate),
    }
}
