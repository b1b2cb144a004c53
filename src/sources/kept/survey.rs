//! Reads the inputs ahead, and settles the name and the type of each kept column.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use arrow_schema::DataType;

use super::json_type::{JsonType, exact_integer};
use super::{Cell, KeptColumns, kept_name};
use crate::job::settings::nearest;
use crate::sources::chunks::Chunk;
use crate::sources::columns::index_of;
use crate::sources::input::{Input, ReadOptions};
use crate::sources::reader::Content;

const CHUNK_BYTES: usize = 1 << 20;

/// What the inputs have shown of one column.
struct ColumnSurvey<'a> {
    /// The name as the user gave it.
    given: &'a str,
    name: Arc<str>,
    /// Each type that an input's format states, with the first input that has it.
    declared: Vec<(DataType, &'a Input)>,
    /// The type of the values in the inputs that state none.
    inferred: JsonType,
    /// The inputs that have the column, in order.
    found_in: Vec<&'a Input>,
}

/// What the inputs have shown of all the columns.
struct Survey<'a> {
    columns: Vec<ColumnSurvey<'a>>,
    /// The names of the inputs' columns, from which a misspelt one gets its nearest.
    known_names: BTreeSet<String>,
    has_documents: bool,
    has_bad_rows: bool,
}

impl KeptColumns {
    /// Settles the columns that the user names and those that stored tables have kept.
    ///
    /// `first` is the run's first chunk with its input. It stands for the whole of a pipe, which cannot be read ahead.
    /// A column that has the name of one of the `text_fields` shares that column, and so is text.
    pub fn survey(
        inputs: &[Input],
        options: ReadOptions,
        first: (&Input, &Chunk),
        text_fields: &[&str],
    ) -> Result<Self> {
        let mut survey = Survey::new(inputs, &options.columns.kept)?;
        for input in inputs {
            if let Some(part) = &input.stored {
                survey.add_declared(input, &part.columns)?;
            } else if input.size.is_some() && !input.is_one_document() && !survey.columns.is_empty() {
                input.read(options, |chunks| {
                    while let Some(chunk) = chunks.next_chunk(CHUNK_BYTES)? {
                        survey.add_chunk(input, &chunk)?;
                        if !chunk.declared_columns().is_empty() {
                            break;
                        }
                    }
                    Ok(())
                })?;
            } else if std::ptr::eq(input, first.0) && !survey.columns.is_empty() {
                survey.add_chunk(input, first.1)?;
            }
        }
        let (mut kept, is_unreadable) = (KeptColumns::default(), survey.has_bad_rows && !survey.has_documents);
        for column in &survey.columns {
            // Where no row can be read, the run fails with that cause.
            ensure!(!column.found_in.is_empty() || is_unreadable, survey.describe_missing(column.given));
            let is_text_field = text_fields.iter().any(|field| field.eq_ignore_ascii_case(&column.name));
            let data_type = if is_text_field { DataType::Utf8 } else { column.data_type(&mut kept.notes)? };
            kept.notes.extend(column.describe_renaming().into_iter().chain(column.describe_gaps(inputs)));
            kept.columns.push((column.name.clone(), data_type));
        }
        Ok(kept)
    }
}

impl<'a> Survey<'a> {
    fn new(inputs: &'a [Input], given: &'a [String]) -> Result<Self> {
        let stored = inputs.iter().flat_map(|input| &input.stored).flat_map(|part| &part.kept_columns);
        let mut columns = Vec::<ColumnSurvey>::new();
        for (at, own) in given.iter().chain(stored).enumerate() {
            let name = kept_name(own);
            match columns.iter().find(|other| other.name.eq_ignore_ascii_case(&name)) {
                Some(other) => ensure!(
                    at >= given.len() || other.given.eq_ignore_ascii_case(own),
                    "the columns {:?} and {own:?} would both be kept as {name:?}; rename one, or leave one out",
                    other.given
                ),
                None => {
                    let (declared, inferred, found_in) = Default::default();
                    columns.push(ColumnSurvey { given: own, name, declared, inferred, found_in })
                }
            }
        }
        Ok(Survey { columns, known_names: BTreeSet::new(), has_documents: false, has_bad_rows: false })
    }

    fn add_declared(&mut self, input: &'a Input, declared: &[(String, DataType)]) -> Result<()> {
        let names = Vec::from_iter(declared.iter().map(|(name, _)| name.as_str()));
        self.known_names.extend(names.iter().map(|name| name.to_string()));
        for column in &mut self.columns {
            let find = |name| index_of(name, &names, "--keep-column").map_err(|error| anyhow::anyhow!("{error}"));
            // Stored tables hold the column under the name that it was kept as.
            let stored = if input.is_stored_tables() { find(&column.name)? } else { None };
            let Some(index) = stored.or(find(column.given)?) else { continue };
            let data_type = &declared[index].1;
            if *data_type != DataType::Null && column.declared.iter().all(|(other, _)| other != data_type) {
                column.declared.push((data_type.clone(), input));
            }
            column.mark_found(input);
        }
        Ok(())
    }

    fn add_chunk(&mut self, input: &'a Input, chunk: &Chunk) -> Result<()> {
        if !chunk.declared_columns().is_empty() {
            return self.add_declared(input, chunk.declared_columns());
        }
        self.known_names.extend(chunk.column_names().iter().cloned());
        for row in chunk.rows() {
            let Ok(document) = row else {
                self.has_bad_rows = true;
                continue;
            };
            self.has_documents = true;
            for column in &mut self.columns {
                let own = match document.kept_cell(&column.name) {
                    None => continue,
                    // A later cell of a pipe may be any text.
                    Some(Cell::Untyped(text)) if input.size.is_some() && exact_integer(text).is_some() => {
                        JsonType::Digits
                    }
                    Some(cell) => JsonType::of(&cell.json()),
                };
                column.inferred = std::mem::take(&mut column.inferred).or(own);
                column.mark_found(input);
            }
        }
        Ok(())
    }

    fn describe_missing(&self, name: &str) -> String {
        let remedy = match nearest(name, &Vec::from_iter(self.known_names.iter().map(String::as_str))) {
            Some(nearest) => format!("the nearest is {nearest:.40?}"),
            None => "--keep-column needs a table or a dump".to_owned(),
        };
        format!("there is no column {name:?} to keep; {remedy}")
    }
}

impl<'a> ColumnSurvey<'a> {
    fn mark_found(&mut self, input: &'a Input) {
        if !self.found_in.last().is_some_and(|last| std::ptr::eq(*last, input)) {
            self.found_in.push(input);
        }
    }

    /// Returns the one type that the inputs state, or else the type that holds all their values as JSON.
    fn data_type(&self, notes: &mut Vec<String>) -> Result<DataType> {
        if let ([(only, _)], JsonType::Null) = (&self.declared[..], &self.inferred) {
            return Ok(only.clone());
        }
        let (mut all, given) = (self.inferred.clone(), self.given);
        for (data_type, input) in &self.declared {
            let Some(own) = JsonType::of_arrow(data_type) else {
                let other = self.declared.iter().find(|(other, _)| other != data_type);
                let other = other.map_or("another input has another type".to_owned(), |(other, input)| {
                    format!("in {input} it holds {other}")
                });
                bail!("the column {given:?} holds {data_type} in {input}, but {other}; give it one type in all inputs")
            };
            all = all.or(own);
        }
        let remark = "has values that share no type, so they are kept as text, with JSON for all but strings";
        notes.extend(all.has_mixed().then(|| format!("the column {given:?} {remark}")));
        Ok(all.data_type())
    }

    fn describe_renaming(&self) -> Option<String> {
        let (given, name) = (self.given, &*self.name);
        (given != name).then(|| format!("documents has its own column {given:?}, so the input's is kept as {name:?}"))
    }

    fn describe_gaps(&self, inputs: &[Input]) -> Option<String> {
        let mut found = self.found_in.iter().peekable();
        let mut lacking = inputs.iter().filter(|input| found.next_if(|own| std::ptr::eq(**own, *input)).is_none());
        let first = lacking.find(|input| input.size.is_some() && !self.found_in.is_empty())?;
        let part = if first.content() == Some(Content::Comments) { "the comments of " } else { "" };
        Some(format!("the column {:?} is null for the inputs that lack it, such as {part}{first}", self.given))
    }
}
