//! Checks that an article is well-formed XML, and finds its ids. It never reads a DTD or expands an entity.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use crate::sources::row_error::RowError;
use crate::text::Markup;

const BROKEN: &str = "the XML is broken";

pub struct Article {
    pub markup: Markup,
    pub doi: Option<String>,
    pub pmcid: Option<String>,
}

/// The byte at which the XML is broken, and how.
type Fault = (usize, RowError);

#[derive(Clone, Copy)]
enum Id {
    Doi,
    Pmcid,
}

/// Returns the article in `xml`, if there is one. `is_in_set` allows the tags of a set around it, paired or not.
pub fn check(xml: &str, is_in_set: bool) -> Result<Option<Article>, Fault> {
    let broken = |at: usize, detail: String| (at, RowError::with_detail(BROKEN, format!("{BROKEN}: {detail:.200}")));
    if let Some(at) = xml.find('\0') {
        return Err(broken(at, "it holds a zero byte".into()));
    }
    let mut reader = Reader::from_str(xml);
    (reader.config_mut().check_end_names, reader.config_mut().allow_unmatched_ends) = (false, true);
    let (mut article, mut open, mut id) = (None::<Article>, Vec::<BytesStart>::new(), None::<(Id, String)>);
    loop {
        let at = reader.buffer_position() as usize;
        let event = reader.read_event().map_err(|error| broken(at, error.to_string()))?;
        match event {
            Event::Start(ref tag) | Event::Empty(ref tag) => {
                check_tag(tag).map_err(|detail| broken(at, detail))?;
                if open.is_empty() {
                    let markup = match tag.local_name().into_inner() {
                        "article" => Markup::Jats,
                        "TEI" | "tei" => Markup::Tei,
                        _ if is_in_set => continue,
                        _ => return Err((at, "the root element is neither JATS's <article> nor <TEI>".into())),
                    };
                    if article.replace(Article { markup, doi: None, pmcid: None }).is_some() {
                        return Err(broken(at, "it has a second root element".into()));
                    }
                }
                if let Event::Start(tag) = event {
                    id = id_in(&tag, &open).map(|kind| (kind, String::new()));
                    open.push(tag);
                }
            }
            Event::End(end) => match open.pop() {
                Some(tag) if tag.name() == end.name() => article.iter_mut().for_each(|own| own.add_id(id.take())),
                Some(tag) => {
                    return Err(broken(at, format!("</{}> stands where </{}> is due", end.name().0, tag.name().0)));
                }
                None if is_in_set => {}
                None => return Err(broken(at, format!("</{}> closes nothing", end.name().0))),
            },
            Event::Text(text) if open.is_empty() && !is_in_set && !text.trim_matches(is_blank).is_empty() => {
                let blank = text.len() - text.trim_start().len();
                return Err(broken(at + blank, "there is text outside the root element".into()));
            }
            Event::Text(text) => id.iter_mut().for_each(|(_, id)| id.push_str(&text)),
            Event::CData(text) => id.iter_mut().for_each(|(_, id)| id.push_str(&text)),
            Event::GeneralRef(name) => {
                let character = name.resolve_char_ref().map_err(|error| broken(at, error.to_string()))?;
                if character.is_none() && !is_name(&name) {
                    return Err(broken(at, "an ampersand must be written as &amp;".into()));
                }
                let named = || quick_xml::escape::resolve_xml_entity(&name)?.chars().next();
                id.iter_mut().for_each(|(_, id)| id.extend(character.or_else(named)));
            }
            Event::Eof => {
                let cut = |tag: &BytesStart| broken(xml.trim_end().len(), format!("it ends inside <{}>", tag.name().0));
                return open.last().map_or(Ok(article), |tag| Err(cut(tag)));
            }
            _ => {}
        }
    }
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|character| character.is_alphanumeric() || "_-.:".contains(character))
}

fn check_tag(tag: &BytesStart) -> Result<(), String> {
    if !is_name(tag.name().0) {
        return Err("a < that opens no tag must be written as &lt;".into());
    }
    tag.attributes().with_checks(false).try_for_each(|attribute| attribute.map(drop)).map_err(|error| error.to_string())
}

/// Returns which of the article's own ids `tag` holds. Those of references and of peer reviews lie elsewhere.
fn id_in(tag: &BytesStart, open: &[BytesStart]) -> Option<Id> {
    let is_at = |depth: usize, name: &str| open.get(depth).is_some_and(|tag| tag.local_name().into_inner() == name);
    let key = match tag.local_name().into_inner() {
        "article-id" if is_at(1, "front") => "pub-id-type",
        "idno" if is_at(1, "teiHeader") && !is_at(5, "monogr") => "type",
        _ => return None,
    };
    match &*tag.try_get_attribute(key).ok()??.value.to_ascii_lowercase() {
        "doi" => Some(Id::Doi),
        "pmc" | "pmcid" => Some(Id::Pmcid),
        _ => None,
    }
}

impl Article {
    /// Keeps the first id of each kind, as `10.1000/x` or `PMC123`.
    fn add_id(&mut self, id: Option<(Id, String)>) {
        let Some((kind, text)) = id.as_ref().map(|(kind, text)| (kind, text.trim())) else { return };
        match kind {
            _ if text.is_empty() => {}
            Id::Doi => _ = self.doi.get_or_insert_with(|| text[text.find("10.").unwrap_or(0)..].to_owned()),
            Id::Pmcid => _ = self.pmcid.get_or_insert_with(|| format!("PMC{}", text.trim_start_matches("PMC"))),
        }
    }
}
