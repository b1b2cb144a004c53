//! Reads a folder's tables for other tests, by Parquet's row reader and none of the product's code.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;
use serde_json::{Value, json};

use crate::support::read_json;

/// The files that `TABLE/*.parquet` matches, in the order of the input.
pub fn files_of(folder: &Path, table: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder.join(table)).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries.filter(|path| path.extension().is_some_and(|end| end == "parquet")).collect();
    files.sort_by_key(|path| path.to_str().unwrap().rsplit('-').next().unwrap().to_owned());
    files
}

fn to_json(field: &Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Bool(value) => json!(value),
        Field::Int(value) => json!(value),
        Field::Long(value) | Field::TimestampMillis(value) => json!(value),
        Field::Float(value) => json!(value),
        Field::Double(value) => json!(value),
        Field::Group(row) => row.get_column_iter().map(|(name, field)| (name, to_json(field))).collect(),
        Field::Str(value) => json!(value),
        Field::ListInternal(list) => list.elements().iter().map(to_json).collect(),
        other => panic!("no table has a column like {other:?}"),
    }
}

pub fn rows(folder: &Path, table: &str) -> Vec<Value> {
    let readers = files_of(folder, table).into_iter().map(|path| SerializedFileReader::new(File::open(path).unwrap()));
    let rows = readers.flat_map(Result::unwrap).map(Result::unwrap);
    rows.map(|row| row.get_column_iter().map(|(name, field)| (name.clone(), to_json(field))).collect()).collect()
}

pub fn column(folder: &Path, table: &str, name: &str) -> Vec<Value> {
    rows(folder, table).into_iter().map(|mut row| row[name].take()).collect()
}

pub fn all_rows(folder: &Path) -> [Vec<Value>; 4] {
    ["documents", "sentences", "snippets", "entities"].map(|table| rows(folder, table))
}

pub fn counts(folder: &Path) -> Value {
    read_json(&folder.join("manifest.json"))["counts"].take()
}

/// What Python's `text[start:end]` gives.
pub fn slice(text: &Value, start: &Value, end: &Value) -> String {
    let [start, end] = [start, end].map(|offset| offset.as_u64().unwrap() as usize);
    text.as_str().unwrap().chars().take(end).skip(start).collect()
}
