//! A vector for each sentence or document: an encoder's vectors pooled over its pieces, and scaled to length 1.

mod pooling;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use rayon::prelude::*;
use serde::Serialize;

use self::pooling::{Pooled, Pooling};
use crate::lexical::Subwords;
use crate::nn::{Batch, Config, Encoder, Params, Runtime, runs_within};
use crate::tables::EmbeddingRows;
use crate::taggers;
use crate::text::Analysis;

const LONGEST_WINDOW: usize = 512;
/// Enough to keep many cores busy, and few enough for the progress bar to move.
const BYTES_AT_ONCE: usize = 128 << 10;

/// What gets a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// Each sentence
    Sentence,
    /// Each document, through all its fields
    Document,
}

pub struct Embedder {
    encoder: Encoder,
    subwords: Subwords,
    pooling: Pooling,
    runtime: Runtime,
}

impl Embedder {
    pub fn load(folder: &Path, runtime: Runtime) -> Result<Self> {
        let remedy = "give `base`, or an encoder such as sentence-transformers/all-MiniLM-L6-v2";
        ensure!(
            !taggers::reads_word_shapes(folder)?,
            "this tagger reads word shapes, which running text lacks; {remedy}"
        );
        let (config, subwords, mut params) = (Config::read(folder)?, Subwords::load(folder)?, Params::new(runtime));
        let fits = config.check_tokenizer(subwords.len()).and(config.check_length("a window", 3));
        fits.with_context(|| folder.display().to_string())?;
        let encoder = Encoder::declare(config, &mut params);
        if runtime.infers_in_int8(false) {
            params.round_as_read()?;
        }
        params.load(folder, encoder.config.family)?;
        Ok(Embedder { encoder, subwords, pooling: Pooling::read(folder)?, runtime })
    }

    pub fn dimensions(&self) -> usize {
        self.pooling.width(self.encoder.config.hidden_size)
    }

    /// For a recipe. None for the plain mean.
    pub fn own_pooling(&self) -> Option<impl Serialize> {
        (self.pooling != Pooling::default()).then_some(&self.pooling)
    }

    /// A long text is read in several windows, so that all its pieces count.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let (specials, room) = (self.subwords.specials, self.encoder.config.longest_sequence().min(LONGEST_WINDOW) - 2);
        let pieces = texts.par_iter().map(|text| self.subwords.encode_text(&self.pooling.prepared(text)));
        let pieces = pieces.collect::<Result<Vec<_>>>()?;
        let mut windows = Vec::new();
        for (text, ids) in pieces.iter().enumerate() {
            // A text with no pieces still gets a window, which holds only the special ones.
            let even = ids.len().div_ceil(ids.len().div_ceil(room).max(1));
            let parts = ids.chunks(even.max(1)).chain(ids.is_empty().then_some(&[][..]));
            windows.extend(parts.map(|ids| (text, [&[specials.cls], ids, &[specials.sep]].concat())));
        }
        let batches = runs_within(&windows, self.runtime.inference_pieces()?, |(_, ids)| ids.len());
        let pooled = batches.into_par_iter().map(|windows| self.pool(windows)).collect::<Result<Vec<_>>>()?;
        let mut pooled = pooled.into_iter().flatten();
        let vector = |own: &[(usize, Vec<u32>)]| {
            pooled.by_ref().take(own.len()).reduce(Pooled::joined).expect("each text has a window").into_vector()
        };
        windows.chunk_by(|a, b| a.0 == b.0).map(vector).collect()
    }

    fn pool(&self, windows: &[(usize, Vec<u32>)]) -> Result<Vec<Pooled>> {
        let mut batch = Batch::for_inference(self.runtime);
        for (_, ids) in windows {
            batch.push(ids, ids.len(), 0);
        }
        let batch = Arc::new(batch);
        let vectors = self.encoder.chain().evaluate(&batch)?;
        let rows = batch.sequences().map(|pieces| Vec::from_iter(pieces.map(|piece| vectors.row(piece))));
        Ok(rows.map(|rows| self.pooling.of_window(&rows)).collect())
    }
}

/// A sentence's field and index. A whole document has none.
type SentencePlace<'a> = Option<(&'a str, usize)>;

/// Gathers texts for an embedder.
pub struct EmbeddingQueue<'a> {
    embedder: &'a Embedder,
    unit: Unit,
    /// Each text with its document.
    waiting: Vec<(&'a str, SentencePlace<'a>, String)>,
    /// Of the document that the next [`Self::end_document`] ends.
    sentences: Vec<(&'a str, String)>,
    bytes: usize,
    pub rows: EmbeddingRows,
}

impl<'a> EmbeddingQueue<'a> {
    pub fn new(embedder: &'a Embedder, unit: Unit) -> Self {
        let rows = EmbeddingRows::new(embedder.dimensions());
        EmbeddingQueue { embedder, unit, waiting: Vec::new(), sentences: Vec::new(), bytes: 0, rows }
    }

    pub fn add_field(&mut self, name: &'a str, analysis: &Analysis) {
        self.bytes += analysis.prose.len();
        self.sentences.extend(analysis.sentences.iter().map(|own| (name, analysis.sentence_text(own).to_owned())));
    }

    pub fn end_document(&mut self, doc_id: &'a str) {
        let sentences = self.sentences.drain(..);
        if self.unit == Unit::Sentence {
            self.waiting.extend(sentences.enumerate().map(|(at, (field, text))| (doc_id, Some((field, at)), text)));
        } else if sentences.len() > 0 {
            self.waiting.push((doc_id, None, Vec::from_iter(sentences.map(|(_, text)| text)).join(" ")));
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= BYTES_AT_ONCE
    }

    /// Turns the waiting texts into rows, and gives their number.
    pub fn embed(&mut self) -> Result<usize> {
        let (waiting, _) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.bytes));
        let vectors = self.embedder.embed(&Vec::from_iter(waiting.iter().map(|(_, _, text)| text.as_str())))?;
        waiting.iter().zip(vectors).for_each(|((doc_id, place, _), vector)| self.rows.push(doc_id, *place, &vector));
        Ok(waiting.len())
    }
}
