//! Turns a chunk of input into a row group for each table.

use anyhow::Result;

use super::Mill;
use super::embedder::EmbeddingQueue;
use super::labeller::Labeller;
use super::summary::Tally;
use crate::job::Progress;
use crate::sources::{BadRow, Chunk, Document, Input, PostDetails, PostType};
use crate::tables::{DocumentRow, DocumentRows, PostColumns, RowGroup, SentenceRows, SnippetRows};
use crate::taggers::Tagger;
use crate::text::{Analyzer, Word};

pub struct Ground {
    /// In the order of [`Mill::tables`].
    pub row_groups: Vec<RowGroup>,
    pub tally: Tally,
}

pub fn grind(mill: &Mill, input: &Input, chunk: &Chunk, kept_fields: &[&str], progress: &Progress) -> Result<Ground> {
    let mut tally = Tally::default();
    let documents = select(mill, input, chunk, &mut tally);
    let (mut sentences, mut snippets) = (SentenceRows::new(mill.tagger.is_some()), SnippetRows::default());
    let (mut analyzer, mut labeller) =
        (Analyzer::new(mill.tagger.map(Tagger::style).unwrap_or_default()), mill.tagger.map(Labeller::new));
    let mut queue = mill.embedder.map(EmbeddingQueue::new);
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
            labeller.iter_mut().for_each(|labeller| labeller.add_field(field, analysis));
            queue.iter_mut().for_each(|queue| queue.add_field(field, analysis));
        });
        tally.count("sentences", sentence_count);
        tally.count("snippets", snippet_count);
        tally.count("tokens", token_count);
        labeller.iter_mut().for_each(|labeller| labeller.end_document(&document.id));
        queue.iter_mut().for_each(|queue| queue.end_document(&document.id));
        let is_last = done == documents.len();
        match (&mut labeller, &mut queue) {
            (Some(labeller), _) if is_last || labeller.is_full() => {
                tally.count("entities", labeller.label(&mut sentences)?)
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
    row_groups.extend(labeller.map(|labeller| labeller.entities.encode(source)).transpose()?);
    row_groups.extend(queue.map(|queue| queue.rows.encode(source)).transpose()?);
    progress.advance((chunk_bytes - reported) as u64);
    Ok(Ground { row_groups, tally })
}

/// The documents to keep. Every row is counted, as kept or by why it is not.
pub fn select<'a>(mill: &'a Mill, input: &Input, chunk: &'a Chunk, tally: &mut Tally) -> Vec<Document<'a>> {
    let mut documents = Vec::new();
    for row in chunk.rows(&mill.columns) {
        match row {
            Err(BadRow { line, fault }) => {
                tally.count_bad_row(format!("{input}, {} {line}: {fault}", chunk.format().unit()))
            }
            Ok(mut document) if chunk.format().is_one_document() => {
                document.id = input.name.clone().into();
                documents.push(document);
            }
            Ok(document) => {
                match document.post.as_ref().and_then(|post| mill.selection.reason_to_drop(post, &input.source)) {
                    Some(reason) => tally.count(reason, 1),
                    None => documents.push(document),
                }
            }
        }
    }
    documents.iter().filter_map(|document| document.lack).for_each(|lack| tally.count(lack, 1));
    (0..chunk.empty_rows()).for_each(|_| tally.count("dropped_empty_row", 1));
    tally.count("documents", documents.len());
    documents
}

fn document_row<'a>(document: &'a Document, host: Option<&str>) -> DocumentRow<'a> {
    DocumentRow {
        doc_id: &document.id,
        post: document.post.as_ref().map(|post| post_columns(post, host)).unwrap_or_default(),
        fields: document.fields.iter().map(|field| (&*field.name, &*field.text)).collect(),
    }
}

fn post_columns<'a>(post: &'a PostDetails, host: Option<&str>) -> PostColumns<'a> {
    let path = match post.post_type {
        PostType::Answer => "a",
        PostType::Comment => "posts/comments",
        _ => "q",
    };
    PostColumns {
        post_type: Some(post.post_type.name()),
        parent_id: post.parent_id.as_deref(),
        owner_id: post.owner_id,
        created: post.created.map(|time| time.and_utc().timestamp_millis()),
        score: post.score,
        tags: post.tags(),
        license: post.license.as_deref(),
        url: host.map(|host| format!("https://{host}/{path}/{}", post.id)),
    }
}
