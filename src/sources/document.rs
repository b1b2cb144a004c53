//! What every input is read into.

use std::borrow::Cow;

use super::Columns;
use crate::text::Markup;

pub struct Document<'a> {
    pub id: Cow<'a, str>,
    /// Those that are present, in reading order.
    pub fields: Vec<Field<'a>>,
    pub post: Option<PostDetails<'a>>,
}

impl<'a> Document<'a> {
    /// The one document of a text file. Whoever knows the file gives it its id.
    pub(super) fn of_text(text: &'a str, columns: &'a Columns) -> Self {
        let field = Field { name: &columns.text, text: text.into(), markup: columns.markup };
        Document { id: Cow::default(), fields: vec![field], post: None }
    }
}

pub struct Field<'a> {
    pub name: &'a str,
    /// The text as the user holds it, which offsets point into.
    pub text: Cow<'a, str>,
    pub markup: Markup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PostType {
    Question,
    Answer,
    /// A tag wiki, an election page and the like.
    Other,
}

/// What a dump tells of a post besides its text.
pub struct PostDetails<'a> {
    pub id: i64,
    pub post_type: PostType,
    pub parent_id: Option<Cow<'a, str>>,
    pub owner_id: Option<i64>,
    pub created: Option<chrono::NaiveDateTime>,
    pub is_deleted: bool,
    pub score: Option<i64>,
    pub license: Option<Cow<'a, str>>,
    pub(super) tags: Option<Cow<'a, str>>,
}

impl PostDetails<'_> {
    /// Dumps spell them `<a><b>` or `|a|b|`.
    pub fn tags(&self) -> Option<Vec<&str>> {
        Some(self.tags.as_ref()?.split(['<', '>', '|']).filter(|tag| !tag.is_empty()).collect())
    }
}

/// The document in a row, or why the row cannot be read.
pub type Row<'a> = Result<Document<'a>, String>;

pub(super) fn utf8(row: &[u8]) -> Result<&str, String> {
    str::from_utf8(row).map_err(|_| "the text is not UTF-8; save the file as UTF-8".to_owned())
}
