//! Any Parquet file, with a document in each row.

use std::path::Path;

use anyhow::{Context, Error, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, downcast_integer_array};
use arrow_schema::DataType;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

use super::chunks::Record;
use super::columns::{Columns, id_of_float};

const BATCH_ROWS: usize = 256;
const UNREADABLE: &str = "the Parquet file is cut off, corrupt or compressed with Brotli; write it again";

/// Also gives their number.
pub fn records(path: &Path, columns: &Columns) -> Result<(impl Iterator<Item = Result<Record>>, u64)> {
    // Without its writer's own types, large, viewed and categorical strings are all plain ones.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let file = fs_err::File::open(path)?.into_file();
    let reader = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).context(UNREADABLE)?;
    let fields = reader.schema().fields().clone();
    let choice = columns.choose(&Vec::from_iter(fields.iter().map(|field| field.name()))).map_err(Error::msg)?;
    let texts = choice.texts.iter().map(|text| (text.place, "--text-column"));
    let mut places = Vec::new();
    for (place, flag) in texts.chain(choice.id.map(|place| (place, "--id-column"))) {
        let (name, kind) = (fields[place].name(), fields[place].data_type());
        let is_id = flag == "--id-column" && (kind.is_integer() || *kind == DataType::Float64);
        let is_text = matches!(kind, DataType::Utf8 | DataType::Binary | DataType::Null);
        ensure!(
            is_id || is_text,
            "the column {name:?} holds {kind}; cast it to strings, or choose another with {flag}"
        );
        places.push(place);
    }
    places.sort_unstable();
    places.dedup();
    let wanted = ProjectionMask::roots(reader.parquet_schema(), places.clone());
    let count = reader.metadata().file_metadata().num_rows().unsigned_abs();
    let batches = reader.with_projection(wanted).with_batch_size(BATCH_ROWS).build().context(UNREADABLE)?;
    let mut number = 0;
    let records = batches.flat_map(move |batch| match batch.context(UNREADABLE) {
        Err(error) => vec![Err(error)],
        Ok(batch) => Vec::from_iter((0..batch.num_rows()).map(|row| {
            number += 1;
            let cell = |place: usize| string_at(batch.column(places.partition_point(|own| *own < place)), row);
            let id = choice.id.map_or(Ok(None), cell);
            Ok(Record::new(number, id.and_then(|id| choice.document(id, number, cell))))
        })),
    });
    Ok((records, count))
}

fn string_at(column: &dyn Array, row: usize) -> Result<Option<String>, String> {
    if column.is_null(row) {
        return Ok(None);
    }
    Ok(Some(downcast_integer_array!(
        column => column.value(row).to_string(),
        DataType::Utf8 => column.as_string::<i32>().value(row).to_owned(),
        DataType::Binary => str::from_utf8(column.as_binary::<i32>().value(row)).map_err(|_| "is not UTF-8")?.to_owned(),
        DataType::Float64 if column.as_primitive::<Float64Type>().value(row).is_nan() => return Ok(None),
        DataType::Float64 => id_of_float(column.as_primitive::<Float64Type>().value(row))?,
        _ => return Ok(None),
    )))
}
