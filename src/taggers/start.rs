//! These settings say where a token classifier's training starts.

use std::path::Path;

use crate::nn::Runtime;

/// The encoder that a classifier's training starts from, and the learning rates of its parts.
pub struct ClassifierStart<'a> {
    pub encoder: &'a Path,
    /// The encoder's name on the hub, if it came from there.
    pub hub_name: Option<&'a str>,
    /// Trains adapters of this rank in place of the encoder's matrices.
    pub adapter_rank: Option<usize>,
    pub random_weights: bool,
    /// Keeps only this many of the encoder's lowest layers.
    pub layers: Option<usize>,
    pub dropout: Option<f64>,
    pub head_rate_factor: f32,
    pub layer_decay: f32,
    pub freeze_layers: usize,
    pub freeze_word_embeddings: bool,
    /// This is `None` if the encoder must be a transformer.
    pub lstm: Option<LstmSettings>,
    pub seed: u64,
    pub runtime: Runtime,
}

/// The settings of the BiLSTM over word vectors or ELMo.
#[derive(Clone, Copy, Default)]
pub struct LstmSettings {
    pub cells: Option<usize>,
    pub max_vectors: Option<usize>,
}
