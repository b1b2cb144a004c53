//! Any Parquet file, with a document in each row.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float32Type, Float64Type};
use arrow_array::{Array, RecordBatch, downcast_integer_array, downcast_temporal_array};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::chunks::Record;
use super::columns::{Choice, Columns, NOT_TEXT, text_of_float};

/// Few, since any row may be as long as the limit, and the file does not say which.
const BATCH_ROWS: usize = 8;
const UNREADABLE: &str = "the Parquet file is cut off, corrupt or compressed with Brotli; write it again";
const LARGE_PAGE_BYTES: usize = 64 << 20;

pub struct ParquetRows {
    pub choice: Choice,
    pub count: u64,
    reader: ParquetRecordBatchReaderBuilder<Pages>,
}

impl ParquetRows {
    pub fn open(path: &Path, columns: &Columns) -> Result<Self> {
        // Without its writer's own types, large, viewed and categorical strings are all plain ones.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let file = fs_err::File::open(path)?.into_file();
        let stored = ArrowReaderMetadata::load(&file, options.clone()).context(UNREADABLE)?;
        let fields = Vec::from_iter(stored.schema().fields().iter().map(viewed));
        let names = Vec::from_iter(fields.iter().map(|field| field.name()));
        let choice = columns.choose(&names).map_err(|fault| anyhow!("{fault}"))?;
        let texts = choice.texts.iter().map(|text| (text.place, "--text-column"));
        for (place, flag) in texts.chain(choice.id.map(|place| (place, "--id-column"))) {
            let (name, kind) = (fields[place].name(), fields[place].data_type());
            let is_text = matches!(kind, DataType::Utf8View | DataType::BinaryView | DataType::Null);
            ensure!(
                is_text || kind.is_integer() || *kind == DataType::Float64,
                "the column {name:?} holds {kind}; cast it to strings, or choose another with {flag}"
            );
        }
        let options = options.with_schema(Arc::new(Schema::new(fields)));
        let metadata = ArrowReaderMetadata::try_new(stored.metadata().clone(), options).context(UNREADABLE)?;
        let count = metadata.metadata().file_metadata().num_rows().unsigned_abs();
        Ok(ParquetRows {
            choice,
            count,
            reader: ParquetRecordBatchReaderBuilder::new_with_metadata(Pages(file), metadata),
        })
    }

    pub fn records(self) -> Result<impl Iterator<Item = Result<Record>>> {
        let (choice, places) = (self.choice.clone(), self.choice.places());
        let wanted = ProjectionMask::roots(self.reader.parquet_schema(), places.clone());
        let batches = self.reader.with_projection(wanted).with_batch_size(BATCH_ROWS).build().context(UNREADABLE)?;
        let rows = batches.flat_map(|batch| match batch {
            Ok(batch) => Vec::from_iter((0..batch.num_rows()).map(|row| Ok((batch.clone(), row)))),
            Err(cause) if cause.to_string().contains(NO_MEMORY) => vec![Err(anyhow!(NO_MEMORY))],
            Err(cause) => vec![Err(anyhow!(cause).context(UNREADABLE))],
        });
        Ok((1..).zip(rows).map(move |(number, row): (u64, Result<(RecordBatch, usize)>)| {
            let (batch, row) = row?;
            let column = |place: usize| batch.column(places.partition_point(|own| *own < place));
            let document = choice.document(number, |place, _| text_at(column(place), row));
            Ok(Record::new(number, document))
        }))
    }
}

/// Views point into the file's pages, where plain strings would be copies.
fn viewed(field: &FieldRef) -> Field {
    field.as_ref().clone().with_data_type(match field.data_type() {
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
        other => other.clone(),
    })
}

fn text_at(column: &dyn Array, row: usize) -> Result<Option<String>, &'static str> {
    if column.is_null(row) {
        return Ok(None);
    }
    Ok(Some(downcast_integer_array!(
        column => column.value(row).to_string(),
        DataType::Null => return Ok(None),
        DataType::Utf8View => column.as_string_view().value(row).to_owned(),
        DataType::BinaryView => {
            let text = str::from_utf8(column.as_binary_view().value(row));
            text.map_err(|_| "is not UTF-8; write the file again, with strings")?.to_owned()
        }
        DataType::Boolean => column.as_boolean().value(row).to_string(),
        DataType::Float32 => return text_of_float(column.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => return text_of_float(column.as_primitive::<Float64Type>().value(row)),
        DataType::Date32 => column.as_primitive::<Date32Type>().value_as_date(row).ok_or(NOT_TEXT)?.to_string(),
        DataType::Timestamp(..) => {
            let time = downcast_temporal_array!(column => column.value_as_datetime(row), _ => None);
            time.ok_or(NOT_TEXT)?.to_string()
        }
        DataType::List(_) => {
            let items = column.as_list::<i32>().value(row);
            Vec::from_iter(items.as_string_opt::<i32>().ok_or(NOT_TEXT)?.iter().flatten()).join("|")
        }
        _ => return Err(NOT_TEXT),
    )))
}

const NO_MEMORY: &str = "a page of the Parquet file is larger than the memory at hand; write the file again with \
                         smaller pages, as pyarrow does with write_batch_size=1, or as JSON Lines";

/// The file, which refuses a page that there is no memory for. A page is unpacked whole, and some writers put
/// 1,024 rows of any length into one.
struct Pages(File);

impl Length for Pages {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for Pages {
    type T = BufReader<File>;

    /// Each page's header is read through this.
    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        let mut header = self.0.get_read(start)?;
        match page_bytes(header.fill_buf()?) {
            Some(bytes) if bytes > LARGE_PAGE_BYTES && Vec::<u8>::new().try_reserve_exact(bytes).is_err() => {
                Err(ParquetError::General(NO_MEMORY.to_owned()))
            }
            _ => Ok(header),
        }
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<bytes::Bytes> {
        self.0.get_bytes(start, length)
    }
}

/// A page's unpacked and packed sizes together. They follow its type, as Thrift's compact integers.
fn page_bytes(header: &[u8]) -> Option<usize> {
    let mut fields = header.split_inclusive(|byte| byte & 0x80 == 0).skip(3).step_by(2);
    let value = |bytes: &[u8]| bytes.iter().take(5).rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f)) / 2;
    Some(value(fields.next()?) + value(fields.next()?))
}
