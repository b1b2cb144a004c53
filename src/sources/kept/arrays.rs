//! Builds a kept column's Arrow array from its cells.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, StringArray, StructArray, new_empty_array,
    new_null_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::DataType;
use serde_json::Value;

use super::Cell;
use super::json_type::{JsonType, exact_integer};

/// Returns the array of `cells`, in which `None` is a null. Returns `None` if a value does not fit `data_type`.
pub fn of_cells(cells: &[Option<&Cell>], data_type: &DataType) -> Option<ArrayRef> {
    if cells.is_empty() {
        return Some(new_empty_array(data_type));
    }
    let null = new_null_array(data_type, 1);
    let as_they_are = cells.iter().map(|cell| match cell {
        None | Some(Cell::Json(Value::Null)) => Some(&*null),
        Some(Cell::Arrow(array)) if array.data_type() == data_type => Some(&**array),
        Some(_) => None,
    });
    if let Some(arrays) = as_they_are.collect::<Option<Vec<&dyn Array>>>() {
        return arrow_select::concat::concat(&arrays).ok();
    }
    let values = cells.iter().map(|cell| match cell {
        None => Some(Cow::Owned(Value::Null)),
        Some(Cell::Untyped(text)) if data_type.is_numeric() => Some(Cow::Owned(exact_integer(text)?.into())),
        Some(cell) => Some(cell.json()),
    });
    let values: Vec<Cow<Value>> = values.collect::<Option<_>>()?;
    of_values(&Vec::from_iter(values.iter().map(|value| &**value)), data_type)
}

fn of_values(values: &[&Value], data_type: &DataType) -> Option<ArrayRef> {
    let present = || Some(NullBuffer::from_iter(values.iter().map(|value| !value.is_null())));
    Some(match data_type {
        DataType::Boolean => Arc::new(BooleanArray::from(each(values, Value::as_bool)?)),
        DataType::Int64 => Arc::new(Int64Array::from(each(values, Value::as_i64)?)),
        DataType::Float64 => {
            let is_exact = |value| matches!(JsonType::of(value), JsonType::Integer | JsonType::Float);
            Arc::new(Float64Array::from(each(values, |value| value.as_f64().filter(|_| is_exact(value)))?))
        }
        DataType::Utf8 => {
            let text = |value: &Value| Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            Arc::new(StringArray::from(each(values, text)?))
        }
        DataType::List(item) => {
            let lists = each(values, Value::as_array)?;
            let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.map_or(0, Vec::len)));
            let items = of_values(&Vec::from_iter(lists.into_iter().flatten().flatten()), item.data_type())?;
            Arc::new(ListArray::try_new(item.clone(), offsets, items, present()).ok()?)
        }
        DataType::Struct(fields) => {
            each(values, |value| value.as_object()?.keys().all(|key| fields.find(key).is_some()).then_some(()))?;
            let columns = fields.iter().map(|field| {
                of_values(&Vec::from_iter(values.iter().map(|value| &value[field.name()])), field.data_type())
            });
            Arc::new(StructArray::try_new(fields.clone(), columns.collect::<Option<_>>()?, present()).ok()?)
        }
        _ => return None,
    })
}

/// Reads each value that is not null. Returns `None` if `read` does so for any.
fn each<'a, T>(values: &[&'a Value], read: impl Fn(&'a Value) -> Option<T>) -> Option<Vec<Option<T>>> {
    values.iter().map(|value| if value.is_null() { Some(None) } else { read(value).map(Some) }).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::tables::cell_as_json;

    fn any_value() -> impl Strategy<Value = Value> {
        let scalars = json!([null, true, 1, -2, 0.5, i64::MAX, u64::MAX, "", "007", {}, []]);
        prop::sample::select(scalars.as_array().unwrap().clone()).prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::btree_map("[ab]", inner, 0..3).prop_map(Value::from_iter),
            ]
        })
    }

    /// Whether `stored` holds all of `given`: as it is, as a float of the same value, or as its JSON text.
    fn holds(stored: &Value, given: &Value) -> bool {
        match (stored, given) {
            (Value::Array(own), Value::Array(items)) => {
                own.len() == items.len() && own.iter().zip(items).all(|(own, item)| holds(own, item))
            }
            (Value::Object(own), Value::Object(entries)) => {
                entries.keys().chain(own.keys()).all(|key| holds(&stored[key], &given[key]))
            }
            (Value::Number(own), Value::Number(number)) => own == number || own.to_string() == format!("{number}.0"),
            (Value::String(text), _) if !given.is_string() => text.parse::<Value>().is_ok_and(|own| own == *given),
            _ => stored == given,
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_values_fit_their_type_in_any_order_and_lose_nothing(values in prop::collection::vec(any_value(), 1..5)) {
            let types = || values.iter().map(JsonType::of);
            let data_type = types().fold(JsonType::Null, JsonType::or).data_type();
            prop_assert_eq!(&types().rev().fold(JsonType::Null, JsonType::or).data_type(), &data_type);
            let cells = Vec::from_iter(values.iter().cloned().map(Cell::Json));
            let array = of_cells(&Vec::from_iter(cells.iter().map(Some)), &data_type).unwrap();
            prop_assert_eq!(array.data_type(), &data_type);
            for (row, value) in values.iter().enumerate() {
                prop_assert!(holds(&cell_as_json(&array, row), value), "{array:?}");
            }
        }
    }
}
