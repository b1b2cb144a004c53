//! Attention from cuBLAS products, a sequence at a time, with its weights in memory.

use std::ops::Range;

use anyhow::Result;

use super::kernels::Grid;
use super::memory::Bf16;
use super::product::{Addend, Block};
use super::{GpuMatrix, GpuTape, Span};
use crate::nn::ops::Attention;

/// All the heads of one sequence.
struct Heads {
    count: usize,
    size: usize,
    pieces: Range<usize>,
}

impl Heads {
    fn of_batch(op: &Attention, width: usize, tape: &GpuTape) -> Vec<Heads> {
        tape.batch.sequences().map(|pieces| Heads { count: op.heads, size: width / op.heads, pieces }).collect()
    }

    /// Returns the heads' blocks in one of the side-by-side parts of `rows`.
    fn blocks(&self, rows: &GpuMatrix, part: usize) -> Block<Bf16> {
        let start = rows.span().from(self.pieces.start * rows.columns + part * self.count * self.size);
        Block::several(start, (self.pieces.len(), self.size), rows.columns, self.count, self.size)
    }

    /// Returns the heads' square blocks in a buffer that has a row for each head and query.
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

pub fn forward(op: &Attention, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
    let (gpu, output) = (tape.gpu, GpuMatrix::unwritten(tape.gpu, input.rows, input.columns / 3)?);
    for heads in Heads::of_batch(op, output.columns, tape) {
        let ([queries, keys, values], (rows, length)) =
            ([0, 1, 2].map(|part| heads.blocks(&input, part)), heads.shape());
        let (scores, weights) = (gpu.unwritten::<f32>(rows * length)?, GpuMatrix::unwritten(gpu, rows, length)?);
        let dropped = weights.unwritten_like()?;
        gpu.multiply(queries, keys.t(), Addend::Zero, heads.squares(*scores))?;
        let inputs = (scores, heads.scale(), op.bounded_reach(), heads.pieces.start);
        let arguments = (rows, length, inputs, &weights, &dropped, tape.dropout_arguments(op.dropout));
        gpu.launch("attention_weights", Grid::warps(rows), arguments)?;
        gpu.multiply(heads.squares(dropped.span()), values, Addend::Zero, heads.blocks(&output, 0))?;
        tape.save([weights, dropped]);
    }
    tape.save(input);
    Ok(output)
}

pub fn backward(op: &Attention, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
    let (gpu, input) = (tape.gpu, tape.restore::<GpuMatrix>());
    let result = input.unwritten_like()?;
    for heads in Heads::of_batch(op, gradient.columns, tape).into_iter().rev() {
        let ([queries, keys, values], (rows, length)) =
            ([0, 1, 2].map(|part| heads.blocks(&input, part)), heads.shape());
        let ([weights, dropped], incoming) = (tape.restore::<[GpuMatrix; 2]>(), heads.blocks(&gradient, 0));
        let (grad_dropped, grad_scores) = (gpu.unwritten::<f32>(rows * length)?, weights.unwritten_like()?);
        gpu.multiply(incoming, values.t(), Addend::Zero, heads.squares(*grad_dropped))?;
        let arguments = (rows, length, grad_dropped, weights, &dropped, heads.scale(), &grad_scores);
        gpu.launch("attention_score_gradients", Grid::warps(rows), arguments)?;
        let derivatives = heads.squares(grad_scores.span());
        gpu.multiply(derivatives, keys, Addend::Zero, heads.blocks(&result, 0))?;
        gpu.multiply(derivatives.t(), queries, Addend::Zero, heads.blocks(&result, 1))?;
        gpu.multiply(heads.squares(dropped.span()).t(), incoming, Addend::Zero, heads.blocks(&result, 2))?;
    }
    Ok(result)
}
