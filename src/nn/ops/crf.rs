//! The loss of a linear-chain CRF.

use std::ops::Range;

use rayon::prelude::*;

use super::{Lattice, Matrix, Op, Param, Tape, math};

/// Takes a row of label scores for each word, and returns a column with each sentence's negative log likelihood.
pub struct CrfLoss {
    pub transitions: Param,
    pub labels: Vec<String>,
    pub targets: Vec<u32>,
    /// The sentences cover the words in order.
    pub sentences: Vec<Range<usize>>,
}

impl CrfLoss {
    /// Returns the loss, and its gradients by the sentence's scores and by the transitions.
    fn of_sentence(lattice: &Lattice, scores: &[f32], targets: &[u32]) -> (f32, Vec<f32>, Vec<f32>) {
        let labels = lattice.labels();
        // A window may start inside a long sentence, and so inside a mention.
        let starts_mid_sentence = !lattice.may_open(targets[0] as usize);
        let posterior = lattice.posterior(scores, starts_mid_sentence);
        let mut grad_scores: Vec<f32> =
            (0..scores.len()).map(|at| posterior.of(at / labels, at % labels) as f32).collect();
        let mut grad_transitions = posterior.expected_transitions();
        let (mut loss, mut from) = (posterior.log_total(), (!starts_mid_sentence).then_some(labels));
        for (word, label) in targets.iter().map(|label| *label as usize).enumerate() {
            loss -= f64::from(scores[word * labels + label]);
            grad_scores[word * labels + label] -= 1.0;
            if let Some(from) = from.replace(label) {
                loss -= lattice.weight(from, label).ln();
                grad_transitions[from * labels + label] -= 1.0;
            }
        }
        (loss as f32, grad_scores, grad_transitions)
    }
}

impl Op for CrfLoss {
    fn forward(&self, scores: Matrix, tape: &mut Tape) -> Matrix {
        let (labels, count) = (scores.columns, self.sentences.len());
        let lattice = Lattice::new(&self.labels, Some(&self.transitions.values()));
        let of_sentence = |words: &Range<usize>| {
            let own = &scores.data[words.start * labels..words.end * labels];
            CrfLoss::of_sentence(&lattice, own, &self.targets[words.clone()])
        };
        let found: Vec<_> = self.sentences.par_iter().map(of_sentence).collect();
        let (losses, grad_scores, grad_transitions): (Vec<_>, Vec<_>, Vec<_>) = found.into_iter().collect();
        tape.save(Matrix::new(scores.rows, labels, grad_scores.concat()));
        tape.save(Matrix::new(count, (labels + 1) * labels, grad_transitions.concat()));
        Matrix::new(count, 1, losses)
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let (mut grad_transitions, mut grad_scores) = (tape.restore(), tape.restore());
        let labels = grad_scores.columns;
        for (sentence, (words, weight)) in self.sentences.iter().zip(gradient.data).enumerate() {
            math::scale(&mut grad_scores.data[words.start * labels..words.end * labels], weight);
            math::scale(grad_transitions.row_mut(sentence), weight);
        }
        self.transitions.add_gradient(|sums| math::add_column_sums(sums, &grad_transitions.data, None));
        grad_scores
    }
}
