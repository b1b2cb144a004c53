//! The `documents` table has a row for each post, issue or article.

use anyhow::{Result, ensure};
use arrow_array::ArrayRef;
use arrow_array::builder::{ArrayBuilder, Int64Builder, StringBuilder, TimestampMillisecondBuilder};
use arrow_buffer::NullBufferBuilder;

use super::{RowGroup, built, encode, list_offsets, lists, nullable};

/// A post's metadata from a dump or an export. All of it is null for other documents.
#[derive(Default)]
pub struct PostColumns<'a> {
    pub post_type: Option<&'a str>,
    pub parent_id: Option<&'a str>,
    pub owner_id: Option<i64>,
    /// Milliseconds since 1970, in UTC.
    pub created: Option<i64>,
    pub score: Option<i64>,
    pub tags: Option<Vec<&'a str>>,
    pub license: Option<&'a str>,
    pub url: Option<String>,
}

pub struct DocumentRow<'a> {
    pub doc_id: &'a str,
    pub post: PostColumns<'a>,
    /// The name and the source text of each field.
    pub fields: Vec<(&'a str, &'a str)>,
}

pub struct DocumentRows<'a> {
    kept_fields: &'a [&'a str],
    rows: Vec<DocumentRow<'a>>,
}

impl<'a> DocumentRows<'a> {
    const OWN_COLUMNS: [&'static str; 10] =
        ["source", "doc_id", "post_type", "parent_id", "owner_id", "created", "score", "tags", "license", "url"];

    /// Refuses to keep a field under a name that the table uses itself.
    pub fn check_field_name(name: &str) -> Result<()> {
        let is_taken = Self::OWN_COLUMNS.iter().any(|own| own.eq_ignore_ascii_case(name));
        ensure!(!is_taken, "the documents table has its own column {name}; rename the input's text column");
        Ok(())
    }

    /// Creates the rows. Each of `kept_fields` becomes a column of source text.
    pub fn new(kept_fields: &'a [&'a str], rows: Vec<DocumentRow<'a>>) -> Self {
        DocumentRows { kept_fields, rows }
    }

    fn strings(&self, value: impl for<'r> Fn(&'r DocumentRow<'a>) -> Option<&'r str>) -> StringBuilder {
        let mut column = StringBuilder::new();
        column.extend(self.rows.iter().map(value));
        column
    }

    fn numbers(&self, value: fn(&PostColumns) -> Option<i64>) -> ArrayRef {
        let mut column = Int64Builder::new();
        column.extend(self.rows.iter().map(|row| value(&row.post)));
        built(column)
    }

    pub fn encode(self, source: &str) -> Result<RowGroup> {
        let (mut tags, mut tag_ends, mut has_tags) = (StringBuilder::new(), Vec::new(), NullBufferBuilder::new(0));
        let mut created = TimestampMillisecondBuilder::new();
        for DocumentRow { post, .. } in &self.rows {
            post.tags.iter().flatten().for_each(|tag| tags.append_value(tag));
            tag_ends.push(tags.len() as i32);
            has_tags.append(post.tags.is_some());
            created.append_option(post.created);
        }
        let mut columns = vec![
            nullable("post_type", built(self.strings(|row| row.post.post_type))),
            nullable("parent_id", built(self.strings(|row| row.post.parent_id))),
            nullable("owner_id", self.numbers(|post| post.owner_id)),
            nullable("created", built(created)),
            nullable("score", self.numbers(|post| post.score)),
            nullable("tags", lists(&list_offsets(tag_ends), built(tags), has_tags)),
            nullable("license", built(self.strings(|row| row.post.license))),
            nullable("url", built(self.strings(|row| row.post.url.as_deref()))),
        ];
        for kept in self.kept_fields {
            let texts =
                self.strings(|row| Some(row.fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(kept))?.1));
            columns.push(nullable(kept, built(texts)));
        }
        encode(source, self.strings(|row| Some(row.doc_id)), columns)
    }
}
