//! The code recognizer's features of a word are four language models' probabilities and a fastText vector.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::lexical::{LanguageModels, SubwordVectors};

const MODELS_FOLDER: &str = "lms";
const VECTORS_FOLDER: &str = "fasttext";

/// The feature groups that the recognizer uses.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecognizerInputs {
    pub word_models: bool,
    pub character_models: bool,
    pub fasttext: bool,
}

impl Default for RecognizerInputs {
    fn default() -> Self {
        RecognizerInputs { word_models: true, character_models: true, fasttext: true }
    }
}

impl RecognizerInputs {
    pub fn needs_language_models(self) -> bool {
        self.word_models || self.character_models
    }
}

/// The models that compute a word's features, each with the folder that it was loaded from.
pub struct LexicalFeatures {
    pub(super) inputs: RecognizerInputs,
    models: Option<(LanguageModels, PathBuf)>,
    vectors: Option<(SubwordVectors, PathBuf)>,
}

impl LexicalFeatures {
    /// Loads the models that `inputs` needs. `locate` returns the folder of the stage `lms` or `fasttext`.
    pub fn load(inputs: RecognizerInputs, locate: impl Fn(&str) -> PathBuf) -> Result<Self> {
        let models = inputs.needs_language_models().then(|| locate(MODELS_FOLDER));
        let vectors = inputs.fasttext.then(|| locate(VECTORS_FOLDER));
        Ok(LexicalFeatures {
            inputs,
            models: models.map(|folder| LanguageModels::load(&folder).map(|models| (models, folder))).transpose()?,
            vectors: vectors
                .map(|folder| SubwordVectors::load(&folder).map(|vectors| (vectors, folder)))
                .transpose()?,
        })
    }

    /// Copies the models into subfolders of `folder`, and returns the subfolders' names.
    pub(super) fn copy_into(&self, folder: &Path) -> Result<Vec<&'static str>> {
        let mut names = Vec::new();
        let mut add_folder = |name| {
            names.push(name);
            fs_err::create_dir_all(folder.join(name)).map(|()| folder.join(name))
        };
        if let Some((_, from)) = &self.models {
            LanguageModels::copy(from, &add_folder(MODELS_FOLDER)?)?;
        }
        if let Some((_, from)) = &self.vectors {
            SubwordVectors::copy(from, &add_folder(VECTORS_FOLDER)?)?;
        }
        Ok(names)
    }

    pub(super) fn log_probabilities(&self, word: &str) -> Vec<f32> {
        let Some((models, _)) = &self.models else { return Vec::new() };
        let [code, english, spelled_in_code, spelled_in_english] = models.log_probabilities(word);
        // A total would mostly measure the word's length, and a few long words would stretch the bins.
        let spelled = [spelled_in_code, spelled_in_english].map(|total| total / (word.chars().count() + 1) as f32);
        let pairs = self.inputs.word_models.then_some([code, english]).into_iter();
        pairs.chain(self.inputs.character_models.then_some(spelled)).flatten().collect()
    }

    pub(super) fn vector(&self, word: &str) -> Vec<f32> {
        self.vectors.as_ref().map(|(vectors, _)| vectors.vector(word)).unwrap_or_default()
    }
}
