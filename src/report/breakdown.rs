//! Shows the leading software for each common value of a column of `documents`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use arrow_schema::DataType;
use indicatif::HumanCount;
use maud::{Markup, html};
use serde_json::Value;

use super::html::counted_items;
use crate::job::settings::nearest;
use crate::tables::{DocumentMentions, MentionReader, Software, TopCounts};

const GROUPS: usize = 12;
const NAMES_IN_A_GROUP: usize = 6;
const MAX_CANDIDATES: usize = 8;
const MAX_CHOSEN: usize = 3;

/// The columns that may get a breakdown.
pub struct Candidates<'a> {
    columns: Vec<Candidate<'a>>,
    /// Whether the user named the columns, so that each gets one.
    are_named: bool,
}

struct Candidate<'a> {
    name: &'a str,
    is_kept: bool,
    is_number: bool,
    values: TopCounts<Option<String>>,
}

impl<'a> Candidates<'a> {
    /// Takes the columns in `by`, or else the kept ones that may hold categories, and then `tags` and `source`.
    pub fn new(reader: &'a MentionReader, by: &[String], folder: &Path) -> Result<Self> {
        let find = |name: &str| {
            reader.columns().find(|(own, ..)| own.eq_ignore_ascii_case(name)).with_context(|| {
                let nearest = nearest(name, &Vec::from_iter(reader.columns().map(|(own, ..)| own))).unwrap_or_default();
                format!(
                    "the documents of {} have no column {name:?}; the nearest is {nearest:?}, \
                     and tag keeps others with --keep-column",
                    folder.display()
                )
            })
        };
        let columns: Vec<_> = match by {
            [] => {
                let kept = reader.columns().filter(|(_, data_type, is_kept)| *is_kept && may_be_category(data_type));
                kept.take(MAX_CANDIDATES).chain([find("tags")?, find("source")?]).collect()
            }
            // A kept `score` is the one that the user means, and not the table's own.
            _ => by.iter().map(|name| find(&format!("input_{name}")).or_else(|_| find(name))).collect::<Result<_>>()?,
        };
        let candidate = |(name, data_type, is_kept): (_, &DataType, _)| Candidate {
            name,
            is_kept,
            is_number: data_type.is_integer(),
            values: TopCounts::default(),
        };
        Ok(Candidates { columns: columns.into_iter().map(candidate).collect(), are_named: !by.is_empty() })
    }

    pub fn names(&self) -> Vec<&'a str> {
        self.columns.iter().map(|column| column.name).collect()
    }

    pub fn add(&mut self, document: &DocumentMentions) {
        for column in &mut self.columns {
            groups_of(document, column.name).into_iter().for_each(|value| column.values.add(value));
        }
    }

    /// Returns an empty breakdown for each named column, or for the first few whose values form groups.
    pub fn choose(self) -> Vec<Breakdown<'a>> {
        let breakdown = |Candidate { name, is_kept, is_number, values }| {
            let values = values.sorted();
            let filled = values.iter().filter(|(value, _)| value.is_some());
            let (distinct, documents) = (filled.clone().count(), filled.map(|(_, count)| count).sum::<u64>());
            let forms_groups = is_kept && distinct <= GROUPS || !is_number && 2 * distinct as u64 <= documents;
            let others = values.len().saturating_sub(GROUPS);
            let group = |(value, documents)| Group { value, documents, software: TopCounts::default() };
            let groups = values.into_iter().take(GROUPS).map(group).collect();
            (self.are_named || distinct > 1 && forms_groups).then_some(Breakdown { column: name, groups, others })
        };
        let most = if self.are_named { usize::MAX } else { MAX_CHOSEN };
        self.columns.into_iter().filter_map(breakdown).take(most).collect()
    }
}

fn may_be_category(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(item) => may_be_category(item.data_type()),
        DataType::Struct(fields) => fields.find("name").is_some(),
        other => other.is_integer() || matches!(other, DataType::Utf8 | DataType::Boolean),
    }
}

/// Returns the groups that a document is in: one for each item of a list, and `None` if it has no value.
/// An object goes by its `name`, as GitHub's labels do.
fn groups_of(document: &DocumentMentions, column: &str) -> BTreeSet<Option<String>> {
    let label = |value: &Value| match value.get("name").unwrap_or(value) {
        Value::Null => None,
        Value::String(text) => (!text.is_empty()).then(|| format!("{text:.120}")),
        other => Some(format!("{:.120}", other.to_string())),
    };
    match document.value(column) {
        Value::Array(items) if items.is_empty() => [None].into(),
        Value::Array(items) => items.iter().map(label).collect(),
        value => [label(&value)].into(),
    }
}

pub struct Breakdown<'a> {
    column: &'a str,
    groups: Vec<Group>,
    /// The number of rarer values, which are not shown.
    others: usize,
}

struct Group {
    value: Option<String>,
    documents: u64,
    software: TopCounts<Software>,
}

impl<'a> Breakdown<'a> {
    pub fn column(&self) -> &'a str {
        self.column
    }

    pub fn add<'s>(&mut self, document: &DocumentMentions, software: impl Iterator<Item = &'s Software> + Clone) {
        let values = groups_of(document, self.column);
        for group in self.groups.iter_mut().filter(|group| values.contains(&group.value)) {
            software.clone().for_each(|own| group.software.add(own.clone()));
        }
    }

    pub fn render(self) -> Markup {
        html! {
            figure {
                figcaption { "By " (self.column) }
                table class="ranking" {
                    tr { th { (self.column) } th { "Documents" } th { "Leading software, by documents" } }
                    @for Group { value, documents, software } in self.groups {
                        tr {
                            td { @if let Some(value) = value { (value) } @else { small { "(none)" } } }
                            td class="number" { (HumanCount(documents).to_string()) }
                            @let software = software.sorted();
                            @let leading = software.iter().take(NAMES_IN_A_GROUP);
                            td class="items" { (counted_items(leading.map(|(own, count)| (own.name.as_str(), *count)))) }
                        }
                    }
                }
                @if self.others > 0 { p class="note" { "These are the " (GROUPS) " commonest values." } }
            }
        }
    }
}
