//! Reads stackmill's own tables as an input. Their sentences and tokens are taken as they are.

use anyhow::{Context, Result};
use chrono::DateTime;

use crate::sources::document::{Document, Field, PostDetails, PostType};
use crate::sources::reader::{Content, FormatReader, OpenInput, Record, RowStream};
use crate::sources::values::whole_number;
use crate::tables::{PostColumns, StoredPart};
use crate::text::Markup;

pub struct StoredTables;

impl FormatReader for StoredTables {
    fn extensions(&self) -> &'static [&'static str] {
        &[]
    }

    fn describe_ids(&self) -> &'static str {
        "stored sentences"
    }

    fn open<'a>(&self, input: OpenInput<'a>) -> Result<RowStream<'a>> {
        RowStream::records(records(input.stored.context("stored tables are read from their folder")?)?)
    }

    fn content(&self) -> Content {
        Content::StoredTables
    }
}

fn records(part: &StoredPart) -> Result<impl Iterator<Item = Result<Record>>> {
    Ok(part.read()?.map(|stored| {
        let stored = stored?;
        let (id, columns) = (stored.id.clone(), stored.post());
        let created = columns.created.and_then(DateTime::from_timestamp_millis).map(|time| time.naive_utc());
        let document = match details(&id, columns) {
            Some(post) => Document::of_post(id, post, created),
            None => Document::named(id),
        };
        let field =
            |(name, text): (String, String)| Field { name: name.into(), text: text.into(), markup: Markup::None };
        let fields = stored.texts.into_iter().map(field).collect();
        Ok(Record::new(0, Ok(Document { fields, analyses: Some(stored.analyses), ..document })))
    }))
}

/// Returns the post's details, unless the columns show that the document is no post.
fn details(id: &str, columns: PostColumns) -> Option<PostDetails<'static>> {
    let owned = |text: &str| text.to_owned().into();
    let numbers = [columns.owner_id, columns.created, columns.score];
    let is_post = columns.post_type.is_some() || columns.tags.is_some() || numbers.iter().any(Option::is_some);
    is_post.then(|| PostDetails {
        id: whole_number(id.trim().trim_start_matches('c')),
        post_type: columns.post_type.and_then(PostType::named),
        parent_id: columns.parent_id.map(owned),
        owner_id: columns.owner_id,
        is_deleted: false,
        score: columns.score,
        license: columns.license.map(owned),
        tags: columns.tags.map(|tags| tags.join("|").into()),
    })
}
