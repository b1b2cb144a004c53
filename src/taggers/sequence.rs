//! A sequence classifier is the token classifier's network, read at one piece of each sequence.

use std::path::Path;

use anyhow::{Result, ensure};

use super::TokenClassifier;
use super::folder::{TaggerKind, TaggerMetadata};
use super::windows::Window;
use crate::nn::{Fusion, Runtime};

pub struct SequenceClassifier(pub TokenClassifier);

impl SequenceClassifier {
    pub fn load(folder: &Path, runtime: Runtime) -> Result<Self> {
        let metadata = TaggerMetadata::read(folder)?;
        let is_own = matches!(metadata.kind, TaggerKind::SequenceClassifier);
        ensure!(is_own, "{} holds another model; restore the files that were saved together", folder.display());
        let classifier = TokenClassifier::load(folder, &metadata, &Fusion::default(), runtime)?;
        classifier.subwords()?;
        Ok(SequenceClassifier(classifier))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        fs_err::create_dir_all(folder)?;
        self.0.save_as(TaggerKind::SequenceClassifier, &[], folder)
    }

    /// Returns the class probabilities at each position where one of `sequences` is classified.
    pub(super) fn probabilities(&self, sequences: &[Window]) -> Result<Vec<Vec<f32>>> {
        let softmax = |scores: &[f32]| {
            let highest = scores.iter().copied().fold(f32::MIN, f32::max);
            let total: f32 = scores.iter().map(|score| (score - highest).exp()).sum();
            scores.iter().map(|score| (score - highest).exp() / total).collect()
        };
        Ok(self.0.scores(sequences)?.chunks(self.0.labels.len()).map(softmax).collect())
    }
}

/// Returns a window that is classified at the piece `at`.
pub(super) fn read_at(ids: Vec<u32>, at: usize) -> Window {
    Window { ids, word_starts: vec![at], sentence_lengths: vec![1], ..Window::default() }
}
