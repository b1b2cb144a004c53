//! Turns a text into a vector, by pooling an encoder's vectors over the text's pieces and scaling to length 1.

mod pooling;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::Serialize;

use self::pooling::{Pooled, Pooling};
use crate::lexical::Subwords;
use crate::nn::{Batch, Config, Encoder, Params, Runtime, runs_within};
use crate::taggers;

const MAX_WINDOW: usize = 512;

/// An encoder with its tokenizer and its pooling.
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
            params.quantize_on_load()?;
        }
        params.load(folder, encoder.config.family)?;
        Ok(Embedder { encoder, subwords, pooling: Pooling::read(folder)?, runtime })
    }

    pub fn dimensions(&self) -> usize {
        self.pooling.width(self.encoder.config.hidden_size)
    }

    /// Returns the pooling for a recipe to record, or `None` if it is the plain mean.
    pub fn custom_pooling(&self) -> Option<impl Serialize> {
        (self.pooling != Pooling::default()).then_some(&self.pooling)
    }

    /// Returns a vector for each text. A long text is read in several windows, so that all its pieces count.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let (specials, room) = (self.subwords.specials, self.encoder.config.longest_sequence().min(MAX_WINDOW) - 2);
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

    /// Encodes and pools one batch of windows. Each is its text's index and its pieces.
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
