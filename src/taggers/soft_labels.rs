//! Soft labels are a teacher's probabilities for the words that it is uncertain about. A student is trained on them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::nn::ops::{Chain, CrossEntropy, ScaleRows, SelectRows};

/// A word whose label is at least this likely gets no soft labels.
pub(super) const CERTAIN: f64 = 0.99;
/// A label that is less likely than this is left out.
const NEGLIGIBLE: f32 = 0.004;

/// The probability of one label for one word.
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

/// A teacher's labels for one post.
#[derive(Default)]
pub struct TeacherOutput {
    /// For each word, an index into the teacher's labels.
    pub labels: Vec<usize>,
    /// The soft labels of the uncertain words, in word order.
    pub soft_labels: Vec<SoftLabel>,
}

/// Returns a word's soft labels, given the probability of each label. Those that are kept are scaled to add up to 1.
pub(super) fn of_word(word: usize, probabilities: impl Iterator<Item = f32>) -> impl Iterator<Item = SoftLabel> {
    let kept = Vec::from_iter((0..).zip(probabilities).filter(|(_, probability)| *probability >= NEGLIGIBLE));
    let total: f32 = kept.iter().map(|(_, probability)| probability).sum();
    kept.into_iter().map(move |(label, share)| SoftLabel { word: word as u32, label, probability: share / total })
}

/// Returns the soft labels of `words`, renumbered so that the first of those words is `first`.
pub(super) fn renumbered(all: &[SoftLabel], words: Range<usize>, first: usize) -> impl Iterator<Item = SoftLabel> {
    let [start, end] = [words.start, words.end].map(|word| all.partition_point(|soft| (soft.word as usize) < word));
    all[start..end].iter().map(move |soft| SoftLabel { word: soft.word - words.start as u32 + first as u32, ..*soft })
}

/// Returns the ops that turn the words' scores into losses whose sum is the cross-entropy. Each window has its words'
/// targets, and the soft labels that replace some of them.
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
        let of_window = Vec::from_iter(renumbered(&of_post, 1..3, 0));
        let loss = cross_entropy([(&[2][..], &[][..]), (&[1, 1], &of_window)].into_iter());
        let losses = Chain::of(ConstantRows(scores))
            .then(loss)
            .evaluate(&Arc::new(Batch::for_inference(Runtime::default())))
            .unwrap();
        let expected = -(0.2f32.ln() + 0.6f32.ln() + 0.75 * 0.2f32.ln() + 0.25 * 0.1f32.ln());
        assert!((losses.data.iter().sum::<f32>() - expected).abs() < 1e-4);
    }
}
