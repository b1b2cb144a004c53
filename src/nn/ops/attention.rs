//! Self-attention inside each sequence of a packed batch, and rotary positions.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::matrix::{View, ViewMut};
use super::product::{Addend, Threading};
use super::{Dropout, Matrix, Op, Tape, math};
use crate::nn::Batch;

/// Takes rows of queries, keys and values, side by side.
pub struct Attention {
    pub heads: usize,
    /// A piece sees this far to each side. With `None`, it sees its whole sequence.
    pub reach: Option<usize>,
    pub dropout: Dropout,
}

/// One head on one sequence: the unit of parallel work.
struct Head<'a, const PARTS: usize> {
    index: usize,
    pieces: Range<usize>,
    size: usize,
    /// This head's block in each of the side-by-side parts of the result.
    results: [ViewMut<'a>; PARTS],
}

impl<const PARTS: usize> Head<'_, PARTS> {
    fn block<'m>(&self, matrix: &'m Matrix, first_column: usize) -> View<'m> {
        let start = first_column + self.index * self.size;
        matrix.view().block(self.pieces.clone(), start..start + self.size)
    }

    fn queries_keys_values<'m>(&self, input: &'m Matrix) -> [View<'m>; 3] {
        [0, 1, 2].map(|part| self.block(input, part * input.columns / 3))
    }

    fn scale(&self) -> f32 {
        1.0 / (self.size as f32).sqrt()
    }
}

impl Attention {
    fn divide<'a, const PARTS: usize>(&self, result: &'a mut Matrix, batch: &Batch) -> Vec<Head<'a, PARTS>> {
        let size = result.columns / PARTS / self.heads;
        let mut rest = result.view_mut();
        let mut heads = Vec::new();
        for pieces in batch.sequences() {
            let mut rows = rest.take_rows(pieces.len());
            let mut parts: [ViewMut; PARTS] = std::array::from_fn(|_| rows.take_columns(size * self.heads));
            for index in 0..self.heads {
                let results = parts.each_mut().map(|part| part.take_columns(size));
                heads.push(Head { index, pieces: pieces.clone(), size, results });
            }
        }
        assert_eq!(rest.rows, 0, "attention takes a row for each piece");
        heads
    }

    fn dropped<const PARTS: usize>(&self, weights: &Matrix, head: &Head<PARTS>, batch: &Batch) -> Option<Matrix> {
        self.dropout.is_active(batch).then(|| {
            let mut dropped = weights.clone();
            for (row, piece) in head.pieces.clone().enumerate() {
                self.dropout.apply_to(dropped.row_mut(row), batch, piece, head.index);
            }
            dropped
        })
    }

    /// Writes the head's output, and returns its attention weights.
    fn attend(&self, head: Head<1>, input: &Matrix, batch: &Batch) -> Matrix {
        let [queries, keys, values] = head.queries_keys_values(input);
        let length = head.pieces.len();
        let mut weights = Matrix::from_pool(length, length);
        batch.kernel.multiply(queries, keys.t(), Addend::Zero, weights.view_mut(), Threading::One);
        let reach = self.reach.unwrap_or(length);
        for at in 0..length {
            let (row, seen) = (weights.row_mut(at), at.saturating_sub(reach)..length.min(at + reach + 1));
            row[..seen.start].fill(0.0);
            row[seen.end..].fill(0.0);
            math::softmax(&mut row[seen], head.scale());
        }
        let dropped = self.dropped(&weights, &head, batch);
        let [output] = head.results;
        batch.kernel.multiply(
            dropped.as_ref().unwrap_or(&weights).view(),
            values,
            Addend::Zero,
            output,
            Threading::One,
        );
        weights
    }

    fn attend_backward(&self, head: Head<3>, weights: &Matrix, input: &Matrix, gradient: &Matrix, batch: &Batch) {
        let multiply = |left: View, right: View, out: ViewMut| {
            batch.kernel.multiply(left, right, Addend::Zero, out, Threading::One)
        };
        let ([queries, keys, values], gradient) = (head.queries_keys_values(input), head.block(gradient, 0));
        let dropped = self.dropped(weights, &head, batch);
        let dropped = dropped.as_ref().unwrap_or(weights);
        let mut scores = Matrix::from_pool(weights.rows, weights.rows);
        multiply(gradient, values.t(), scores.view_mut());
        for row in 0..weights.rows {
            score_gradient(scores.row_mut(row), weights.row(row), dropped.row(row), head.scale());
        }
        let [to_queries, to_keys, to_values] = head.results;
        multiply(scores.view(), keys, to_queries);
        multiply(scores.view().t(), queries, to_keys);
        multiply(dropped.view().t(), gradient, to_values);
    }
}

impl Op for Attention {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        let mut output = Matrix::from_pool(input.rows, input.columns / 3);
        let heads = self.divide(&mut output, &tape.batch).into_par_iter().with_max_len(1);
        #[cfg(target_arch = "x86_64")]
        if tape.batch.int8 && avx512::takes(input.columns / 3 / self.heads) {
            // SAFETY: the processor has the instructions.
            heads.for_each(|head| unsafe { avx512::attend(head, &input, self.reach) });
            return output;
        } else if tape.batch.int8 && avx2::takes(input.columns / 3 / self.heads) {
            // SAFETY: the processor has the instructions.
            heads.for_each(|head| unsafe { avx2::attend(head, &input, self.reach) });
            return output;
        }
        let weights = heads.map(|head| self.attend(head, &input, &tape.batch));
        let kept: Vec<Matrix> = weights.filter(|_| tape.is_recording()).collect();
        kept.into_iter().rev().for_each(|weights| tape.save(weights));
        tape.save(input);
        output
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let input = tape.restore();
        let mut result = Matrix::from_pool(input.rows, input.columns);
        let heads: Vec<_> =
            self.divide(&mut result, &tape.batch).into_iter().map(|head| (head, tape.restore())).collect();
        let heads = heads.into_par_iter().with_max_len(1);
        heads.for_each(|(head, weights)| self.attend_backward(head, &weights, &input, &gradient, &tape.batch));
        result
    }
}

/// Turns the queries and keys that [`Attention`] takes by angles that grow with their position.
#[derive(Clone)]
pub struct Rotary {
    /// For each position, the cosines and then the sines.
    pub(super) table: Arc<Matrix>,
    #[cfg(feature = "cuda")]
    pub(super) table_on_gpu: Arc<std::sync::OnceLock<super::cuda::Buffer<f32>>>,
}

impl Rotary {
    pub fn new(head_size: usize, base: f32, positions: usize) -> Self {
        let half = head_size / 2;
        let mut table = Matrix::zeros(positions, head_size);
        for pair in 0..half {
            let frequency = 1.0 / base.powf(pair as f32 / half as f32);
            for position in 0..positions {
                let row = table.row_mut(position);
                (row[half + pair], row[pair]) = (position as f32 * frequency).sin_cos();
            }
        }
        Rotary {
            table: table.into(),
            #[cfg(feature = "cuda")]
            table_on_gpu: Arc::default(),
        }
    }

    fn turn(&self, mut matrix: Matrix, batch: &Batch, direction: f32) -> Matrix {
        let turned = matrix.columns / 3 * 2;
        let rows = matrix.par_rows_mut().zip(batch.positions());
        rows.for_each(|(row, position)| turn(&mut row[..turned], self.table.row(*position as usize), direction));
        matrix
    }
}

impl Op for Rotary {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        self.turn(input, &tape.batch, 1.0)
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        self.turn(gradient, &tape.batch, -1.0)
    }
}

vectorized! {
    /// Turns the gradient of the dropped weights into that of the scores before the softmax.
    fn score_gradient(gradient: &mut [f32], weights: &[f32], dropped: &[f32], scale: f32) {
        let along = math::sum_pairs(gradient, dropped, |gradient, dropped| gradient * dropped);
        for ((gradient, weight), dropped) in gradient.iter_mut().zip(weights).zip(dropped) {
            *gradient = (*gradient * dropped - weight * along) * scale;
        }
    }

    fn turn(heads: &mut [f32], angles: &[f32], direction: f32) {
        let (cosines, sines) = angles.split_at(angles.len() / 2);
        for head in heads.chunks_exact_mut(angles.len()) {
            let (first, second) = head.split_at_mut(cosines.len());
            // Half a head is shorter than the compiler's own vector loop, so it gets runs of a fixed length.
            let ((xs, last_xs), (ys, last_ys)) = (first.as_chunks_mut::<16>(), second.as_chunks_mut::<16>());
            let ((cosines, last_cosines), (sines, last_sines)) = (cosines.as_chunks::<16>(), sines.as_chunks::<16>());
            for (((xs, ys), cosines), sines) in xs.iter_mut().zip(ys).zip(cosines).zip(sines) {
                let (mut new_xs, mut new_ys) = (*xs, *ys);
                turn_pairs(&mut new_xs, &mut new_ys, cosines, sines, direction);
                (*xs, *ys) = (new_xs, new_ys);
            }
            turn_pairs(last_xs, last_ys, last_cosines, last_sines, direction);
        }
    }
}

#[inline(always)]
fn turn_pairs(xs: &mut [f32], ys: &mut [f32], cosines: &[f32], sines: &[f32], direction: f32) {
    for (((x, y), cosine), sine) in xs.iter_mut().zip(ys).zip(cosines).zip(sines) {
        let sine = sine * direction;
        (*x, *y) = (*x * cosine - *y * sine, *y * cosine + *x * sine);
    }
}
