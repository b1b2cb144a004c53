//! The default settings are fastText's own, except for the paper's dimension and the cap on words.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VectorSettings {
    pub dimension: u32,
    pub epochs: u32,
    pub learning_rate: f64,
    pub window: u32,
    pub negatives: u32,
    /// Words with a greater share of the text than this are skipped at random.
    pub subsampling: f64,
    pub min_count: u32,
    pub max_words: u32,
    pub buckets: u32,
    pub min_ngram: u32,
    pub max_ngram: u32,
    /// The minimum time between checkpoints, which are written between epochs.
    #[serde(skip_serializing)]
    pub checkpoint_seconds: u64,
}

impl Default for VectorSettings {
    fn default() -> Self {
        VectorSettings {
            dimension: 300,
            epochs: 5,
            learning_rate: 0.05,
            window: 5,
            negatives: 5,
            subsampling: 1e-4,
            min_count: 5,
            max_words: 500_000,
            buckets: 2_000_000,
            min_ngram: 3,
            max_ngram: 6,
            checkpoint_seconds: 300,
        }
    }
}

impl VectorSettings {
    pub fn check(&self) -> Result<()> {
        for (name, value, most) in [
            ("dimension", self.dimension, 1 << 16),
            ("epochs", self.epochs, 1 << 20),
            ("window", self.window, 1000),
            ("negatives", self.negatives, 1000),
            ("min_count", self.min_count, 1 << 30),
            ("max_words", self.max_words, 1 << 29),
            ("buckets", self.buckets, 1 << 30),
            ("max_ngram", self.max_ngram, 32),
            ("min_ngram", self.min_ngram, self.max_ngram),
        ] {
            ensure!((1..=most).contains(&value), "{name} must be from 1 to {most}");
        }
        ensure!(self.learning_rate > 0.0, "learning_rate must be above 0");
        ensure!(self.subsampling > 0.0, "subsampling must be above 0; at 1, no word is skipped");
        Ok(())
    }
}
