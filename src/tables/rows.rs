//! These builders define the columns of each table, and fill them a row at a time.

use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::builder::{ArrayBuilder, BooleanBuilder, Int64Builder, StringBuilder, TimestampMillisecondBuilder};
use arrow_array::{
    ArrayRef, BooleanArray, FixedSizeListArray, Float32Array, Int32Array, ListArray, RecordBatch, StringArray,
};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_schema::{DataType, Field};

use super::RowGroup;
use crate::text::Word;

/// A column's name, its values, and whether it is nullable.
type Column<'a> = (&'a str, ArrayRef, bool);

fn required(name: &str, values: ArrayRef) -> Column<'_> {
    (name, values, false)
}

fn nullable(name: &str, values: ArrayRef) -> Column<'_> {
    (name, values, true)
}

fn built(mut builder: impl ArrayBuilder) -> ArrayRef {
    builder.finish()
}

fn integers(values: Vec<i32>) -> ArrayRef {
    Arc::new(Int32Array::from(values))
}

/// Returns the offsets of lists that end at `ends`.
fn list_offsets(mut ends: Vec<i32>) -> OffsetBuffer<i32> {
    ends.insert(0, 0);
    OffsetBuffer::new(ends.into())
}

fn lists(offsets: &OffsetBuffer<i32>, values: ArrayRef, mut present: NullBufferBuilder) -> ArrayRef {
    let element = Arc::new(Field::new("element", values.data_type().clone(), false));
    Arc::new(ListArray::new(element, offsets.clone(), values, present.finish()))
}

/// Encodes a row group of `source` and `doc_id`, which every table starts with, and the `further` columns.
fn encode(source: &str, doc_ids: StringBuilder, further: Vec<Column>) -> Result<RowGroup> {
    let sources = Arc::new(StringArray::new_repeated(source, doc_ids.len()));
    let keys = [required("source", sources), required("doc_id", built(doc_ids))];
    RowGroup::encode(&RecordBatch::try_from_iter_with_nullable(keys.into_iter().chain(further))?)
}

/// A post's metadata from a dump or an export. All of it is null for other documents.
#[derive(Default)]
pub struct PostColumns<'a> {
    pub post_type: Option<&'a str>,
    pub parent_id: Option<&'a str>,
    pub owner_id: Option<i64>,
    /// Milliseconds since 1970, in UTC.
    pub created: Option<i64>,
    pub score: Option<i64>,
    pub tags: Option<Vec<&'a str>>,
    pub license: Option<&'a str>,
    pub url: Option<String>,
}

pub struct DocumentRow<'a> {
    pub doc_id: &'a str,
    pub post: PostColumns<'a>,
    /// The name and the source text of each field.
    pub fields: Vec<(&'a str, &'a str)>,
}

pub struct DocumentRows<'a> {
    kept_fields: &'a [&'a str],
    rows: Vec<DocumentRow<'a>>,
}

impl<'a> DocumentRows<'a> {
    const OWN_COLUMNS: [&'static str; 10] =
        ["source", "doc_id", "post_type", "parent_id", "owner_id", "created", "score", "tags", "license", "url"];

    /// Refuses to keep a field under a name that the table uses itself.
    pub fn check_field_name(name: &str) -> Result<()> {
        let is_taken = Self::OWN_COLUMNS.iter().any(|own| own.eq_ignore_ascii_case(name));
        ensure!(!is_taken, "the documents table has its own column {name}; rename the input's text column");
        Ok(())
    }

    /// Creates the rows. Each of `kept_fields` becomes a column of source text.
    pub fn new(kept_fields: &'a [&'a str], rows: Vec<DocumentRow<'a>>) -> Self {
        DocumentRows { kept_fields, rows }
    }

    fn strings(&self, value: impl for<'r> Fn(&'r DocumentRow<'a>) -> Option<&'r str>) -> StringBuilder {
        let mut column = StringBuilder::new();
        column.extend(self.rows.iter().map(value));
        column
    }

    fn numbers(&self, value: fn(&PostColumns) -> Option<i64>) -> ArrayRef {
        let mut column = Int64Builder::new();
        column.extend(self.rows.iter().map(|row| value(&row.post)));
        built(column)
    }

    pub fn encode(self, source: &str) -> Result<RowGroup> {
        let (mut tags, mut tag_ends, mut has_tags) = (StringBuilder::new(), Vec::new(), NullBufferBuilder::new(0));
        let mut created = TimestampMillisecondBuilder::new();
        for DocumentRow { post, .. } in &self.rows {
            post.tags.iter().flatten().for_each(|tag| tags.append_value(tag));
            tag_ends.push(tags.len() as i32);
            has_tags.append(post.tags.is_some());
            created.append_option(post.created);
        }
        let mut columns = vec![
            nullable("post_type", built(self.strings(|row| row.post.post_type))),
            nullable("parent_id", built(self.strings(|row| row.post.parent_id))),
            nullable("owner_id", self.numbers(|post| post.owner_id)),
            nullable("created", built(created)),
            nullable("score", self.numbers(|post| post.score)),
            nullable("tags", lists(&list_offsets(tag_ends), built(tags), has_tags)),
            nullable("license", built(self.strings(|row| row.post.license))),
            nullable("url", built(self.strings(|row| row.post.url.as_deref()))),
        ];
        for kept in self.kept_fields {
            let texts =
                self.strings(|row| Some(row.fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(kept))?.1));
            columns.push(nullable(kept, built(texts)));
        }
        encode(source, self.strings(|row| Some(row.doc_id)), columns)
    }
}

#[derive(Default)]
pub struct SentenceRows {
    doc_ids: StringBuilder,
    fields: StringBuilder,
    indexes: Vec<i32>,
    texts: StringBuilder,
    quoted: BooleanBuilder,
    token_ends: Vec<i32>,
    tokens: StringBuilder,
    starts: Vec<i32>,
    ends: Vec<i32>,
    in_code: Vec<bool>,
    labels: Option<StringBuilder>,
}

impl SentenceRows {
    pub fn new(with_labels: bool) -> Self {
        SentenceRows { labels: with_labels.then(StringBuilder::new), ..Default::default() }
    }

    /// Adds a token to the sentence that the next [`Self::end_sentence`] ends.
    #[inline]
    pub fn push_token(&mut self, word: Word, start: u32, end: u32) {
        self.tokens.append_value(word.text);
        self.starts.push(start as i32);
        self.ends.push(end as i32);
        self.in_code.push(word.in_code);
    }

    /// Labels the first token that has no label yet.
    pub fn push_label(&mut self, label: &str) {
        self.labels.get_or_insert_default().append_value(label);
    }

    pub fn end_sentence(&mut self, doc_id: &str, field: &str, index: usize, text: &str, quoted: bool) {
        self.doc_ids.append_value(doc_id);
        self.fields.append_value(field);
        self.indexes.push(index as i32);
        self.texts.append_value(text);
        self.quoted.append_value(quoted);
        self.token_ends.push(self.starts.len() as i32);
    }

    pub fn encode(self, source: &str) -> Result<RowGroup> {
        let offsets = list_offsets(self.token_ends);
        let by_sentence = |values| lists(&offsets, values, NullBufferBuilder::new(0));
        let mut columns = vec![
            required("field", built(self.fields)),
            required("sentence", integers(self.indexes)),
            required("text", built(self.texts)),
            required("tokens", by_sentence(built(self.tokens))),
            required("starts", by_sentence(integers(self.starts))),
            required("ends", by_sentence(integers(self.ends))),
            required("in_code", by_sentence(Arc::new(BooleanArray::from(self.in_code)))),
            required("quoted", built(self.quoted)),
        ];
        columns.extend(self.labels.map(|labels| required("labels", by_sentence(built(labels)))));
        encode(source, self.doc_ids, columns)
    }
}

#[derive(Default)]
pub struct SnippetRows {
    doc_ids: StringBuilder,
    indexes: Vec<i32>,
    languages: StringBuilder,
    code: StringBuilder,
}

impl SnippetRows {
    pub fn push(&mut self, doc_id: &str, index: usize, language: Option<&str>, code: &str) {
        self.doc_ids.append_value(doc_id);
        self.indexes.push(index as i32);
        self.languages.append_option(language);
        self.code.append_value(code);
    }

    pub fn encode(self, source: &str) -> Result<RowGroup> {
        let columns = vec![
            required("snippet", integers(self.indexes)),
            nullable("language", built(self.languages)),
            required("code", built(self.code)),
        ];
        encode(source, self.doc_ids, columns)
    }
}

pub struct EntityRow<'a> {
    pub doc_id: &'a str,
    pub field: &'a str,
    pub sentence: usize,
    pub kind: &'a str,
    pub text: &'a str,
    pub start: u32,
    pub end: u32,
    pub score: f32,
}

#[derive(Default)]
pub struct EntityRows {
    doc_ids: StringBuilder,
    fields: StringBuilder,
    sentences: Vec<i32>,
    kinds: StringBuilder,
    texts: StringBuilder,
    starts: Vec<i32>,
    ends: Vec<i32>,
    scores: Vec<f32>,
    /// The columns of the software kind and the mention kind.
    type_parts: Option<[StringBuilder; 2]>,
}

impl EntityRows {
    /// With `split_types`, each half of a type such as `PlugIn_Usage` gets a column of its own.
    pub fn new(split_types: bool) -> Self {
        EntityRows { type_parts: split_types.then(Default::default), ..Default::default() }
    }

    pub fn push(&mut self, row: EntityRow) {
        self.doc_ids.append_value(row.doc_id);
        self.fields.append_value(row.field);
        self.sentences.push(row.sentence as i32);
        self.kinds.append_value(row.kind);
        self.texts.append_value(row.text);
        self.starts.push(row.start as i32);
        self.ends.push(row.end as i32);
        self.scores.push(row.score);
        if let Some([software, mention]) = &mut self.type_parts {
            let (first, second) = row.kind.split_once('_').unzip();
            software.append_option(first);
            mention.append_option(second);
        }
    }

    pub fn encode(self, source: &str) -> Result<RowGroup> {
        let mut columns = vec![
            required("field", built(self.fields)),
            required("sentence", integers(self.sentences)),
            required("type", built(self.kinds)),
            required("text", built(self.texts)),
            required("start", integers(self.starts)),
            required("end", integers(self.ends)),
            required("score", Arc::new(Float32Array::from(self.scores))),
        ];
        let type_parts = ["software_kind", "mention_kind"].into_iter().zip(self.type_parts.into_iter().flatten());
        columns.extend(type_parts.map(|(name, values)| nullable(name, built(values))));
        encode(source, self.doc_ids, columns)
    }
}

#[derive(Default)]
pub struct EmbeddingRows {
    doc_ids: StringBuilder,
    fields: StringBuilder,
    sentences: Vec<Option<i32>>,
    values: Vec<f32>,
    dimension: usize,
}

impl EmbeddingRows {
    pub fn new(dimension: usize) -> Self {
        EmbeddingRows { dimension, ..Default::default() }
    }

    /// Adds a vector. `sentence` has the sentence's field and index, and is `None` for a whole document.
    pub fn push(&mut self, doc_id: &str, sentence: Option<(&str, usize)>, vector: &[f32]) {
        self.doc_ids.append_value(doc_id);
        self.fields.append_option(sentence.map(|(field, _)| field));
        self.sentences.push(sentence.map(|(_, index)| index as i32));
        self.values.extend(vector);
    }

    pub fn encode(self, source: &str) -> Result<RowGroup> {
        let (element, values) = (Field::new("element", DataType::Float32, false), Float32Array::from(self.values));
        let vectors = FixedSizeListArray::try_new(Arc::new(element), self.dimension as i32, Arc::new(values), None)?;
        let columns = vec![
            nullable("field", built(self.fields)),
            nullable("sentence", Arc::new(Int32Array::from(self.sentences))),
            required("embedding", Arc::new(vectors)),
        ];
        encode(source, self.doc_ids, columns)
    }
}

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
