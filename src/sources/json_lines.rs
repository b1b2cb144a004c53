//! JSON Lines: an object a line, with texts and an id.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::columns::{Columns, id_of_float};
use super::document::{Row, utf8};

/// Whether the last line of an input stops inside its object.
pub fn is_cut(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    !line.is_empty() && serde_json::from_slice::<serde::de::IgnoredAny>(line).is_err_and(|cause| cause.is_eof())
}

/// The keys of the whole lines in `head`, in lower case.
pub fn keys_in(head: &[u8]) -> Arc<[String]> {
    let objects = head.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<Map<String, Value>>);
    BTreeSet::from_iter(objects.flatten().map(|(key, _)| key.trim().to_ascii_lowercase())).into_iter().collect()
}

/// A blank line is no row. Some writers leave out the keys of nulls, so one of `usual_keys` that a row lacks is null.
pub fn read(line: &[u8], line_number: u64, columns: &Columns, usual_keys: &[String]) -> Option<Row<'static>> {
    // Files that were joined keep their BOMs.
    let line = utf8(line).map(|line| line.trim_start_matches('\u{feff}').trim());
    (line != Ok("")).then(|| document(line?, line_number, columns, usual_keys))
}

fn document(line: &str, line_number: u64, columns: &Columns, usual_keys: &[String]) -> Row<'static> {
    let object: Map<String, Value> = serde_json::from_str(line).map_err(|cause| {
        let cause = cause.to_string().replace("at line 1 column", "at column");
        format!("the line is not one JSON object ({cause:.200})")
    })?;
    let (mut keys, mut values): (Vec<_>, Vec<_>) = object.into_iter().unzip();
    let choice = columns.choose(&keys).or_else(|fault| {
        let own = BTreeSet::from_iter(keys.iter().map(|key| key.trim().to_ascii_lowercase()));
        keys.extend(usual_keys.iter().filter(|key| !own.contains(*key)).cloned());
        values.resize(keys.len(), Value::Null);
        columns.choose(&keys).map_err(|_| fault)
    })?;
    let id = match choice.id.map(|place| &values[place]) {
        None | Some(Value::Null) => None,
        Some(Value::String(id)) => Some(id.clone()),
        Some(Value::Number(id)) if !id.is_f64() => Some(id.to_string()),
        Some(other) => Some(id_of_float(other.as_f64().unwrap_or(f64::NAN))?),
    };
    choice.document(id, line_number, |place| match values[place].take() {
        Value::String(text) => Ok(Some(text)),
        Value::Null => Ok(None),
        _ => Err("is not a string; put it in quotes".to_owned()),
    })
}
