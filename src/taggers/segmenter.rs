//! The entity segmenter finds mentions of any type, from the encoder, word frequency and code markup.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::folder::{TaggerKind, TaggerMetadata};
use super::folds::folds;
use super::labelled::one_hot;
use super::{
    LabelledPost, Prediction, SegmenterFeatures, Tagger, TokenClassifier, WordFlags, without_markup, word_counts,
};
use crate::job::files;
use crate::lexical::GaussianBins;
use crate::nn::Runtime;
use crate::text::{Post, Word};

const FORMAT_VERSION: u32 = 1;
const FREQUENCIES_FILE: &str = "frequencies.json";
/// A training post's frequencies leave out its own tenth of the corpus. Otherwise no training word would be unseen.
const FREQUENCY_FOLDS: usize = 10;

/// Computes the segmenter's frequency and markup features.
#[derive(Serialize, Deserialize)]
pub struct SegmenterFeaturizer {
    format_version: u32,
    features: SegmenterFeatures,
    bins: GaussianBins,
    /// How often each word occurs in the training sentences.
    counts: BTreeMap<String, u64>,
}

impl SegmenterFeaturizer {
    /// Counts the words of `train`, and fills in the features of its posts.
    pub fn learn(features: SegmenterFeatures, train: &mut [LabelledPost]) -> Self {
        let counts = word_counts(train);
        let bins = GaussianBins::covering(counts.values().chain([&0]).map(|count| log_count(*count)));
        let featurizer = SegmenterFeaturizer { format_version: FORMAT_VERSION, features, bins, counts };
        for fold in folds(train.len(), FREQUENCY_FOLDS) {
            let own = word_counts(&train[fold.clone()]);
            for post in &mut train[fold] {
                post.features = featurizer.features_excluding(&post.sentences, &own);
                post.plain_features = featurizer.features_excluding(&without_markup(&post.sentences), &own);
            }
        }
        featurizer
    }

    /// Returns a row of features for each word.
    pub fn featurize(&self, post: &Post) -> Vec<f32> {
        self.features_excluding(post, &BTreeMap::new())
    }

    fn features_excluding(&self, post: &Post, left_out: &BTreeMap<String, u64>) -> Vec<f32> {
        let mut rows = Vec::new();
        for Word { text, in_code } in post.iter().flatten() {
            if self.features.frequency {
                let [all, own] = [&self.counts, left_out].map(|counts| counts.get(*text).copied().unwrap_or(0));
                rows.extend(self.bins.shares(log_count(all - own)));
            }
            if self.features.markup {
                rows.extend(one_hot(*in_code));
            }
        }
        rows
    }
}

fn log_count(count: u64) -> f32 {
    (count as f32).ln_1p()
}

pub struct Segmenter {
    pub classifier: TokenClassifier,
    pub featurizer: SegmenterFeaturizer,
}

impl Segmenter {
    /// The one type of its mentions.
    pub const TYPE: &str = "Entity";

    pub fn load(folder: &Path, runtime: Runtime) -> Result<Self> {
        let metadata = TaggerMetadata::read(folder)?;
        let TaggerKind::Segmenter { features } = metadata.kind else {
            bail!("{} holds another tagger; give a folder that segmenter wrote", folder.display())
        };
        Segmenter::open(folder, &metadata, features, runtime)
    }

    pub(super) fn open(
        folder: &Path,
        metadata: &TaggerMetadata,
        features: SegmenterFeatures,
        runtime: Runtime,
    ) -> Result<Self> {
        let featurizer = files::read_versioned(&folder.join(FREQUENCIES_FILE), FORMAT_VERSION)?;
        let classifier = TokenClassifier::load(folder, metadata, &features.fusion(), runtime)?;
        Ok(Segmenter { classifier, featurizer: SegmenterFeaturizer { features, ..featurizer } })
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        files::write(&folder.join(FREQUENCIES_FILE), serde_json::to_vec(&self.featurizer)?)?;
        let kind = TaggerKind::Segmenter { features: self.featurizer.features };
        self.classifier.save_as(kind, &[FREQUENCIES_FILE], folder)
    }

    /// Returns whether each word lies in a mention.
    pub fn flags(&self, posts: &[Post]) -> Result<Vec<WordFlags>> {
        Ok(self.tag(posts)?.iter().map(|post| post.iter().map(|word| word.label != 0).collect()).collect())
    }
}

impl Tagger for Segmenter {
    fn labels(&self) -> &[String] {
        self.classifier.labels()
    }

    fn tag(&self, posts: &[Post]) -> Result<Vec<Vec<Prediction>>> {
        self.classifier.tag_with(posts, &posts.iter().map(|post| self.featurizer.featurize(post)).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_training_word_that_only_its_own_post_has_looks_unseen() {
        let post = |text| vec![vec![Word { text: "the", in_code: false }, Word { text, in_code: true }]];
        let mut train = ["a", "b", "c"].map(|text| LabelledPost { sentences: post(text), ..Default::default() });
        let featurizer = SegmenterFeaturizer::learn(SegmenterFeatures { frequency: true, markup: true }, &mut train);
        let width = GaussianBins::COUNT + 2;
        let (unseen, seen) = (featurizer.featurize(&post("z")), featurizer.featurize(&post("a")));
        assert_eq!(train[0].features[width..], unseen[width..]);
        assert_ne!(train[0].features[width..], seen[width..]);
        assert_ne!(train[0].features[..width - 2], unseen[width..2 * width - 2]);
        assert_eq!(train[0].features[2 * width - 2..], [0.0, 1.0]);
        assert_eq!(train[0].plain_features[2 * width - 2..], [1.0, 0.0]);
    }
}
