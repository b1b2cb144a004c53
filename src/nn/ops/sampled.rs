//! The scores of a sampled softmax.

use rayon::prelude::*;

use super::product::{Addend, Threading};
use super::{Matrix, Op, Param, Tape, math};

/// The score of a sample that is the row's own target.
const LEFT_OUT: f32 = -1e30;

/// Returns each row's products with the table's rows for all `samples`, and last with the row for its own target. A
/// cross-entropy must follow, because that gives no gradient to a sample that was left out.
pub struct SampledScores {
    pub table: Param,
    pub samples: Classes,
    pub targets: Classes,
}

/// Some classes of the softmax, as rows of its table.
#[derive(Clone, Default)]
pub struct Classes {
    pub rows: Vec<u32>,
    /// Each class's offset is added to its scores.
    pub offsets: Vec<f32>,
}

impl Op for SampledScores {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        let (count, sampled) = (self.samples.rows.len(), self.table.gather_rows(&self.samples.rows));
        let (mut scores, own) = (Matrix::from_pool(input.rows, count + 1), self.table.gather_rows(&self.targets.rows));
        let (addend, out) = (Addend::Bias(&self.samples.offsets), scores.view_mut().take_columns(count));
        tape.batch.kernel.multiply(input.view(), sampled.view().t(), addend, out, Threading::All);
        tape.batch.count_product(input.rows, count, input.columns);
        scores.par_rows_mut().zip_eq(&self.targets.rows).enumerate().for_each(|(row, (scores, target))| {
            for (score, sample) in scores.iter_mut().zip(&self.samples.rows) {
                *score = if sample == target { LEFT_OUT } else { *score };
            }
            scores[count] = self.targets.offsets[row] + math::sum_pairs(input.row(row), own.row(row), |a, b| a * b);
        });
        [input, sampled, own].into_iter().for_each(|kept| tape.save(kept));
        scores
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let [mut result, mut sampled, mut input] = [(); 3].map(|()| tape.restore());
        let (count, kernel) = (sampled.rows, tape.batch.kernel);
        let grad_sampled = gradient.view().block(0..gradient.rows, 0..count);
        let scale = |(row, values): (usize, &mut [f32])| math::scale(values, gradient.row(row)[count]);
        result.par_rows_mut().enumerate().for_each(scale);
        kernel.multiply(grad_sampled, sampled.view(), Addend::Output, result.view_mut(), Threading::All);
        kernel.multiply(grad_sampled.t(), input.view(), Addend::Zero, sampled.view_mut(), Threading::All);
        tape.batch.count_product(2 * input.rows, count, input.columns);
        input.par_rows_mut().enumerate().for_each(scale);
        self.table.add_to_rows(&self.samples.rows, &sampled);
        self.table.add_to_rows(&self.targets.rows, &input);
        result
    }
}
