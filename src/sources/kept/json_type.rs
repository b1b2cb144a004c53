//! Finds the narrowest type that holds all the values of a column without loss.

use std::collections::BTreeMap;

use arrow_schema::{DataType, Field};
use serde_json::Value;

use crate::sources::values::MAX_EXACT_FLOAT;

/// Objects with more keys than this between them use their keys as data, and make no useful struct.
const MAX_KEYS: usize = 100;
/// Readers of Parquet refuse a schema that is nested much deeper.
const MAX_DEPTH: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum JsonType {
    #[default]
    Null,
    Boolean,
    /// Cells of CSV that are spelt exactly as an integer is printed.
    Digits,
    Integer,
    /// Integers of which one would lose digits as a float.
    LargeInteger,
    Float,
    Text,
    List(Box<JsonType>),
    Object(BTreeMap<String, JsonType>),
    /// The values share no type, so those that are not strings are stored as their JSON text.
    Mixed,
}

/// Parses an integer only if printing it gives `text` again, which is not so for `007`, `+1` or `1.0`.
pub fn exact_integer(text: &str) -> Option<i64> {
    text.parse().ok().filter(|number: &i64| number.to_string() == text)
}

impl JsonType {
    pub fn of(value: &Value) -> Self {
        JsonType::at_depth(value, 0)
    }

    fn at_depth(value: &Value, depth: usize) -> Self {
        let inner = |value| JsonType::at_depth(value, depth + 1);
        match value {
            Value::Null => JsonType::Null,
            Value::Bool(_) => JsonType::Boolean,
            Value::String(_) => JsonType::Text,
            Value::Number(number) => match number.as_i64() {
                Some(whole) if (whole as f64).abs() < MAX_EXACT_FLOAT => JsonType::Integer,
                Some(_) => JsonType::LargeInteger,
                None if number.is_f64() => JsonType::Float,
                None => JsonType::Mixed,
            },
            _ if depth == MAX_DEPTH => JsonType::Mixed,
            Value::Array(items) => JsonType::List(items.iter().map(inner).fold(JsonType::Null, JsonType::or).into()),
            Value::Object(entries) => {
                JsonType::object(entries.iter().map(|(key, value)| (key.clone(), inner(value))).collect())
            }
        }
    }

    /// Returns the type that an Arrow type's values have as JSON, unless JSON has no such values.
    pub fn of_arrow(data_type: &DataType) -> Option<Self> {
        Some(match data_type {
            DataType::Null => JsonType::Null,
            DataType::Boolean => JsonType::Boolean,
            DataType::Utf8 => JsonType::Text,
            DataType::UInt64 => return None,
            DataType::Float32 | DataType::Float64 => JsonType::Float,
            whole if whole.is_integer() => JsonType::Integer,
            DataType::List(item) => JsonType::List(JsonType::of_arrow(item.data_type())?.into()),
            DataType::Struct(fields) => {
                let entry = |field: &Field| Some((field.name().clone(), JsonType::of_arrow(field.data_type())?));
                JsonType::object(fields.iter().map(|field| entry(field)).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    fn object(keys: BTreeMap<String, JsonType>) -> Self {
        if keys.len() > MAX_KEYS { JsonType::Mixed } else { JsonType::Object(keys) }
    }

    /// Returns the type that holds the values of both.
    pub fn or(self, other: JsonType) -> Self {
        use JsonType::*;
        match (self, other) {
            (Null, any) | (any, Null) => any,
            (List(one), List(other)) => List(one.or(*other).into()),
            (Object(mut keys), Object(others)) => {
                for (key, other) in others {
                    let own = keys.entry(key).or_default();
                    *own = std::mem::take(own).or(other);
                }
                JsonType::object(keys)
            }
            (one, other) if one == other => one,
            (Digits, Text) | (Text, Digits) => Text,
            (Digits | Integer | LargeInteger, Digits | Integer | LargeInteger) => LargeInteger,
            (Integer, Float) | (Float, Integer) => Float,
            _ => Mixed,
        }
    }

    /// Whether any value, at any depth, is stored as JSON text.
    pub fn has_mixed(&self) -> bool {
        match self {
            JsonType::List(item) => item.has_mixed(),
            JsonType::Object(keys) => keys.values().any(JsonType::has_mixed),
            other => *other == JsonType::Mixed,
        }
    }

    pub fn data_type(&self) -> DataType {
        match self {
            JsonType::Boolean => DataType::Boolean,
            JsonType::Digits | JsonType::Integer | JsonType::LargeInteger => DataType::Int64,
            JsonType::Float => DataType::Float64,
            JsonType::List(item) => DataType::List(Field::new("element", item.data_type(), true).into()),
            // Parquet has no struct without fields.
            JsonType::Object(keys) if !keys.is_empty() => {
                DataType::Struct(keys.iter().map(|(key, own)| Field::new(key, own.data_type(), true)).collect())
            }
            JsonType::Null | JsonType::Text | JsonType::Mixed | JsonType::Object(_) => DataType::Utf8,
        }
    }
}
