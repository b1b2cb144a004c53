//! Reads transcripts. Each line holds an id, a space and a text.

use anyhow::Result;

use crate::sources::columns::TextField;
use crate::sources::document::Document;
use crate::sources::reader::{FormatReader, OpenInput, RawRows, RowParser, RowStream, Rows};
use crate::sources::row_error::{RowError, utf8};
use crate::text::Markup;

pub struct Transcripts;

impl FormatReader for Transcripts {
    fn extensions(&self) -> &'static [&'static str] {
        &["trans"]
    }

    fn describe_ids(&self) -> &'static str {
        "ids from the first word"
    }

    fn open<'a>(&self, input: OpenInput<'a>) -> Result<RowStream<'a>> {
        Ok(RowStream::raw(input.stream, LineParser { field: input.columns.text_field(Markup::None) }))
    }
}

struct LineParser {
    field: TextField,
}

impl LineParser {
    fn document<'a>(&self, line: &'a [u8]) -> Result<Document<'a>, RowError> {
        let (id, text) = utf8(line)?.trim().split_once(' ').ok_or("the line has no text after its id")?;
        Ok(self.field.document(id, text))
    }
}

impl RowParser for LineParser {
    fn parse<'a>(&'a self, rows: RawRows<'a>) -> Rows<'a> {
        let filled = rows.filter(|row| !row.bytes.trim_ascii().is_empty());
        Box::new(filled.map(|row| self.document(row.bytes).map_err(|error| row.reject(error))))
    }
}

#[cfg(test)]
mod tests {
    use super::Transcripts;
    use crate::sources::formats::tests::read;

    #[test]
    fn each_line_is_a_document_or_a_bad_row() {
        let rows = read(&Transcripts, "a1 I use Python.\n\na2\na3 It is fast.").unwrap();
        assert_eq!(rows, ["a1: I use Python.", "line 3: the line has no text after its id", "a3: It is fast."]);
    }
}
