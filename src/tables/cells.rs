//! Reads a cell of any Arrow type as JSON, so that code which does not know the type can compare it or show it.

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Float32Type, Float64Type};
use arrow_array::{Array, downcast_integer_array, downcast_primitive_array, downcast_temporal_array};
use arrow_schema::DataType;
use serde_json::{Value, json};

/// Returns the cell at `row`. A value of a type that JSON lacks, such as a date, becomes a string.
pub fn cell_as_json(column: &dyn Array, row: usize) -> Value {
    if column.is_null(row) {
        return Value::Null;
    }
    let items = |items: &dyn Array| (0..items.len()).map(|at| cell_as_json(items, at)).collect();
    downcast_integer_array!(
        column => json!(column.value(row)),
        DataType::Null => Value::Null,
        DataType::Boolean => column.as_boolean().value(row).into(),
        DataType::Float32 => column.as_primitive::<Float32Type>().value(row).into(),
        DataType::Float64 => column.as_primitive::<Float64Type>().value(row).into(),
        DataType::Utf8 => column.as_string::<i32>().value(row).into(),
        DataType::Utf8View => column.as_string_view().value(row).into(),
        DataType::List(_) => items(&column.as_list::<i32>().value(row)),
        DataType::Map(..) => items(&column.as_map().value(row)),
        DataType::Struct(fields) => {
            let names = fields.iter().map(|field| field.name());
            names.zip(column.as_struct().columns().iter().map(|values| cell_as_json(values, row))).collect()
        }
        _ => scalar_as_text(column, row).into(),
    )
}

fn scalar_as_text(column: &dyn Array, row: usize) -> String {
    let readable = match column.data_type() {
        DataType::Date32 => column.as_primitive::<Date32Type>().value_as_date(row).map(|date| date.to_string()),
        DataType::Timestamp(..) => {
            downcast_temporal_array!(column => column.value_as_datetime(row), _ => None).map(|time| time.to_string())
        }
        DataType::Decimal128(..) => Some(column.as_primitive::<Decimal128Type>().value_as_string(row)),
        DataType::Binary => Some(column.as_binary::<i32>().value(row).escape_ascii().to_string()),
        _ => None,
    };
    readable.unwrap_or_else(|| {
        downcast_primitive_array!(
            column => format!("{:?}", column.value(row)),
            _ => format!("{:?}", column.slice(row, 1)),
        )
    })
}
