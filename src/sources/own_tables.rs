//! Our own tables as an input. Their sentences and tokens are taken as they are.

use anyhow::Result;
use chrono::DateTime;

use super::chunks::Record;
use super::document::{Document, Field, PostDetails, PostType};
use crate::tables::{PostColumns, StoredPart};
use crate::text::Markup;

pub fn records(part: &StoredPart) -> Result<impl Iterator<Item = Result<Record>>> {
    Ok(part.read()?.map(|stored| {
        let stored = stored?;
        let post = details(&stored.id, stored.post());
        let field =
            |(name, text): (String, String)| Field { name: name.into(), text: text.into(), markup: Markup::None };
        let fields = stored.texts.into_iter().map(field).collect();
        Ok(Record::new(0, Ok(Document { fields, post, analyses: Some(stored.analyses), ..Document::named(stored.id) })))
    }))
}

fn details(id: &str, columns: PostColumns) -> Option<PostDetails<'static>> {
    let owned = |text: &str| text.to_owned().into();
    Some(PostDetails {
        id: id.trim().trim_start_matches('c').parse().ok()?,
        post_type: PostType::KEPT.into_iter().find(|kind| Some(kind.name()) == columns.post_type)?,
        parent_id: columns.parent_id.map(owned),
        owner_id: columns.owner_id,
        created: columns.created.and_then(DateTime::from_timestamp_millis).map(|time| time.naive_utc()),
        is_deleted: false,
        score: columns.score,
        license: columns.license.map(owned),
        tags: columns.tags.map(|tags| tags.join("|").into()),
    })
}
