//! The default settings are GloVe's own, with the paper's dimension and cut-off.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::sources::vectors::MAX_DIMENSION;

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GloveSettings {
    pub dimension: usize,
    pub epochs: u64,
    pub learning_rate: f64,
    /// How far a word's context reaches to each side.
    pub window: usize,
    /// The count from which a pair has its full weight in the loss.
    pub x_max: f64,
    pub min_count: u64,
    pub max_words: usize,
    /// The minimum time between checkpoints, which are written between epochs.
    #[serde(skip_serializing)]
    pub checkpoint_seconds: u64,
}

impl Default for GloveSettings {
    fn default() -> Self {
        GloveSettings {
            dimension: 300,
            epochs: 25,
            learning_rate: 0.05,
            window: 10,
            x_max: 100.0,
            min_count: 5,
            max_words: 800_000,
            checkpoint_seconds: 300,
        }
    }
}

impl GloveSettings {
    pub fn check(&self) -> Result<()> {
        ensure!((1..=MAX_DIMENSION).contains(&self.dimension), "dimension must be from 1 to {MAX_DIMENSION}");
        ensure!((1..=1 << 20).contains(&self.epochs), "epochs must be from 1 to {}", 1 << 20);
        ensure!((1..=1000).contains(&self.window), "window must be from 1 to 1000");
        ensure!((1..=1 << 30).contains(&self.max_words), "max_words must be from 1 to {}", 1 << 30);
        ensure!(self.learning_rate > 0.0 && self.x_max > 0.0, "learning_rate and x_max must be above 0");
        Ok(())
    }
}
