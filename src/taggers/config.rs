//! How a token classifier reads and decodes, as its folder records it.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Calibration;

pub(super) const SHORTEST_WINDOW: usize = 8;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TaggerConfig {
    /// The most pieces in a sequence.
    pub window: usize,
    /// Whether inline code is read in backticks.
    pub markup: bool,
    pub crf: bool,
    /// Keeps each mention that is this likely. Without it, a sentence gets its likeliest labels.
    pub min_probability: Option<f64>,
    /// Whether a label's score is the sum of those of its parts, such as `B`, `PlugIn` and `Usage`.
    #[serde(default)]
    pub halves: bool,
    /// Whether a sequence gets its class at the words that decide it, and not at its first piece.
    #[serde(default)]
    pub read_at_words: bool,
    /// Whether the head reads ModernBERT's vectors as they are, and not through its masked-word head's first layer.
    #[serde(default)]
    pub plain_head: bool,
    /// Whether each piece's token type tells its word's letter case, its place in the word, and if it is inline code.
    #[serde(default)]
    pub word_shapes: bool,
    /// Whether a CPU infers in int8 unless `--precision` says otherwise.
    #[serde(default)]
    pub int8: bool,
    /// Turns the model's own probability of a mention into its score.
    pub calibration: Option<Calibration>,
}

impl TaggerConfig {
    pub fn check(&self) -> Result<()> {
        ensure!(self.window >= SHORTEST_WINDOW, "window must be at least {SHORTEST_WINDOW}");
        self.calibration.map(Calibration::check).transpose()?;
        TaggerConfig::check_min_probability(self.min_probability)
    }

    pub fn check_min_probability(least: Option<f64>) -> Result<()> {
        let is_probability = |least| (0.01..=1.0).contains(&least);
        ensure!(least.is_none_or(is_probability), "min_probability must be from 0.01 to 1");
        Ok(())
    }
}
