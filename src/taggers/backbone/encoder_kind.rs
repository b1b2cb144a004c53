//! Detects which kind of model a file or a folder holds.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::job::files;
use crate::nn::{BiLstmConfig, CONFIG_FILE, ElmoShape};
use crate::sources::vectors;
use crate::taggers::feature_crf::FeatureCrf;

/// The kinds of model that an `encoder` setting may name.
#[derive(Clone, Copy, PartialEq)]
pub enum EncoderKind {
    Transformer,
    WordVectors,
    Elmo,
}

impl EncoderKind {
    /// Detects the kind of the file or folder `encoder`.
    pub fn of(encoder: &Path) -> Result<Self> {
        if encoder.is_file() || !encoder.join(CONFIG_FILE).exists() && encoder.join(vectors::FILE).exists() {
            return Ok(EncoderKind::WordVectors);
        }
        let (model_type, shown) = (model_type(encoder)?, encoder.display());
        let is_tagger = [BiLstmConfig::MODEL_TYPE, FeatureCrf::MODEL_TYPE].contains(&model_type.as_str());
        ensure!(!is_tagger, "{shown} is a tagger that cannot be trained further; give a transformer, vectors or ELMo");
        Ok(if model_type == ElmoShape::MODEL_TYPE { EncoderKind::Elmo } else { EncoderKind::Transformer })
    }
}

/// Reads `model_type` from the folder's `config.json`.
pub(super) fn model_type(folder: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Typed {
        #[serde(default)]
        model_type: String,
    }
    Ok(files::read_json::<Typed>(&folder.join(CONFIG_FILE))?.model_type)
}
