//! JSON Lines: an object a line, with texts and an id.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::columns::{Choice, Columns, NOT_TEXT, text_of_float};
use super::document::Row;
use super::fault::{RowError, utf8};

/// A value of the row's own object. What lies deeper is passed over, at any depth.
enum Cell {
    Null,
    Text(String),
    Float(f64),
    /// Its strings, joined as a dump joins tags.
    List(String),
    Object(Vec<(String, Cell)>),
}

/// Reads a value, and the values inside it only if it is the outermost.
#[derive(Clone, Copy)]
struct CellReader {
    depth: u8,
}

impl<'de> de::DeserializeSeed<'de> for CellReader {
    type Value = Cell;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Cell, D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> Deserialize<'de> for Cell {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Cell, D::Error> {
        source.deserialize_any(CellReader { depth: 0 })
    }
}

impl<'de> Visitor<'de> for CellReader {
    type Value = Cell;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Cell, E> {
        Ok(Cell::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Cell, E> {
        Ok(Cell::Text(value.to_string()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Cell, E> {
        Ok(Cell::Text(value.to_string()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Cell, E> {
        Ok(Cell::Text(value.to_string()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Cell, E> {
        Ok(Cell::Float(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Cell, E> {
        Ok(Cell::Text(value.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Cell, A::Error> {
        let mut joined = String::new();
        while self.depth == 1
            && let Some(item) = items.next_element_seed(CellReader { depth: 2 })?
        {
            if let Cell::Text(text) = item {
                joined = joined + &text + "|";
            }
        }
        while self.depth != 1 && items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(Cell::List(joined))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Cell, A::Error> {
        let mut cells = Vec::new();
        while let Some(key) = entries.next_key()? {
            match self.depth {
                0 => cells.push((key, entries.next_value_seed(CellReader { depth: 1 })?)),
                _ => drop(entries.next_value::<IgnoredAny>()?),
            }
        }
        Ok(Cell::Object(cells))
    }
}

/// Strict JSON for what Python and JavaScript also write: `NaN` and infinite numbers become null, half a surrogate
/// pair becomes U+FFFD, and control characters in strings are escaped.
fn made_strict(line: &str) -> Cow<'_, str> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let token = r#""(?:[^"\\]|\\.)*"?|-?(?:NaN|Infinity|[0-9][0-9.eE+-]*)"#;
        let escape = r"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\.|([\x00-\x1f])";
        [token, escape].map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let [token, escape] = &*PATTERNS;
    let strict_escape = |found: &Captures| match (found.get(1), found.get(2)) {
        (Some(_), _) => "\u{fffd}".to_owned(),
        (_, Some(control)) => format!("\\u{:04x}", control.as_str().as_bytes()[0]),
        _ => found[0].to_owned(),
    };
    token.replace_all(line, |found: &Captures| match &found[0] {
        string if string.starts_with('"') => escape.replace_all(string, strict_escape).into_owned(),
        number if number.parse().is_ok_and(|number: f64| !number.is_finite()) => "null".to_owned(),
        number => number.to_owned(),
    })
}

fn parse(line: &str) -> serde_json::Result<Cell> {
    // Files that were joined keep their BOMs.
    let line = line.trim_start_matches('\u{feff}').trim();
    serde_json::from_str(line).or_else(|_| serde_json::from_str(&made_strict(line)))
}

fn is_blank(line: &str) -> bool {
    line.trim_start_matches('\u{feff}').trim().is_empty()
}

/// Whether the last line of an input stops inside its object.
pub fn is_cut(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line);
    !is_blank(&line) && parse(&line).is_err_and(|cause| cause.is_eof())
}

/// Whether the line is JSON, or the start of it.
pub fn is_json(line: &[u8]) -> bool {
    parse(&String::from_utf8_lossy(line)).map_or_else(|cause| cause.is_eof(), |_| true)
}

/// The keys of the whole lines in `head`, each in one spelling.
pub fn keys_in(head: &[u8]) -> Vec<String> {
    let objects = head.split(|byte| *byte == b'\n').filter_map(|line| match parse(&String::from_utf8_lossy(line)) {
        Ok(Cell::Object(cells)) => Some(cells),
        _ => None,
    });
    let mut keys = BTreeMap::new();
    for (key, _) in objects.flatten() {
        keys.entry(folded(&key)).or_insert(key);
    }
    keys.into_values().collect()
}

pub fn folded(key: &str) -> String {
    key.trim().to_ascii_lowercase()
}

pub struct LineReader<'a> {
    columns: &'a Columns,
    /// Those of the first lines. Some writers leave out the keys of nulls, so one of these that a row lacks is null.
    usual_keys: &'a [String],
    /// Whether the first lines have no ids, and so were numbered.
    numbers_rows: bool,
    /// The last row's keys, and their choice.
    last: Option<(Vec<String>, Choice)>,
}

impl<'a> LineReader<'a> {
    pub fn new(columns: &'a Columns, usual_keys: &'a [String]) -> Self {
        let numbers_rows = columns.choose(usual_keys).is_ok_and(|choice| choice.id.is_none());
        LineReader { columns, usual_keys, numbers_rows, last: None }
    }

    /// A blank line is no row.
    pub fn read(&mut self, line: &[u8], number: u64) -> Option<Row<'static>> {
        let line = utf8(line);
        (!line.as_ref().is_ok_and(|line| is_blank(line))).then(|| self.document(line?, number))
    }

    fn document(&mut self, line: &str, number: u64) -> Row<'static> {
        let (keys, cells): (Vec<_>, Vec<_>) = match parse(line) {
            Ok(Cell::Object(cells)) => cells.into_iter().unzip(),
            Ok(_) => return Err("the line is not one JSON object".into()),
            Err(cause) => {
                let cause = cause.to_string();
                let cause = cause.split(" at line ").next().unwrap_or_default();
                return Err(format!("the line is not one JSON object ({cause})").into());
            }
        };
        let choice = match self.last.take().filter(|(last, _)| *last == keys) {
            Some((_, choice)) => choice,
            None => self.choose(&keys)?,
        };
        let (_, choice) = self.last.insert((keys, choice));
        let document = choice.document(number, |place, may_be_list| match cells.get(place) {
            None | Some(Cell::Null) => Ok(None),
            Some(Cell::Text(text)) => Ok(Some(text.clone())),
            Some(Cell::Float(number)) => text_of_float(*number),
            Some(Cell::List(joined)) if may_be_list => Ok(Some(joined.clone())),
            Some(Cell::List(_) | Cell::Object(_)) => Err(NOT_TEXT),
        })?;
        if self.numbers_rows && choice.id.is_some() && document.id.parse::<u64>().is_ok() {
            let cause =
                "its id could be taken for the number of a row that has none; give the first row an id, or null";
            return Err(RowError::from(cause).of_row(&document.id));
        }
        Ok(document)
    }

    fn choose(&self, keys: &[String]) -> Result<Choice, RowError> {
        let own = BTreeSet::from_iter(keys.iter().map(|key| folded(key)));
        let lacking = self.usual_keys.iter().filter(|key| !own.contains(&folded(key)));
        self.columns.choose(&Vec::from_iter(keys.iter().chain(lacking)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_nan_beside_a_text_leaves_the_text_as_it_is(text in r#"(NaN|-Infinity|1e999|\\|"|ud800|: |\n|é|🙂){0,20}"#) {
            let line = format!(r#"{{"a": NaN, "text": {}, "b": [-Infinity]}}"#, serde_json::json!(text));
            let row = LineReader::new(&Columns::default(), &[]).read(line.as_bytes(), 1).unwrap();
            prop_assert_eq!(row.ok().map(|document| document.fields[0].text.to_string()), Some(text));
        }
    }
}
