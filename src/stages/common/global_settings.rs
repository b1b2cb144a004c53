//! Defines the keys of a job that belong to no single stage.

use serde::{Deserialize, Serialize};

use crate::job::Launch;

/// These are a job's top-level keys.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GlobalSettings {
    pub stages: Vec<String>,
    pub seed: u64,
    pub dump: Option<String>,
    pub data: Option<String>,
    /// The job continues this model's pretraining: `pack` takes its tokenizer, and `pretrain` its weights.
    pub base_model: Option<String>,
    pub launch: Launch,
    pub tables: TableInputs,
}

/// Some rows of the papers' tables need these inputs, beyond the job's own stages.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableInputs {
    bert_cased: String,
    bert_uncased: String,
    scibert: String,
    xlm_r: String,
    /// This names a file of word vectors.
    glove: String,
    /// This names a folder of tables made from GitHub's text.
    github: String,
}

impl GlobalSettings {
    pub const KEYS: [&str; 7] = ["stages", "seed", "dump", "data", "base_model", "launch", "tables"];
    /// `--set` takes the values of these keys as text, even if they look like numbers.
    pub const PATH_KEYS: [&str; 3] = ["dump", "data", "base_model"];
}
