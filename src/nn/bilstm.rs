//! The recurrent taggers' network: word vectors or ELMo, optional attention, and an LSTM in each direction.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::characters::{CharacterCnn, CharacterShape};
use super::config::Config;
use super::elmo::{Elmo, ElmoShape};
use super::fusion::{Fusion, FusionLayers, declare_attention_gru};
use super::names::{CLASSIFIER, CONFIG_FILE};
use super::ops::{
    Chain, Concat, Dropout, Frozen, Init, JoinRows, Linear, LookUp, Lstm, Norm, Param, Params, Residual, SelectRows,
    SplitRows, WeighRows, WeightedSum,
};
use crate::job::files;

const FORMAT_VERSION: u32 = 1;
const LARGEST_SIZE: usize = 4096;
/// Word vectors say nothing of an unknown word, so a small CNN reads its spelling.
const SPELLING_SIZE: usize = 64;
const SPELLING_FILTERS: [usize; 4] = [16, 32, 64, 64];

/// The kind and the size of a BiLSTM's input.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EmbeddingShape {
    Vectors { rows: usize, dimension: usize },
    Elmo(ElmoShape),
}

/// The contents of a BiLSTM tagger's `config.json`.
#[derive(Serialize, Deserialize)]
pub struct BiLstmConfig {
    model_type: String,
    format_version: u32,
    pub embedding: EmbeddingShape,
    /// The number of cells in each direction.
    cells: usize,
    dropout: f64,
    id2label: BTreeMap<usize, String>,
}

impl BiLstmConfig {
    pub const MODEL_TYPE: &str = "stackmill-bilstm";

    pub fn new(embedding: EmbeddingShape, cells: usize, dropout: f64, labels: &[String]) -> Self {
        let (model_type, id2label) = (Self::MODEL_TYPE.to_owned(), labels.iter().cloned().enumerate().collect());
        BiLstmConfig { model_type, format_version: FORMAT_VERSION, embedding, cells, dropout, id2label }
    }

    pub fn check_cells(cells: usize) -> Result<()> {
        ensure!((1..=LARGEST_SIZE).contains(&cells), "lstm_cells must be from 1 to {LARGEST_SIZE}");
        Ok(())
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(CONFIG_FILE);
        let config: BiLstmConfig = files::read_versioned(&path, FORMAT_VERSION)?;
        config.check().with_context(|| path.display().to_string())?;
        Ok(config)
    }

    fn check(&self) -> Result<()> {
        match &self.embedding {
            EmbeddingShape::Elmo(shape) => shape.check()?,
            EmbeddingShape::Vectors { dimension, .. } => {
                ensure!((1..=LARGEST_SIZE).contains(dimension), "the dimension must be from 1 to {LARGEST_SIZE}");
            }
        }
        Config::check_dropout(Some(self.dropout)).and(BiLstmConfig::check_cells(self.cells))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        files::write_json(&folder.join(CONFIG_FILE), self)
    }
}

enum Embedding {
    Vectors {
        table: Param,
        spelling: CharacterCnn,
    },
    /// `scores` has a number for each layer, and their softmax mixes the layers.
    Elmo {
        elmo: Elmo,
        scores: Param,
    },
}

pub struct BiLstm {
    embedding: Embedding,
    /// The norm brings the word vectors, or each of ELMo's layers, to one scale.
    norm: Chain,
    is_embedding_frozen: bool,
    dropout: Dropout,
    fusion: FusionLayers,
    recurrent: Chain,
    logits: Chain,
}

impl BiLstm {
    /// Declares the network. If `fusion` attends over the embeddings, the network also attends over a sentence's words.
    pub fn declare(config: &BiLstmConfig, fusion: &Fusion, params: &mut Params) -> Self {
        let name = |part: &str| format!("{CLASSIFIER}.{part}");
        let (embedding, normed, size) = match &config.embedding {
            EmbeddingShape::Vectors { rows, dimension } => {
                let table = params.declare("vectors.weight", &[*rows, *dimension], Init::Normal(0.3));
                let shape = CharacterShape { filters: SPELLING_FILTERS.into(), highways: 0, ..Default::default() };
                let spelling = CharacterCnn::declare(&name("spelling"), &shape, SPELLING_SIZE, params);
                (Embedding::Vectors { table, spelling }, *dimension, dimension + SPELLING_SIZE)
            }
            EmbeddingShape::Elmo(shape) => {
                let elmo = Elmo::declare(shape, 0.0, params);
                let scores = params.declare(&name("mix.weight"), &[shape.layers + 1, 1], Init::Constant(0.0));
                (Embedding::Elmo { elmo, scores }, shape.projection, 2 * shape.projection)
            }
        };
        let norm = Chain::of(Norm::declare(&name("embedding_norm"), normed, params));
        let ((layers, size), mut recurrent) = (FusionLayers::declare(fusion, size, params), Chain::default());
        if let Some(attention) = fusion.attention {
            let (states, score) = declare_attention_gru(&name("words"), size, attention, None, params);
            // With a residual and a norm, a word's own vector is not lost under two GRUs and an LSTM.
            let states = Chain::of(Residual { branch: states, dropout: Dropout::NONE });
            let norm = Chain::of(Norm::declare(&name("words.norm"), size, params));
            recurrent = states.then(Concat(vec![norm, score])).then(WeighRows);
        }
        let (cells, rate) = (config.cells, config.dropout as f32);
        let directions = [("lstm.forward", false), ("lstm.backward", true)]
            .map(|(part, reversed)| Chain::of(Lstm::declare(&name(part), size, cells, None, reversed, params)));
        BiLstm {
            embedding,
            norm,
            is_embedding_frozen: false,
            dropout: Dropout::new(rate, "embeddings"),
            fusion: layers,
            recurrent: recurrent.then(Concat(directions.into())).then(Dropout::new(rate, "head")),
            logits: Chain::of(Linear::declare(CLASSIFIER, 2 * cells, config.id2label.len(), params)),
        }
    }

    pub fn word_vectors(&self) -> Option<&Param> {
        match &self.embedding {
            Embedding::Vectors { table, .. } => Some(table),
            Embedding::Elmo { .. } => None,
        }
    }

    pub fn freeze_embedding(&mut self, params: &mut Params) {
        params.scale_rates(|slot| f32::from(slot.name.starts_with(CLASSIFIER)));
        self.is_embedding_frozen = true;
    }

    /// Returns the ops that compute the logits at `places`. Each token has an index into the word vectors in `rows`, a
    /// spelling, and a row of `features`.
    pub fn at(&self, places: Vec<usize>, rows: Vec<u32>, spellings: &[&[u8]], features: &[f32]) -> Chain {
        let embedded = match &self.embedding {
            Embedding::Vectors { table, spelling } => {
                let vectors = Chain::of(LookUp { table: table.clone(), indices: rows }).then(self.norm.clone());
                Chain::of(Concat(vec![vectors, spelling.chain(spellings)]))
            }
            Embedding::Elmo { elmo, scores } => {
                let (all, layers) = (elmo.all_layers(spellings), scores.shape().0);
                let all = if self.is_embedding_frozen { Chain::of(Frozen(all)) } else { all };
                let indices = (0..layers as u32).cycle().take(2 * layers * spellings.len()).collect();
                let scored = Concat(vec![self.norm.clone(), Chain::of(LookUp { table: scores.clone(), indices })]);
                all.then(SplitRows(2 * layers)).then(scored).then(WeightedSum(layers)).then(JoinRows(2))
            }
        };
        let fused = embedded.then(self.dropout).then(self.fusion.with(features));
        fused.then(self.recurrent.clone()).then(SelectRows(places)).then(self.logits.clone())
    }
}
