//! What every input is read into.

use std::borrow::Cow;

use chrono::NaiveDateTime;

use super::columns::lack_of;
use super::fault::RowError;
use super::values::whole_number;
use super::{Columns, Format};
use crate::text::{Analysis, Analyzer, Markup};

#[derive(Clone)]
pub struct Document<'a> {
    pub id: Cow<'a, str>,
    /// Those that are present, in reading order.
    pub fields: Vec<Field<'a>>,
    pub post: Option<PostDetails<'a>>,
    pub created: Fact<NaiveDateTime>,
    /// The id of its question or, for a comment, of its post.
    pub thread: Fact<i64>,
    /// Whether a detail of an export, such as its score, is null because it could not be read.
    pub has_unreadable_details: bool,
    /// Which field is a body whose markup the user has not told.
    pub(super) untold_body: Option<usize>,
    /// The name to count it under, if its main text is null or empty.
    pub lack: Option<&'static str>,
    /// By field, if the input has them ready.
    pub(super) analyses: Option<Vec<(String, Analysis)>>,
}

impl<'a> Document<'a> {
    pub(super) fn named(id: impl Into<Cow<'a, str>>) -> Self {
        Document {
            id: id.into(),
            fields: Vec::new(),
            post: None,
            created: Fact::NoColumn,
            thread: Fact::NoColumn,
            has_unreadable_details: false,
            untold_body: None,
            lack: None,
            analyses: None,
        }
    }

    pub(super) fn of_post(id: impl Into<Cow<'a, str>>, post: PostDetails<'a>, created: Option<NaiveDateTime>) -> Self {
        let thread = match post.post_type {
            Some(PostType::Question | PostType::Other) => post.id.into(),
            _ => Fact::from(post.parent_id.as_deref()).read(whole_number),
        };
        Document { post: Some(post), created: created.into(), thread, ..Document::named(id) }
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

/// What a row tells of something that a filter needs.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Fact<T> {
    Known(T),
    Null,
    Unreadable,
    NoColumn,
}

impl<T> Fact<T> {
    pub fn known(self) -> Option<T> {
        if let Fact::Known(value) = self { Some(value) } else { None }
    }

    pub(super) fn read<U>(self, parse: impl FnOnce(T) -> Option<U>) -> Fact<U> {
        match self {
            Fact::Known(value) => parse(value).map_or(Fact::Unreadable, Fact::Known),
            Fact::Null => Fact::Null,
            Fact::Unreadable => Fact::Unreadable,
            Fact::NoColumn => Fact::NoColumn,
        }
    }

    pub(super) fn or_null_if(self, is_null: impl Fn(&T) -> bool) -> Self {
        if matches!(&self, Fact::Known(value) if is_null(value)) { Fact::Null } else { self }
    }
}

impl<T> From<Option<T>> for Fact<T> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Fact::Null, Fact::Known)
    }
}

#[derive(Clone)]
pub struct Field<'a> {
    pub name: Cow<'a, str>,
    /// The text as the user holds it, which offsets point into.
    pub text: Cow<'a, str>,
    pub markup: Markup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PostType {
    Question,
    Answer,
    Comment,
    /// A tag wiki, an election page and the like.
    Other,
}

impl PostType {
    /// By its name, or by a dump's number for it.
    pub(super) fn named(name: &str) -> Option<Self> {
        let kept = [PostType::Question, PostType::Answer, PostType::Comment];
        match whole_number(name) {
            Some(1) => Some(PostType::Question),
            Some(2) => Some(PostType::Answer),
            Some(_) => Some(PostType::Other),
            None => kept.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name.trim())),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            PostType::Question => "question",
            PostType::Answer => "answer",
            PostType::Comment => "comment",
            PostType::Other => "other",
        }
    }
}

/// What a dump or an export tells of a post besides its text.
#[derive(Clone, Hash)]
pub struct PostDetails<'a> {
    pub id: Option<i64>,
    pub post_type: Option<PostType>,
    pub parent_id: Option<Cow<'a, str>>,
    pub owner_id: Option<i64>,
    pub is_deleted: bool,
    pub score: Option<i64>,
    pub license: Option<Cow<'a, str>>,
    pub(super) tags: Option<Cow<'a, str>>,
}

impl PostDetails<'_> {
    /// Dumps spell them `<a><b>` or `|a|b|`, and exports also `a,b` or `['a', 'b']`.
    pub fn tags(&self) -> Option<Vec<&str>> {
        let is_mark = |mark: char| "<>|,;[]'\" ".contains(mark);
        Some(self.tags.as_ref()?.split(is_mark).filter(|tag| !tag.is_empty()).collect())
    }
}

/// The document in a row, or why the row cannot be read.
pub type Row<'a> = Result<Document<'a>, RowError>;
