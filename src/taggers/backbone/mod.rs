//! The network under a token classifier: a transformer, or a BiLSTM over word vectors or ELMo.

mod recurrent;
mod transformer;

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;

use self::recurrent::Recurrent;
use self::transformer::Transformer;
use super::feature_crf::FeatureCrf;
use super::windows::Window;
use super::{ClassifierStart, TaggerConfig};
use crate::job::files;
use crate::lexical::Subwords;
use crate::nn::ops::Chain;
use crate::nn::{BiLstmConfig, CONFIG_FILE, Config, ElmoShape, Fusion, Params, Storage, WEIGHTS_FILE};
use crate::sources::vectors;
use crate::text::Post;

pub(super) trait Backbone: Send + Sync {
    /// Gives the declared parameters their first values and their rates.
    fn begin(&mut self, start: &ClassifierStart, params: &mut Params) -> Result<()>;

    fn load_weights(&self, params: &Params, folder: &Path) -> Result<()>;

    /// Returns the name of the file.
    fn save_weights(&self, params: &Params, folder: &Path, storage: Storage) -> Result<&'static str> {
        params.save_whole(folder, storage).map(|()| WEIGHTS_FILE)
    }

    /// Writes all but the weights. `class` is transformers' name for the model's task.
    fn save(&self, folder: &Path, class: &str) -> Result<()>;

    /// The fingerprint of what turns words into ids.
    fn vocabulary(&self) -> Result<String>;

    fn subwords(&self) -> Option<&Subwords>;

    /// `features` has a row for each word.
    fn windows(&self, post: &Post, features: &[f32], tagger_config: TaggerConfig) -> Result<Vec<Window>>;

    /// The id that hides a piece.
    fn mask(&self) -> u32;

    /// Gives the scores at `places` of a batch that holds `windows`.
    fn scores(&self, windows: &[&Window], places: Vec<usize>) -> Chain;
}

/// What a backbone is declared for.
pub(super) struct HeadSpec<'a> {
    pub labels: &'a [String],
    pub tagger_config: TaggerConfig,
    pub fusion: &'a Fusion,
}

/// What an `encoder` setting may name.
#[derive(Clone, Copy, PartialEq)]
pub enum EncoderKind {
    Transformer,
    WordVectors,
    Elmo,
}

impl EncoderKind {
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

fn model_type(folder: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Typed {
        #[serde(default)]
        model_type: String,
    }
    Ok(files::read_json::<Typed>(&folder.join(CONFIG_FILE))?.model_type)
}

pub(super) fn to_train(start: &ClassifierStart, purpose: &HeadSpec, params: &mut Params) -> Result<Box<dyn Backbone>> {
    Ok(match EncoderKind::of(start.encoder)? {
        EncoderKind::Transformer => Box::new(Transformer::to_train(start, purpose, params)?),
        _ if start.adapter_rank.is_some() => bail!("adapter_rank applies only to a transformer; leave it out"),
        kind => Box::new(Recurrent::to_train(kind, start, purpose, params)?),
    })
}

pub(super) fn of_tagger(folder: &Path, purpose: &HeadSpec, params: &mut Params) -> Result<Box<dyn Backbone>> {
    Ok(match model_type(folder)? == BiLstmConfig::MODEL_TYPE {
        true => Box::new(Recurrent::of_tagger(folder, purpose, params)?),
        false => Box::new(Transformer::declare(folder, Config::read(folder)?, None, purpose, params)?),
    })
}
