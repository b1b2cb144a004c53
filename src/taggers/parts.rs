//! These settings say which parts a composite tagger has. Its folder's metadata stores them.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::lexical::GaussianBins;
use crate::nn::{Feature, Fusion};

/// The size of the segmenter's embedding of code markup.
const MARKUP_SIZE: usize = 100;
const LARGEST_ATTENTION: usize = 4096;

/// The extra features that a segmenter reads.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SegmenterFeatures {
    pub frequency: bool,
    pub markup: bool,
}

impl SegmenterFeatures {
    pub fn fusion(self) -> Fusion {
        let frequency =
            self.frequency.then_some(Feature { width: GaussianBins::COUNT, size: Some(GaussianBins::COUNT) });
        let markup = self.markup.then_some(Feature { width: 2, size: Some(MARKUP_SIZE) });
        Fusion { features: frequency.into_iter().chain(markup).collect(), attention: None }
    }
}

/// The auxiliary models that SoftNER uses, and how it joins their output to the encoder's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SoftnerParts {
    pub recognizer: bool,
    pub segmenter: bool,
    /// The size of each direction of the GRU. Without it the embeddings are concatenated.
    pub attention: Option<usize>,
}

impl SoftnerParts {
    pub fn fusion(self) -> Result<Fusion> {
        let fits = self.attention.is_none_or(|size| (1..=LARGEST_ATTENTION).contains(&size));
        ensure!(fits, "the attention's size must be from 1 to {LARGEST_ATTENTION}");
        let count = usize::from(self.recognizer) + usize::from(self.segmenter);
        Ok(Fusion { features: vec![Feature { width: 2, size: None }; count], attention: self.attention })
    }
}

/// The stages that a SOMD tagger has, and how it combines them.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct SomdParts {
    /// Whether the extractor reads together those sentences of a post that reach it.
    pub context: bool,
    /// The minimum probability with which the filter passes a sentence. Without it there is no filter.
    pub threshold: Option<f32>,
    pub classifier: bool,
    /// Whether the mentions of one name in one post share their probabilities of each software kind.
    pub pool_names: bool,
    /// The weight of a typed extractor in the choice of a mention's type. The classifier has the rest.
    #[serde(default)]
    pub extractor_share: f32,
    /// The number of further models whose scores are averaged with the extractor's.
    #[serde(default)]
    pub partners: u8,
}

impl SomdParts {
    pub fn check(&self) -> Result<()> {
        ensure!(self.threshold.is_none_or(|least| (0.0..=1.0).contains(&least)), "threshold must be from 0 to 1");
        ensure!((0.0..=1.0).contains(&self.extractor_share), "extractor_share must be from 0 to 1");
        Ok(())
    }
}

/// This says which sentences the tagger of articles reads.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PapersParts {
    /// The least log-odds with which the filter passes a sentence. Without it, every sentence is read.
    pub threshold: Option<f32>,
}
