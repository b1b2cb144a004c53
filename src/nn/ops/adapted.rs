//! A linear layer with low-rank adapters (LoRA; Hu et al., 2021).

use rayon::prelude::*;

use super::product::{Addend, Threading};
use super::{Batch, Linear, Matrix, Op, Param, Tape};

/// An adapter, which adds `input × downᵀ × upᵀ` to a layer's outputs.
pub struct LowRank {
    /// The down projection has a row for each unit of rank.
    pub down: Param,
    /// The up projection has a row for each output.
    pub up: Param,
}

pub struct AdaptedLinear {
    pub base: Linear,
    /// Each adapter serves the next equal share of the outputs, such as BERT's query, key or value.
    pub adapters: Vec<LowRank>,
}

impl LowRank {
    /// Counts the operations of `passes` through both matrices.
    pub(super) fn count_products(&self, passes: usize, rows: usize, batch: &Batch) {
        let ((outputs, rank), inputs) = (self.up.shape(), self.down.shape().1);
        batch.count_product(passes * rows, rank, inputs + outputs);
    }
}

impl Op for AdaptedLinear {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        let (kernel, mut output) = (tape.batch.kernel, self.base.forward(input.par_clone(), tape));
        let mut shares = output.view_mut();
        for adapter @ LowRank { down, up } in &self.adapters {
            let ((outputs, rank), rows) = (up.shape(), input.rows);
            let mut low = Matrix::zeros(rows, rank);
            down.with_view(|down| {
                kernel.multiply(input.view(), down.t(), Addend::Zero, low.view_mut(), Threading::All)
            });
            let share = shares.take_columns(outputs);
            up.with_view(|up| kernel.multiply(low.view(), up.t(), Addend::Output, share, Threading::All));
            adapter.count_products(1, rows, &tape.batch);
            tape.save(low);
        }
        tape.save(input);
        output
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let (kernel, input) = (tape.batch.kernel, tape.restore());
        let mut grad_lows = Vec::new();
        for (at, adapter @ LowRank { down, up }) in self.adapters.iter().enumerate().rev() {
            let (mut low, outputs) = (tape.restore(), up.shape().0);
            let share = gradient.view().block(0..gradient.rows, at * outputs..(at + 1) * outputs);
            up.add_to_view(|sums| kernel.multiply(share.t(), low.view(), Addend::Output, sums, Threading::All));
            // The saved rows have been used, so their gradient takes their place.
            up.with_view(|up| kernel.multiply(share, up, Addend::Zero, low.view_mut(), Threading::All));
            down.add_to_view(|sums| {
                kernel.multiply(low.view().t(), input.view(), Addend::Output, sums, Threading::All)
            });
            adapter.count_products(2, input.rows, &tape.batch);
            grad_lows.push((low, down));
        }
        let mut result = self.base.backward(gradient, tape);
        for (grad_low, down) in grad_lows {
            down.with_view(|down| {
                kernel.multiply(grad_low.view(), down, Addend::Output, result.view_mut(), Threading::All)
            });
        }
        result
    }
}

/// Adds `up × down` to `weight` in f32, so that the layer alone computes what it did with its adapter.
pub fn merge_low_rank(weight: &mut [f32], down: &Matrix, up: &Matrix) {
    let rows = weight.par_chunks_mut(down.columns).zip_eq(up.data.par_chunks(up.columns));
    rows.for_each(|(row, factors)| add_combination(row, factors, &down.data));
}

vectorized! {
    fn add_combination(row: &mut [f32], factors: &[f32], rows: &[f32]) {
        for (factor, other) in factors.iter().zip(rows.chunks_exact(row.len())) {
            row.iter_mut().zip(other).for_each(|(sum, value)| *sum += factor * value);
        }
    }
}
