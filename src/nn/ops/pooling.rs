//! Ops that pool runs of rows, by their maximum or with attention weights.

use std::ops::Range;

use rayon::prelude::*;

use super::{Matrix, Op, Tape, math};

/// Returns, for each of these runs of rows, the largest value in each column, or 0 if that is larger. The runs cover
/// the rows in order.
pub struct MaxPool(pub Vec<Range<usize>>);

impl Op for MaxPool {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        let mut output = Matrix::zeros(self.0.len(), input.columns);
        let runs = output.par_rows_mut().zip(&self.0);
        runs.for_each(|(largest, run)| run.clone().for_each(|row| update_max(largest, input.row(row))));
        if tape.is_recording() {
            tape.save(input);
            tape.save(output.par_clone());
        }
        output
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let (mut largest, mut result) = (tape.restore(), tape.restore());
        let runs = result.runs_mut(self.0.iter().cloned()).into_par_iter().zip(largest.par_rows_mut());
        runs.enumerate().for_each(|(index, (run, largest))| {
            run.chunks_exact_mut(largest.len()).for_each(|row| max_pool_backward(row, largest, gradient.row(index)));
        });
        result
    }
}

/// Turns each run of this many rows into their sum, weighted by the softmax of their last column, which it drops.
pub struct WeightedSum(pub usize);

impl Op for WeightedSum {
    fn forward(&self, mut input: Matrix, tape: &mut Tape) -> Matrix {
        let (columns, width) = (input.columns, input.columns - 1);
        let mut output = Matrix::zeros(input.rows / self.0, width);
        output.par_rows_mut().zip(input.data.par_chunks_mut(self.0 * columns)).for_each(|(sum, run)| {
            scores_to_weights(run, columns);
            for row in run.chunks_exact(columns) {
                sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += row[width] * value);
            }
        });
        tape.save(input);
        output
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let mut result = tape.restore();
        let runs = result.data.par_chunks_mut(self.0 * result.columns).enumerate();
        runs.for_each(|(index, run)| weights_backward(run, gradient.columns, 1.0, |_| gradient.row(index)));
        result
    }
}

/// Scales each row of a sequence by the softmax of their last column, which it drops, and by the sequence's length.
pub struct WeighRows;

impl Op for WeighRows {
    fn forward(&self, mut input: Matrix, tape: &mut Tape) -> Matrix {
        let (columns, width) = (input.columns, input.columns - 1);
        let mut output = input.par_columns(0..width);
        let runs = input.runs_mut(tape.batch.sequences()).into_par_iter().zip(output.runs_mut(tape.batch.sequences()));
        runs.for_each(|(run, outputs)| {
            scores_to_weights(run, columns);
            for (row, output) in run.chunks_exact(columns).zip(outputs.chunks_exact_mut(width)) {
                math::scale(output, row[width] * (run.len() / columns) as f32);
            }
        });
        tape.save(input);
        output
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let (mut result, sequences) = (tape.restore(), Vec::from_iter(tape.batch.sequences()));
        result.runs_mut(tape.batch.sequences()).into_par_iter().zip(sequences).for_each(|(run, rows)| {
            weights_backward(run, gradient.columns, rows.len() as f32, |at| gradient.row(rows.start + at));
        });
        result
    }
}

fn scores_to_weights(run: &mut [f32], columns: usize) {
    let mut weights: Vec<f32> = run.chunks_exact(columns).map(|row| row[columns - 1]).collect();
    math::softmax(&mut weights, 1.0);
    run.chunks_exact_mut(columns).zip(weights).for_each(|(row, weight)| row[columns - 1] = weight);
}

/// Overwrites rows that end in their weight with their gradients. `gradient` returns the gradient of a row's product
/// with its weight and `gain`.
fn weights_backward<'a>(run: &mut [f32], width: usize, gain: f32, gradient: impl Fn(usize) -> &'a [f32]) {
    let along = |at, row: &[f32]| math::sum_pairs(&row[..width], gradient(at), |value, gradient| value * gradient);
    let mean: f32 = run.chunks_exact(width + 1).enumerate().map(|(at, row)| row[width] * along(at, row)).sum();
    for (at, row) in run.chunks_exact_mut(width + 1).enumerate() {
        let weight = gain * row[width];
        row[width] = weight * (along(at, row) - mean);
        row.iter_mut().zip(gradient(at)).for_each(|(to, gradient)| *to = weight * gradient);
    }
}

vectorized! {
    fn update_max(largest: &mut [f32], row: &[f32]) {
        for (largest, value) in largest.iter_mut().zip(row) {
            *largest = if *value > *largest { *value } else { *largest };
        }
    }

    /// Sends each column's gradient to the row that held its maximum. Only the first of equal values gets it, because
    /// `largest` is then cleared.
    fn max_pool_backward(row: &mut [f32], largest: &mut [f32], gradient: &[f32]) {
        for ((value, largest), gradient) in row.iter_mut().zip(largest).zip(gradient) {
            let wins = (*value == *largest) & (*largest > 0.0);
            (*value, *largest) = if wins { (*gradient, 0.0) } else { (0.0, *largest) };
        }
    }
}
