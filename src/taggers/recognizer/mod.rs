//! The code recognizer decides whether a word is code, without looking at its context.

mod baselines;
mod derived;
mod features;
mod training;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use baselines::FrequencyThreshold;
pub use derived::derive_lexicon;
pub use features::{LexicalFeatures, RecognizerInputs};
pub use training::RecognizerTraining;

use super::WordFlags;
use super::folder::Fingerprints;
use crate::job::files;
use crate::lexical::GaussianBins;
use crate::nn::ops::{Chain, Concat, ConstantRows, Gelu, Linear, Matrix};
use crate::nn::{Batch, Params, Runtime, WEIGHTS_FILE};
use crate::sources::lexicon::Lexicon;
use crate::text::Post;

const FORMAT_VERSION: u32 = 1;
const METADATA_FILE: &str = "recognizer.json";
const INFERENCE_WORDS: usize = 1024;

#[derive(Serialize, Deserialize)]
struct RecognizerMetadata {
    format_version: u32,
    inputs: RecognizerInputs,
    hidden: usize,
    bins: Vec<GaussianBins>,
    fingerprints: Fingerprints,
}

pub struct Recognizer {
    features: Arc<LexicalFeatures>,
    /// The bins of each log probability.
    bins: Vec<GaussianBins>,
    hidden: usize,
    params: Params,
    binned_layer: Option<Chain>,
    joined_layers: Chain,
}

/// The network's inputs for one word.
struct Encoded {
    binned: Vec<f32>,
    vector: Vec<f32>,
}

impl Recognizer {
    pub const LARGEST_HIDDEN: usize = 4096;

    /// Creates an untrained recognizer whose bins cover the words of `lexicon`.
    pub fn start(
        features: Arc<LexicalFeatures>,
        lexicon: &Lexicon,
        hidden: usize,
        seed: u64,
        runtime: Runtime,
    ) -> Result<Self> {
        let rows: Vec<Vec<f32>> = lexicon.keys().map(|word| features.log_probabilities(word)).collect();
        let cover = |column: usize| GaussianBins::covering(rows.iter().map(|row| row[column]));
        let bins = (0..features.log_probabilities("").len()).map(cover).collect();
        let recognizer = Recognizer::declare(features, bins, hidden, runtime)?;
        recognizer.params.initialize(seed);
        Ok(recognizer)
    }

    pub fn load(folder: &Path, runtime: Runtime) -> Result<Self> {
        let RecognizerMetadata { inputs, hidden, bins, fingerprints, .. } =
            files::read_versioned(&folder.join(METADATA_FILE), FORMAT_VERSION)?;
        fingerprints.check(folder)?;
        let features = LexicalFeatures::load(inputs, |name| folder.join(name))?;
        let recognizer = Recognizer::declare(Arc::new(features), bins, hidden, runtime)?;
        recognizer.params.load_plain(folder)?;
        Ok(recognizer)
    }

    fn declare(
        features: Arc<LexicalFeatures>,
        bins: Vec<GaussianBins>,
        hidden: usize,
        runtime: Runtime,
    ) -> Result<Self> {
        let (probabilities, dimension) = (features.log_probabilities("").len(), features.vector("").len());
        let fits = bins.len() == probabilities && probabilities + dimension > 0;
        ensure!(fits && (1..=Self::LARGEST_HIDDEN).contains(&hidden), "{METADATA_FILE} is damaged; restore it");
        let mut params = Params::new(runtime);
        let mut layer = |name, inputs, outputs| Chain::of(Linear::declare(name, inputs, outputs, &mut params));
        let binned_layer =
            (probabilities > 0).then(|| layer("binned", probabilities * GaussianBins::COUNT, hidden).then(Gelu));
        let joined = if binned_layer.is_some() { hidden + dimension } else { dimension };
        let joined_layers = layer("joined", joined, hidden).then(Gelu).then(layer("output", hidden, 1));
        Ok(Recognizer { features, bins, hidden, params, binned_layer, joined_layers })
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        self.params.save(folder)?;
        let parts = [self.features.copy_into(folder)?, vec![WEIGHTS_FILE]].concat();
        let metadata = RecognizerMetadata {
            format_version: FORMAT_VERSION,
            inputs: self.features.inputs,
            hidden: self.hidden,
            bins: self.bins.clone(),
            fingerprints: Fingerprints::of(folder, &parts)?,
        };
        files::write_json(&folder.join(METADATA_FILE), &metadata)
    }

    pub fn params(&self) -> &Params {
        &self.params
    }

    /// Returns whether each word's probability of being code is above one half.
    pub fn are_code(&self, words: &[&str]) -> Result<WordFlags> {
        let decide = |words: &[&str]| {
            let encoded: Vec<Encoded> = words.iter().map(|word| self.encode(word)).collect();
            let batch = Arc::new(Batch::for_inference(self.params.runtime()));
            let logits = self.logits(&encoded.iter().collect::<Vec<_>>()).evaluate(&batch)?;
            Ok(logits.data.into_iter().map(|logit| logit > 0.0).collect())
        };
        Ok(words.par_chunks(INFERENCE_WORDS).map(decide).collect::<Result<Vec<WordFlags>>>()?.concat())
    }

    /// Returns whether each word of each post is code.
    pub fn flags(&self, posts: &[Post]) -> Result<Vec<WordFlags>> {
        let distinct: BTreeSet<&str> = posts.iter().flatten().flatten().map(|word| word.text).collect();
        let distinct = Vec::from_iter(distinct);
        let is_code: BTreeMap<&str, bool> = distinct.iter().copied().zip(self.are_code(&distinct)?).collect();
        Ok(posts.iter().map(|post| post.iter().flatten().map(|word| is_code[word.text]).collect()).collect())
    }

    fn encode(&self, word: &str) -> Encoded {
        let probabilities = self.features.log_probabilities(word);
        let binned = self.bins.iter().zip(probabilities).flat_map(|(bins, value)| bins.shares(value)).collect();
        Encoded { binned, vector: self.features.vector(word) }
    }

    /// Returns the ops that compute a column with a logit for each of `words`, which must not be empty.
    fn logits(&self, words: &[&Encoded]) -> Chain {
        let given = |part: fn(&Encoded) -> &[f32]| {
            let rows = words.iter().flat_map(|word| part(word)).copied().collect();
            Chain::of(ConstantRows(Matrix::new(words.len(), part(words[0]).len(), rows)))
        };
        let binned = self.binned_layer.clone().map(|layer| given(|word| &word.binned).then(layer));
        let vectors = self.features.inputs.fasttext.then(|| given(|word| &word.vector));
        Chain::of(Concat(binned.into_iter().chain(vectors).collect())).then(self.joined_layers.clone())
    }
}
