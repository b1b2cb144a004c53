//! The keys of a job that belong to no one stage.

use serde::{Deserialize, Serialize};

use crate::job::Launch;

/// A job's top-level keys.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GlobalSettings {
    pub stages: Vec<String>,
    pub seed: u64,
    pub dump: Option<String>,
    pub data: Option<String>,
    /// A model whose pretraining the job continues: `pack` takes its tokenizer, and `pretrain` its weights.
    pub base_model: Option<String>,
    pub launch: Launch,
    pub tables: TableInputs,
}

/// What some rows of the papers' tables need beyond the job's own stages.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableInputs {
    bert_cased: String,
    bert_uncased: String,
    scibert: String,
    xlm_r: String,
    /// A file of word vectors.
    glove: String,
    /// A folder of tables from GitHub's text.
    github: String,
}

impl GlobalSettings {
    pub const KEYS: [&str; 7] = ["stages", "seed", "dump", "data", "base_model", "launch", "tables"];
    pub const PATH_KEYS: [&str; 3] = ["dump", "data", "base_model"];
}
