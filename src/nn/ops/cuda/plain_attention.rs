//! Attention from cuBLAS products, a sequence at a time, with its weights in memory.

use std::ops::Range;

use anyhow::Result;

use super::kernels::Grid;
use super::memory::Bf16;
use super::product::{Addend, Block};
use super::{Pass, Rows, Span};
use crate::nn::ops::Attention;

/// All the heads of one sequence.
struct Heads {
    count: usize,
    size: usize,
    pieces: Range<usize>,
}

impl Heads {
    fn of_batch(op: &Attention, width: usize, pass: &Pass) -> Vec<Heads> {
        pass.batch.sequences().map(|pieces| Heads { count: op.heads, size: width / op.heads, pieces }).collect()
    }

    /// Their blocks in one of the side-by-side parts of `rows`.
    fn blocks(&self, rows: &Rows, part: usize) -> Block<Bf16> {
        let start = rows.span().from(self.pieces.start * rows.columns + part * self.count * self.size);
        Block::several(start, (self.pieces.len(), self.size), rows.columns, self.count, self.size)
    }

    /// Their square blocks in a buffer that has a row for each head and query.
    fn squares<T: Copy>(&self, buffer: Span<T>) -> Block<T> {
        let length = self.pieces.len();
        Block::several(buffer, (length, length), length, self.count, length * length)
    }

    fn shape(&self) -> (usize, usize) {
        (self.count * self.pieces.len(), self.pieces.len())
    }

    fn scale(&self) -> f32 {
        1.0 / (self.size as f32).sqrt()
    }
}

pub fn forward(op: &Attention, input: Rows, pass: &mut Pass) -> Result<Rows> {
    let (gpu, output) = (pass.gpu, Rows::unwritten(pass.gpu, input.rows, input.columns / 3)?);
    for heads in Heads::of_batch(op, output.columns, pass) {
        let ([queries, keys, values], (rows, length)) =
            ([0, 1, 2].map(|part| heads.blocks(&input, part)), heads.shape());
        let (scores, weights) = (gpu.unwritten::<f32>(rows * length)?, Rows::unwritten(gpu, rows, length)?);
        let dropped = weights.alike()?;
        gpu.multiply(queries, keys.t(), Addend::Zero, heads.squares(*scores))?;
        let inputs = (scores, heads.scale(), op.bounded_reach(), heads.pieces.start);
        let arguments = (rows, length, inputs, &weights, &dropped, pass.masks(op.dropout));
        gpu.launch("attention_weights", Grid::warps(rows), arguments)?;
        gpu.multiply(heads.squares(dropped.span()), values, Addend::Zero, heads.blocks(&output, 0))?;
        pass.save([weights, dropped]);
    }
    pass.save(input);
    Ok(output)
}

pub fn backward(op: &Attention, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
    let (gpu, input) = (pass.gpu, pass.restore::<Rows>());
    let result = input.alike()?;
    for heads in Heads::of_batch(op, gradient.columns, pass).into_iter().rev() {
        let ([queries, keys, values], (rows, length)) =
            ([0, 1, 2].map(|part| heads.blocks(&input, part)), heads.shape());
        let ([weights, dropped], incoming) = (pass.restore::<[Rows; 2]>(), heads.blocks(&gradient, 0));
        let (to_dropped, to_scores) = (gpu.unwritten::<f32>(rows * length)?, weights.alike()?);
        gpu.multiply(incoming, values.t(), Addend::Zero, heads.squares(*to_dropped))?;
        let arguments = (rows, length, to_dropped, weights, &dropped, heads.scale(), &to_scores);
        gpu.launch("attention_score_gradients", Grid::warps(rows), arguments)?;
        let slopes = heads.squares(to_scores.span());
        gpu.multiply(slopes, keys, Addend::Zero, heads.blocks(&result, 0))?;
        gpu.multiply(slopes.t(), queries, Addend::Zero, heads.blocks(&result, 1))?;
        gpu.multiply(heads.squares(dropped.span()).t(), incoming, Addend::Zero, heads.blocks(&result, 2))?;
    }
    Ok(result)
}
