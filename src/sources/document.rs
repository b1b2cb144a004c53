//! What every input is read into.

use std::borrow::Cow;

use super::columns::lack_of;
use super::{Columns, Format};
use crate::text::{Analysis, Analyzer, Markup};

#[derive(Clone)]
pub struct Document<'a> {
    pub id: Cow<'a, str>,
    /// Those that are present, in reading order.
    pub fields: Vec<Field<'a>>,
    pub post: Option<PostDetails<'a>>,
    /// The name to count it under, if its main text is null or empty.
    pub lack: Option<&'static str>,
    /// By field, if the input has them ready.
    pub(super) analyses: Option<Vec<(String, Analysis)>>,
}

impl<'a> Document<'a> {
    pub(super) fn named(id: impl Into<Cow<'a, str>>) -> Self {
        Document { id: id.into(), fields: Vec::new(), post: None, lack: None, analyses: None }
    }

    /// The one document of a text file. Whoever knows the file gives it its id.
    pub(super) fn of_text(text: &'a str, format: Format, columns: &'a Columns) -> Self {
        let markup = columns.markup.unwrap_or(match format {
            Format::Markdown => Markup::Markdown,
            Format::Html => Markup::Html,
            _ => Markup::None,
        });
        let field = Field { name: columns.field_names()[0].into(), text: text.into(), markup };
        Document { fields: vec![field], lack: lack_of(Some(text)), ..Document::named("") }
    }

    /// Visits each field's name and analysis.
    pub fn analyze<'s>(&'s self, analyzer: &mut Analyzer, mut visit: impl FnMut(&'s str, &Analysis)) {
        match &self.analyses {
            Some(ready) => ready.iter().for_each(|(name, analysis)| visit(name, analysis)),
            None => {
                self.fields.iter().for_each(|field| visit(&field.name, analyzer.analyze(&field.text, field.markup)))
            }
        }
    }
}

#[derive(Clone)]
pub struct Field<'a> {
    pub name: Cow<'a, str>,
    /// The text as the user holds it, which offsets point into.
    pub text: Cow<'a, str>,
    pub markup: Markup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PostType {
    Question,
    Answer,
    Comment,
    /// A tag wiki, an election page and the like.
    Other,
}

impl PostType {
    pub(super) const KEPT: [PostType; 3] = [PostType::Question, PostType::Answer, PostType::Comment];

    pub fn name(self) -> &'static str {
        match self {
            PostType::Question => "question",
            PostType::Answer => "answer",
            PostType::Comment => "comment",
            PostType::Other => "other",
        }
    }
}

/// What a dump tells of a post besides its text.
#[derive(Clone)]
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
