//! An open label stands for any of several labels. It lets a tagger learn from data that has fewer types than it does.

use crate::nn::ops::{Chain, Concat, ConstantRows, CrossEntropy, Dropout, Matrix, Residual, ScaleRows, SplitRows};

/// This is added to the score of each label that a target rules out.
const RULED_OUT: f32 = -1e4;

/// The targets that follow a tagger's own labels, each with the labels that it allows.
#[derive(Default)]
pub struct OpenLabels(pub Vec<Vec<u32>>);

impl OpenLabels {
    /// Returns the ops that turn the words' scores into losses whose sum is the negative log probability that each word
    /// has a label that its target allows. The tagger has `labels` of its own.
    pub(super) fn cross_entropy(&self, targets: &[u32], labels: usize) -> Chain {
        let (mut masks, mut firsts) = (vec![RULED_OUT; targets.len() * labels], Vec::new());
        for (target, mask) in targets.iter().zip(masks.chunks_mut(labels)) {
            let allowed = (*target as usize).checked_sub(labels).map_or(std::slice::from_ref(target), |at| &self.0[at]);
            allowed.iter().for_each(|label| mask[*label as usize] = 0.0);
            firsts.push(allowed[0]);
        }
        // For any label in a set, -log P(set) = -log P(label) + log P(label | set).
        let branch = Chain::of(ConstantRows(Matrix::new(targets.len(), labels, masks)));
        let within = Chain::of(Residual { branch, dropout: Dropout::NONE }).then(CrossEntropy(firsts.clone()));
        Chain::of(Concat(vec![Chain::of(CrossEntropy(firsts)), within]))
            .then(SplitRows(2))
            .then(ScaleRows([1.0, -1.0].repeat(targets.len())))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::nn::{Batch, Runtime};

    #[test]
    fn an_open_target_is_met_by_any_of_its_labels() {
        let shares = [[0.5f32, 0.3, 0.2], [0.1, 0.6, 0.3]];
        let scores = Matrix::new(2, 3, shares.as_flattened().iter().map(|share| share.ln()).collect());
        let loss = Chain::of(ConstantRows(scores)).then(OpenLabels(vec![vec![1, 2]]).cross_entropy(&[3, 2], 3));
        let losses = loss.evaluate(&Arc::new(Batch::for_inference(Runtime::default()))).unwrap();
        assert!((losses.data.iter().sum::<f32>() + 0.5f32.ln() + 0.3f32.ln()).abs() < 1e-5);
    }
}
