//! Softmax and negative log likelihood in one op.

use rayon::prelude::*;

use super::{Matrix, Op, Tape, math};

/// Takes a row of logits for each of these targets, and returns a column of losses.
pub struct CrossEntropy(pub Vec<u32>);

impl Op for CrossEntropy {
    fn forward(&self, mut logits: Matrix, tape: &mut Tape) -> Matrix {
        let losses = logits.par_rows_mut().zip_eq(&self.0).map(|(row, target)| {
            let logit = row[*target as usize];
            let log_total = math::softmax(row, 1.0);
            row[*target as usize] -= 1.0;
            log_total - logit
        });
        let losses = Matrix::new(self.0.len(), 1, losses.collect());
        tape.save(logits);
        losses
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let mut derivatives = tape.restore();
        let rows = derivatives.par_rows_mut().zip(&*gradient.data).filter(|(_, weight)| **weight != 1.0);
        rows.for_each(|(row, weight)| math::scale(row, *weight));
        derivatives
    }
}
