//! Taggers and the folder that holds one.

mod backbone;
mod calibration;
mod card;
mod classifier;
mod config;
mod decode;
mod ensemble;
mod export;
pub mod feature_crf;
mod fine_tuning;
mod folder;
mod folds;
mod halves;
mod labelled;
mod learning_on;
mod name_swaps;
pub mod recognizer;
mod segmenter;
mod sequence;
mod shapes;
mod shipped;
mod soft_labels;
mod softner;
pub mod somd;
mod student;
mod windows;

use anyhow::Result;

pub use backbone::EncoderKind;
pub use calibration::{Calibration, calibrate, scored_mentions};
pub use card::{ModelCard, ModelOrigin};
pub use classifier::{ClassifierStart, LstmSettings, TokenClassifier};
pub use config::TaggerConfig;
pub use ensemble::Ensemble;
pub use export::export;
pub use fine_tuning::{FineTuning, SamplerConfig};
pub use folder::{load, reads_word_shapes};
pub use folds::{OutOfFold, WordFlags, splits};
pub use labelled::{
    LabelledPost, gold_tags, label_set, predict, predict_with_features, sentences, word_counts, write_predictions,
};
pub use learning_on::EarlierTagger;
pub use name_swaps::NameTable;
pub use recognizer::Recognizer;
pub use segmenter::{Segmenter, SegmenterFeatures, WordDescriber};
pub use sequence::SequenceClassifier;
pub use shipped::{Shipped, TaggerFolder};
pub use soft_labels::{SoftLabel, TeacherOutput};
pub use softner::{AuxiliaryModels, Softner, SoftnerParts};
pub use student::{StudentShape, shrink};

use crate::nn::WEIGHTS_FILE;
use crate::text::{Post, Style, Word};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    /// An index into [`Tagger::labels`].
    pub label: usize,
    /// For a word in a mention, the probability that the whole mention is right, in span and type.
    pub probability: f32,
}

pub trait Tagger: Sync {
    /// The BIO labels.
    fn labels(&self) -> &[String];

    /// For each post, one prediction for each of its words, through all its sentences.
    /// A post's predictions do not depend on the other posts.
    fn tag(&self, posts: &[Post]) -> Result<Vec<Vec<Prediction>>>;

    /// As [`Self::tag`], for a student. A tagger that can, also says how it doubts.
    fn teach(&self, posts: &[Post]) -> Result<Vec<TeacherOutput>> {
        let labels = |post: Vec<Prediction>| post.iter().map(|word| word.label).collect();
        Ok(self
            .tag(posts)?
            .into_iter()
            .map(|post| TeacherOutput { labels: labels(post), ..TeacherOutput::default() })
            .collect())
    }

    /// How its training text was cut into tokens and sentences, and so how raw text must be.
    fn style(&self) -> Style {
        Style::StackOverflow
    }

    /// Of a tagger that is several models in a row, the score of each on gold input.
    fn stages_alone(&self, _: &[LabelledPost]) -> Result<Vec<somd::StageScore>> {
        Ok(Vec::new())
    }
}

/// The post as plain text would give it.
pub fn without_markup<'a>(post: &Post<'a>) -> Post<'a> {
    post.iter().map(|words| words.iter().map(|word| Word { in_code: false, ..*word }).collect()).collect()
}

fn one_hot(flag: bool) -> [f32; 2] {
    [f32::from(!flag), f32::from(flag)]
}

#[cfg(test)]
mod tests;
