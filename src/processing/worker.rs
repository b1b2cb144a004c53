//! Turns a chunk of input into a row group for each table.

use anyhow::Result;

use super::DocumentPipeline;
use super::bad_rows::{report, stop};
use super::embedder::EmbeddingQueue;
use super::summary::RowCounts;
use super::tagging::TaggingQueue;
use crate::job::Progress;
use crate::sources::{Chunk, Document, Format, Input, PostDetails, PostType};
use crate::tables::{DocumentRow, DocumentRows, PostColumns, RejectRows, RowGroup, SentenceRows, SnippetRows};
use crate::taggers::Tagger;
use crate::text::{Analyzer, Markup, Word};

pub struct ChunkOutput {
    /// In the order of [`DocumentPipeline::tables`].
    pub row_groups: Vec<RowGroup>,
    /// If rows were skipped.
    pub rejects: Option<RowGroup>,
    pub tally: RowCounts,
}

pub fn process_chunk(
    pipeline: &DocumentPipeline,
    input: &Input,
    chunk: &Chunk,
    kept_fields: &[&str],
    progress: &Progress,
) -> Result<ChunkOutput> {
    let Selected { documents, rejects, mut tally } = select(pipeline, input, chunk, usize::MAX)?;
    let (mut sentences, mut snippets) = (SentenceRows::new(pipeline.model.tagger().is_some()), SnippetRows::default());
    let (mut analyzer, mut tagging_queue) = (
        Analyzer::new(pipeline.model.tagger().map(Tagger::style).unwrap_or_default()),
        pipeline.model.tagger().map(TaggingQueue::new),
    );
    let mut queue = pipeline.model.embedder().map(|(embedder, unit)| EmbeddingQueue::new(embedder, unit));
    let (chunk_bytes, mut reported) = (chunk.bytes().len(), 0);
    for (done, document) in (1..).zip(&documents) {
        let (mut sentence_count, mut snippet_count, mut token_count) = (0, 0, 0);
        document.analyze(&mut analyzer, |field, analysis| {
            for sentence in &analysis.sentences {
                for token in &analysis.tokens[sentence.tokens.clone()] {
                    let word = Word { text: analysis.token_text(token), in_code: token.in_code };
                    sentences.push_token(word, token.start, token.end);
                }
                let text = analysis.sentence_text(sentence);
                sentences.end_sentence(&document.id, field, sentence_count, text, sentence.quoted);
                sentence_count += 1;
            }
            for snippet in &analysis.snippets {
                let (language, code) = (analysis.snippet_language(snippet), analysis.snippet_code(snippet));
                snippets.push(&document.id, snippet_count, language, code);
                snippet_count += 1;
            }
            token_count += analysis.tokens.len();
            tagging_queue.iter_mut().for_each(|tagging_queue| tagging_queue.add_field(field, analysis));
            queue.iter_mut().for_each(|queue| queue.add_field(field, analysis));
        });
        tally.count("sentences", sentence_count);
        tally.count("snippets", snippet_count);
        tally.count("tokens", token_count);
        tagging_queue.iter_mut().for_each(|tagging_queue| tagging_queue.end_document(&document.id));
        queue.iter_mut().for_each(|queue| queue.end_document(&document.id));
        let is_last = done == documents.len();
        match (&mut tagging_queue, &mut queue) {
            (Some(tagging_queue), _) if is_last || tagging_queue.is_full() => {
                tally.count("entities", tagging_queue.label(&mut sentences)?)
            }
            (_, Some(queue)) if is_last || queue.is_full() => tally.count("embeddings", queue.embed()?),
            _ => continue,
        }
        let reached = chunk_bytes * done / documents.len();
        progress.advance((reached - std::mem::replace(&mut reported, reached)) as u64);
    }
    let source = &input.source;
    let rows = documents.iter().map(|document| document_row(document, input.host())).collect();
    let mut row_groups =
        vec![DocumentRows::new(kept_fields, rows).encode(source)?, sentences.encode(source)?, snippets.encode(source)?];
    row_groups.extend(tagging_queue.map(|tagging_queue| tagging_queue.entities.encode(source)).transpose()?);
    row_groups.extend(queue.map(|queue| queue.rows.encode(source)).transpose()?);
    progress.advance((chunk_bytes - reported) as u64);
    Ok(ChunkOutput { row_groups, rejects: rejects.encode(source, &input.name)?, tally })
}

#[derive(Default)]
pub struct Selected<'a> {
    pub documents: Vec<Document<'a>>,
    rejects: RejectRows,
    pub tally: RowCounts,
}

/// The documents to keep, of the first `most_rows`. Every row is counted, as kept or by why it is not.
pub fn select<'a>(
    pipeline: &'a DocumentPipeline,
    input: &Input,
    chunk: &'a Chunk,
    most_rows: usize,
) -> Result<Selected<'a>> {
    let (Selected { mut documents, mut rejects, mut tally }, format) = (Selected::default(), chunk.format());
    for (at, row) in chunk.rows(&pipeline.columns).take(most_rows).enumerate() {
        let mut document = match row {
            Ok(document) => document,
            Err(bad_row) if !pipeline.skips_bad_rows => return Err(stop(&report(&bad_row, format))),
            Err(bad_row) => {
                let id = if format.is_one_document() { Some(&input.name) } else { bad_row.fault.id.as_ref() };
                rejects.push(id.map(String::as_str), bad_row.line, &bad_row.fault.cause);
                tally.count_bad_row(format!("{input}, {}", report(&bad_row, format)));
                continue;
            }
        };
        if format.is_one_document() {
            document.id = input.name.clone().into();
        }
        let with_deleted = chunk.orphans.binary_search(&at).is_ok().then_some("dropped_with_deleted_post");
        match pipeline.selection.reason_to_drop(&document, &input.source)?.or(with_deleted) {
            Some(reason) => tally.count(reason, 1),
            None => documents.push(document),
        }
    }
    for document in &documents {
        let undated = pipeline.selection.keeps_undated(document).then_some("no_date");
        let unreadable = document.has_unreadable_details.then_some("unreadable_details");
        [document.lack, undated, unreadable].into_iter().flatten().for_each(|oddity| tally.count(oddity, 1));
    }
    chunk.idle_rows().for_each(|name| tally.count(name, 1));
    tally.count("documents", documents.len());
    tally.add_readings(readings(chunk, &documents));
    Ok(Selected { documents, rejects, tally })
}

/// The columns and the markup that gave `documents`, in words.
fn readings(chunk: &Chunk, documents: &[Document]) -> Vec<String> {
    let mut fields = Vec::new();
    for field in documents.iter().flat_map(|document| &document.fields) {
        fields.extend(Some((&field.name, field.markup)).filter(|read| !fields.contains(read)));
    }
    let texts = fields.into_iter().map(|(name, markup)| match markup {
        Markup::Html => format!("{name} as HTML"),
        Markup::Markdown => format!("{name} as Markdown"),
        Markup::None => format!("{name} as plain text"),
    });
    let ids = match chunk.id_column() {
        Some(name) => format!("ids from {name}"),
        None if chunk.format() == Format::Tables => return vec!["stored sentences".to_owned()],
        None if chunk.format().is_xml() => "ids from Id".to_owned(),
        None if chunk.format().is_one_document() => "file names as ids".to_owned(),
        None => "row numbers as ids".to_owned(),
    };
    texts.chain([ids]).filter(|_| !documents.is_empty()).collect()
}

fn document_row<'a>(document: &'a Document, host: Option<&str>) -> DocumentRow<'a> {
    DocumentRow {
        doc_id: &document.id,
        post: document.post.as_ref().map(|post| post_columns(document, post, host)).unwrap_or_default(),
        fields: document.fields.iter().map(|field| (&*field.name, &*field.text)).collect(),
    }
}

fn post_columns<'a>(document: &Document, post: &'a PostDetails, host: Option<&str>) -> PostColumns<'a> {
    let path = match post.post_type {
        Some(PostType::Answer) => "a",
        Some(PostType::Comment) => "posts/comments",
        _ => "q",
    };
    PostColumns {
        post_type: post.post_type.map(PostType::name),
        parent_id: post.parent_id.as_deref(),
        owner_id: post.owner_id,
        created: document.created.known().map(|time| time.and_utc().timestamp_millis()),
        score: post.score,
        tags: post.tags(),
        license: post.license.as_deref(),
        url: host.zip(post.id).map(|(host, id)| format!("https://{host}/{path}/{id}")),
    }
}
