//! The feature CRF (Tabassum et al., 2020, Appendix A) is a linear-chain CRF on word features, with no network.

mod features;
mod gazetteer;
mod training;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use features::FeatureGroups;
pub use gazetteer::Gazetteer;
pub use training::CrfTraining;

use super::decode::Decoder;
use super::folder::{TaggerKind, TaggerMetadata};
use super::{Prediction, Tagger, TaggerConfig};
use crate::job::files;
use crate::nn::CONFIG_FILE;
use crate::text::{Post, Word};

const FORMAT_VERSION: u32 = 1;
const MODEL_FILE: &str = "crf.json";

pub struct FeatureCrf {
    model: Model,
    labels: Vec<String>,
    min_probability: Option<f64>,
}

#[derive(Serialize, Deserialize)]
struct Model {
    format_version: u32,
    groups: FeatureGroups,
    tags: Gazetteer,
    mentions: Gazetteer,
    /// The labels and the nonzero weights of each feature.
    weights: BTreeMap<String, Vec<(usize, f32)>>,
    /// The transition scores, in the layout that [`crate::nn::Lattice`] takes.
    transitions: Vec<f32>,
}

impl FeatureCrf {
    pub(super) const MODEL_TYPE: &str = "stackmill-feature-crf";

    pub(super) fn open(folder: &Path, metadata: &TaggerMetadata) -> Result<Self> {
        let (path, labels) = (folder.join(MODEL_FILE), metadata.labels.clone());
        let model: Model = files::read_versioned(&path, FORMAT_VERSION)?;
        let fits = model.transitions.len() == (labels.len() + 1) * labels.len()
            && model.weights.values().flatten().all(|(label, _)| *label < labels.len());
        ensure!(
            fits,
            "{} has other labels than its folder; restore the files that were saved together",
            path.display()
        );
        Ok(FeatureCrf { model, labels, min_probability: metadata.config.min_probability })
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        files::write(&folder.join(MODEL_FILE), serde_json::to_vec(&self.model)?)?;
        let id2label = BTreeMap::from_iter(self.labels.iter().enumerate());
        files::write_json(
            &folder.join(CONFIG_FILE),
            &json!({"model_type": FeatureCrf::MODEL_TYPE, "id2label": id2label}),
        )?;
        // The CRF reads every sentence whole, and has no vocabulary apart from its weights.
        let (window, markup, min_probability) = (u32::MAX as usize, self.model.groups.markup, self.min_probability);
        let config = TaggerConfig { window, markup, crf: true, min_probability, ..Default::default() };
        TaggerMetadata::new(TaggerKind::FeatureCrf, config, &self.labels, String::new()).save(folder, &[MODEL_FILE])
    }

    /// Returns the model's sizes, for the manifest.
    pub fn counts(&self) -> [(&'static str, usize); 3] {
        let Model { tags, mentions, weights, .. } = &self.model;
        [
            ("weights", weights.values().map(Vec::len).sum()),
            ("known_tags", tags.len()),
            ("known_mentions", mentions.len()),
        ]
    }

    /// Returns a row of label scores for each word.
    fn scores(&self, words: &[Word]) -> Vec<f32> {
        let Model { groups, tags, mentions, weights, .. } = &self.model;
        let mut scores = vec![0.0; words.len() * self.labels.len()];
        for (row, names) in scores.chunks_exact_mut(self.labels.len()).zip(groups.word_features(words, tags, mentions))
        {
            names
                .iter()
                .filter_map(|name| weights.get(name))
                .flatten()
                .for_each(|(label, weight)| row[*label] += weight);
        }
        scores
    }
}

impl Tagger for FeatureCrf {
    fn labels(&self) -> &[String] {
        &self.labels
    }

    fn tag(&self, posts: &[Post]) -> Result<Vec<Vec<Prediction>>> {
        let decoder = Decoder::new(&self.labels, Some(&self.model.transitions), self.min_probability);
        Ok(posts
            .par_iter()
            .map(|post| post.iter().flat_map(|words| decoder.decode(&self.scores(words))).collect())
            .collect())
    }
}
