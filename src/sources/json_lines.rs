//! JSON Lines: an object a line, with a text and an id.

use serde::Serialize;
use serde_json::{Map, Value};

use super::document::{Document, Field, Row, utf8};
use crate::text::Markup;

/// Where an input that is not a dump keeps its text and its ids.
#[derive(Clone, Debug, Serialize)]
pub struct Columns {
    pub text: String,
    /// With none, a row's id is its `id`, or else its line number.
    pub id: Option<String>,
    pub markup: Markup,
}

impl Default for Columns {
    fn default() -> Self {
        Columns { text: "text".to_owned(), id: None, markup: Markup::None }
    }
}

/// Whether the last line of an input stops inside its object.
pub fn is_cut(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    !line.is_empty() && serde_json::from_slice::<serde::de::IgnoredAny>(line).is_err_and(|cause| cause.is_eof())
}

/// A blank line is no row.
pub fn read<'a>(line: &[u8], line_number: u64, columns: &'a Columns) -> Option<Row<'a>> {
    // Files that were joined keep their BOMs.
    let line = utf8(line).map(|line| line.trim_start_matches('\u{feff}').trim());
    (line != Ok("")).then(|| document(line?, line_number, columns))
}

fn document<'a>(line: &str, line_number: u64, columns: &'a Columns) -> Row<'a> {
    let mut object: Map<String, Value> = serde_json::from_str(line).map_err(|cause| {
        let cause = cause.to_string().replace("at line 1 column", "at column");
        format!("the line is not one JSON object ({cause:.200})")
    })?;
    let id_name = columns.id.as_deref().unwrap_or("id");
    let id = match find(&mut object, id_name) {
        Some(Value::String(id)) => id.clone(),
        // From 2^53 on, a float has lost digits of the id.
        Some(Value::Number(id)) if !id.is_f64() || id.as_f64().is_some_and(|id| id.abs() < 9e15) => id.to_string(),
        None if columns.id.is_some() => return Err(missing(&object, id_name, "--id-column")),
        None | Some(Value::Null) => line_number.to_string(),
        Some(_) => return Err(format!("{id_name:?} is neither a string nor a 64-bit number; put it in quotes")),
    };
    let fields = match find(&mut object, &columns.text).map(Value::take) {
        Some(Value::String(text)) => vec![Field { name: &columns.text, text: text.into(), markup: columns.markup }],
        Some(Value::Null) => Vec::new(),
        Some(_) => return Err(format!("{:?} is not a string; put it in quotes", columns.text)),
        None => return Err(missing(&object, &columns.text, "--text-column")),
    };
    Ok(Document { id: id.into(), fields, post: None })
}

/// The value at `name`, or else at the only key that differs from it in letter case alone.
fn find<'a>(object: &'a mut Map<String, Value>, name: &str) -> Option<&'a mut Value> {
    if object.contains_key(name) {
        return object.get_mut(name);
    }
    let mut alike = object.iter_mut().filter(|(key, _)| key.trim().eq_ignore_ascii_case(name));
    alike.next().filter(|_| alike.next().is_none()).map(|(_, value)| value)
}

fn missing(object: &Map<String, Value>, name: &str, flag: &str) -> String {
    let keys: Vec<&String> = object.keys().take(30).collect();
    format!("there is no key {name:?} among {keys:?}; choose one with {flag}")
}
