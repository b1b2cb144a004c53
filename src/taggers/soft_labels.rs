//! Soft labels: a teacher's probabilities for the words that it has doubts about, and the loss that learns from them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::nn::ops::{Chain, CrossEntropy, ScaleRows, SelectRows};

/// A word whose label is at least this likely has only that label.
pub(super) const CERTAIN: f64 = 0.99;
/// A label that is less likely is left out.
const NEGLIGIBLE: f32 = 0.004;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(u32, u32, f32)", into = "(u32, u32, f32)")]
pub struct SoftLabel {
    /// The word's index in its post or window.
    pub word: u32,
    pub label: u32,
    pub probability: f32,
}

impl From<(u32, u32, f32)> for SoftLabel {
    fn from((word, label, probability): (u32, u32, f32)) -> Self {
        SoftLabel { word, label, probability }
    }
}

impl From<SoftLabel> for (u32, u32, f32) {
    fn from(soft: SoftLabel) -> Self {
        (soft.word, soft.label, soft.probability)
    }
}

/// What a teacher says of one post.
#[derive(Default)]
pub struct TeacherOutput {
    /// For each word, an index into the teacher's labels.
    pub labels: Vec<usize>,
    /// In the order of the words.
    pub soft_labels: Vec<SoftLabel>,
}

/// `probabilities` has one for each label. Those that are kept add up to 1.
pub(super) fn of_word(word: usize, probabilities: impl Iterator<Item = f32>) -> impl Iterator<Item = SoftLabel> {
    let kept = Vec::from_iter((0..).zip(probabilities).filter(|(_, probability)| *probability >= NEGLIGIBLE));
    let total: f32 = kept.iter().map(|(_, probability)| probability).sum();
    kept.into_iter().map(move |(label, share)| SoftLabel { word: word as u32, label, probability: share / total })
}

/// The soft labels of `words`, renumbered so that the first of those words is `first`.
pub(super) fn moved(all: &[SoftLabel], words: Range<usize>, first: usize) -> impl Iterator<Item = SoftLabel> {
    let [start, end] = [words.start, words.end].map(|word| all.partition_point(|soft| (soft.word as usize) < word));
    all[start..end].iter().map(move |soft| SoftLabel { word: soft.word - words.start as u32 + first as u32, ..*soft })
}

/// From the words' scores to losses that add up to their cross-entropy. Each window has its words' targets, and the
/// soft labels that replace some of them.
pub(super) fn cross_entropy<'a>(windows: impl Iterator<Item = (&'a [u32], &'a [SoftLabel])>) -> Chain {
    let (mut terms, mut row) = (Vec::new(), 0);
    for (targets, mut soft_labels) in windows {
        for (word, target) in (0..).zip(targets) {
            let count = soft_labels.iter().take_while(|soft| soft.word == word).count();
            let own = soft_labels.split_off(..count).expect("so many were counted");
            terms.extend(own.iter().map(|soft| (row, soft.label, soft.probability)));
            terms.extend(own.is_empty().then_some((row, *target, 1.0)));
            row += 1;
        }
    }
    let (rows, labels, weights) = terms.into_iter().collect();
    Chain::of(SelectRows(rows)).then(CrossEntropy(labels)).then(ScaleRows(weights))
}

#[cfg(test)]
mod tests {
    use crate::nn::Runtime;
    use std::sync::Arc;

    use super::*;
    use crate::nn::Batch;
    use crate::nn::ops::{ConstantRows, Matrix};

    #[test]
    fn the_loss_is_the_cross_entropy_with_the_teachers_probabilities() {
        let student = [[0.5f32, 0.3, 0.2], [0.1, 0.6, 0.3], [0.7, 0.2, 0.1]];
        let scores = Matrix::new(3, 3, student.as_flattened().iter().map(|share| share.ln()).collect());
        let of_post = Vec::from_iter(of_word(2, [0.001, 0.75, 0.25].into_iter()));
        let of_window = Vec::from_iter(moved(&of_post, 1..3, 0));
        let loss = cross_entropy([(&[2][..], &[][..]), (&[1, 1], &of_window)].into_iter());
        let losses = Chain::of(ConstantRows(scores))
            .then(loss)
            .evaluate(&Arc::new(Batch::for_inference(Runtime::default())))
            .unwrap();
        let expected = -(0.2f32.ln() + 0.6f32.ln() + 0.75 * 0.2f32.ln() + 0.25 * 0.1f32.ln());
        assert!((losses.data.iter().sum::<f32>() - expected).abs() < 1e-4);
    }
}
