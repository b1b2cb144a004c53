//! The `rejects` table has a row for each row of input that was skipped as unreadable.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::builder::{ArrayBuilder, Int64Builder, StringBuilder};
use arrow_array::{RecordBatch, StringArray};

use super::{RowGroup, built, nullable, required};

#[derive(Default)]
pub struct RejectRows {
    doc_ids: StringBuilder,
    lines: Int64Builder,
    causes: StringBuilder,
}

impl RejectRows {
    pub fn push(&mut self, doc_id: Option<&str>, line: u64, cause: &str) {
        self.doc_ids.append_option(doc_id);
        self.lines.append_value(line as i64);
        self.causes.append_value(cause);
    }

    /// Encodes the rows, or returns `None` if there are none. `file` is the input's name.
    pub fn encode(self, source: &str, file: &str) -> Result<Option<RowGroup>> {
        let count = self.lines.len();
        let repeated = |text| Arc::new(StringArray::new_repeated(text, count));
        let columns = [
            required("source", repeated(source)),
            nullable("doc_id", built(self.doc_ids)),
            required("file", repeated(file)),
            required("line", built(self.lines)),
            required("cause", built(self.causes)),
        ];
        (count > 0).then(|| RowGroup::encode(&RecordBatch::try_from_iter_with_nullable(columns)?)).transpose()
    }
}
