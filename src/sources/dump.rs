//! The rows of a dump's `Posts.xml` and `Comments.xml`.

use std::borrow::Cow;

use chrono::NaiveDateTime;
use memchr::{memchr, memmem};
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::Format;
use super::document::{Document, Field, PostDetails, PostType, Row};
use super::fault::{RowError, utf8};
use super::unescape::unescape;
use super::values::{time, whole_number};
use crate::text::Markup;

pub const FIELD_NAMES: [&str; 2] = ["title", "body"];

/// Where the first `<row` at or after `from` starts. XML allows no `<` in a value, so only a comment can hide one.
pub fn next_row(bytes: &[u8], mut from: usize) -> Option<usize> {
    loop {
        let at = from + memchr(b'<', &bytes[from..])?;
        from = match &bytes[at + 1..] {
            [b'r', b'o', b'w', b' ' | b'\t' | b'\r' | b'\n' | b'/' | b'>', ..] => return Some(at),
            [b'!', b'-', b'-', comment @ ..] => at + 4 + memmem::find(comment, b"-->")?,
            _ => at + 1,
        };
    }
}

/// Whether the text before the first row opens `root`. Some files are bare rows.
pub fn opens_root(head: &[u8], root: &str) -> bool {
    let has = |text: String| memmem::find(head, text.as_bytes()).is_some();
    has(format!("<{root}")) && !has(format!("<{root}/>"))
}

/// Whether the text from the last row on closes `root`. A bad last row would hide that from the parser.
pub fn closes_root(tail: &[u8], root: &str) -> bool {
    memmem::rfind(tail, format!("</{root}").as_bytes()).is_some_and(|end| !is_cut(&tail[end..]))
}

/// Whether the text stops inside an element.
pub fn is_cut(tail: &[u8]) -> bool {
    events(&String::from_utf8_lossy(tail)).any(|event| event.is_err())
}

/// The events up to the end, or to the first error.
fn events(text: &str) -> impl Iterator<Item = quick_xml::Result<Event<'_>>> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().allow_unmatched_ends = true;
    reader.config_mut().check_end_names = false;
    let mut has_failed = false;
    std::iter::from_fn(move || {
        let event = (!has_failed).then(|| reader.read_event()).filter(|event| !matches!(event, Ok(Event::Eof)))?;
        has_failed = event.is_err();
        Some(event)
    })
}

/// Reads the text from one `<row` to the next, or that before the first. What is left of a row that has lost
/// its start lies there too, and is a bad row of its own; `visit` also gets how far into `bytes` each row starts.
pub fn read<'a>(bytes: &'a [u8], format: Format, mut visit: impl FnMut(usize, Row<'a>)) {
    let text = match utf8(bytes) {
        Ok(text) => text,
        Err(fault) => return visit(0, Err(fault)),
    };
    let offset_of = |part: &str| (part.as_ptr() as usize).saturating_sub(text.as_ptr() as usize).min(text.len());
    let mut offset = 0;
    for event in events(text) {
        let fault = match event {
            Ok(Event::Empty(row) | Event::Start(row)) if row.name().0 == "row" => {
                // The same text as `row` holds, but borrowed for as long as `bytes`.
                offset = offset_of(&row);
                let read = if format == Format::Comments { comment } else { post };
                let post = read(&text[offset..offset + row.len()], row.name().0.len());
                let is_bad = post.is_err();
                visit(offset, post);
                if is_bad {
                    return;
                }
                offset += row.len();
                continue;
            }
            Ok(Event::Empty(other)) if has_id(&other) => {
                offset = offset_of(&other);
                let in_full = format!("<{:.40}> stands where <row> should", other.name().0);
                RowError::quoting("another element stands where <row> should", in_full)
            }
            Ok(Event::Text(stray))
                if !stray.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').is_empty() =>
            {
                offset = offset_of(stray.trim_start());
                "there is text outside any <row>".into()
            }
            Ok(_) => continue,
            Err(cause) => broken(cause),
        };
        return visit(offset, Err(fault));
    }
}

fn broken(cause: impl std::fmt::Display) -> RowError {
    RowError::quoting("the XML is broken", format!("the XML is broken ({:.200})", cause.to_string()))
}

fn has_id(element: &BytesStart) -> bool {
    element.attributes().flatten().any(|attribute| attribute.key.0 == "Id")
}

const ATTRIBUTES: [&str; 11] = [
    "Id",
    "PostTypeId",
    "ParentId",
    "OwnerUserId",
    "CreationDate",
    "DeletionDate",
    "Score",
    "ContentLicense",
    "Tags",
    "Title",
    "Body",
];

/// Those of `names` that are not empty. `element` is the text between `<` and `/>`.
fn values<'a, const N: usize>(
    element: &'a str,
    name_length: usize,
    names: [&str; N],
) -> Result<[Option<Cow<'a, str>>; N], RowError> {
    let mut values = [const { None }; N];
    for attribute in quick_xml::events::attributes::Attributes::new(element, name_length) {
        let attribute = attribute.map_err(broken)?;
        if let Some(slot) = names.iter().position(|name| name.eq_ignore_ascii_case(attribute.key.0)) {
            values[slot] = (!attribute.value.is_empty()).then(|| unescape(attribute.value));
        }
    }
    Ok(values)
}

fn comment(element: &str, name_length: usize) -> Row<'_> {
    let names = ["Id", "PostId", "UserId", "CreationDate", "Score", "ContentLicense", "Text"];
    let [id, post_id, owner_id, created, score, license, text] = values(element, name_length, names)?;
    let id = number("Id", id.as_deref())?.ok_or("the row has no Id")?;
    let read = || -> Row {
        let details = PostDetails {
            id: Some(id),
            post_type: Some(PostType::Comment),
            parent_id: Some(plain_id(post_id.ok_or("the row has no PostId, which each row of Comments.xml has")?)),
            owner_id: number("UserId", owner_id.as_deref())?,
            is_deleted: false,
            score: number("Score", score.as_deref())?,
            license,
            tags: None,
        };
        let field = |text| Field { name: FIELD_NAMES[1].into(), text, markup: Markup::Markdown };
        let document = Document::of_post(format!("c{id}"), details, creation_time(created.as_deref())?);
        Ok(Document { fields: Vec::from_iter(text.map(field)), ..document })
    };
    read().map_err(|fault| fault.of_row(&format!("c{id}")))
}

fn post(element: &str, name_length: usize) -> Row<'_> {
    let [id, post_type, parent_id, owner_id, created, deleted, score, license, tags, title, body] =
        values(element, name_length, ATTRIBUTES)?;
    let id = plain_id(id.ok_or("the row has no Id")?);
    let post_id = number("Id", Some(&id))?;
    let read = || -> Row {
        let post_type = post_type.ok_or("the row has no PostTypeId, which each row of Posts.xml has")?;
        let details = PostDetails {
            id: post_id,
            post_type: Some(PostType::named(&post_type).ok_or_else(|| not_whole("PostTypeId", &post_type))?),
            parent_id: parent_id.map(plain_id),
            owner_id: number("OwnerUserId", owner_id.as_deref())?,
            is_deleted: deleted.is_some(),
            score: number("Score", score.as_deref())?,
            license,
            tags,
        };
        let texts = FIELD_NAMES.into_iter().zip([(title, Markup::None), (body, Markup::Html)]);
        let fields = texts.filter_map(|(name, (text, markup))| Some(Field { name: name.into(), text: text?, markup }));
        let document = Document::of_post(id.clone(), details, creation_time(created.as_deref())?);
        Ok(Document { fields: fields.collect(), ..document })
    };
    read().map_err(|fault| fault.of_row(&id))
}

/// `7` for `7.0`, so that tables join on it.
fn plain_id(id: Cow<str>) -> Cow<str> {
    let number = id.contains('.').then(|| whole_number(&id)).flatten();
    number.map_or(id, |number| number.to_string().into())
}

fn is_nan(text: &str) -> bool {
    ["nan", "nat"].iter().any(|null| null.eq_ignore_ascii_case(text))
}

fn number(name: &str, value: Option<&str>) -> Result<Option<i64>, RowError> {
    value.filter(|text| !is_nan(text)).map(|text| whole_number(text).ok_or_else(|| not_whole(name, text))).transpose()
}

fn not_whole(name: &str, text: &str) -> RowError {
    RowError::quoting(format!("{name} is not a whole number"), format!("{name} is {text:.40?}, not a whole number"))
}

fn creation_time(value: Option<&str>) -> Result<Option<NaiveDateTime>, RowError> {
    let wanted = "not a time such as 2018-03-31T23:59:59.000";
    let fault =
        |text| RowError::quoting(format!("CreationDate is {wanted}"), format!("CreationDate is {text:.40?}, {wanted}"));
    value.filter(|text| !is_nan(text)).map(|text| time(text).ok_or_else(|| fault(text))).transpose()
}
