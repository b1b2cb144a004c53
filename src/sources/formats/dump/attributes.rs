//! Reads the attributes of a dump's row that the user keeps. An attribute's name shows its type.

use std::sync::Arc;

use arrow_array::TimestampMillisecondArray;
use arrow_schema::{DataType, TimeUnit};

use super::{DumpTable, number, time_of, values};
use crate::sources::kept::{Cell, kept_name};
use crate::sources::row_error::RowError;

const OF_POSTS: &str = "Id PostTypeId ParentId AcceptedAnswerId CreationDate DeletionDate Score ViewCount Body \
    OwnerUserId OwnerDisplayName LastEditorUserId LastEditorDisplayName LastEditDate LastActivityDate Title Tags \
    AnswerCount CommentCount FavoriteCount ClosedDate CommunityOwnedDate ContentLicense";
const OF_COMMENTS: &str = "Id PostId Score Text CreationDate UserDisplayName UserId ContentLicense";

fn names(table: DumpTable) -> impl Iterator<Item = &'static str> {
    if table.is_comments { OF_COMMENTS } else { OF_POSTS }.split(' ')
}

fn type_of(attribute: &str) -> DataType {
    match attribute {
        _ if attribute.ends_with("Date") => DataType::Timestamp(TimeUnit::Millisecond, None),
        _ if ["Id", "Count", "Score"].iter().any(|end| attribute.ends_with(end)) => DataType::Int64,
        _ => DataType::Utf8,
    }
}

/// Returns the name and the type of each attribute that a row of `table` can have.
pub fn declared(table: DumpTable) -> Vec<(String, DataType)> {
    names(table).map(|name| (name.to_owned(), type_of(name))).collect()
}

/// Each kept attribute, with its name in the table `documents`.
pub struct KeptAttributes(Vec<(&'static str, Arc<str>)>);

impl KeptAttributes {
    pub fn new(table: DumpTable, kept: &[String]) -> Self {
        let find = |given: &String| Some((names(table).find(|own| own.eq_ignore_ascii_case(given))?, kept_name(given)));
        KeptAttributes(kept.iter().filter_map(find).collect())
    }

    pub fn read(&self, element: &str, name_length: usize) -> Result<Vec<(Arc<str>, Cell)>, RowError> {
        let cell = |attribute| -> Result<Cell, RowError> {
            let [text] = values(element, name_length, [attribute])?;
            Ok(match type_of(attribute) {
                DataType::Utf8 => Cell::Json(text.as_deref().into()),
                DataType::Int64 => Cell::Json(number(attribute, text.as_deref())?.into()),
                _ => time_of(attribute, text.as_deref())?.map_or(Cell::NULL, |time| {
                    Cell::Arrow(Arc::new(TimestampMillisecondArray::from(vec![time.and_utc().timestamp_millis()])))
                }),
            })
        };
        self.0.iter().map(|(attribute, name)| Ok((name.clone(), cell(attribute)?))).collect()
    }
}
