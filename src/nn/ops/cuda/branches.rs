//! Ops that concatenate the outputs of branches, supply constant rows, or reshape a matrix.

use anyhow::Result;

use super::{GpuMatrix, GpuOp, GpuTape};
use crate::nn::ops::{Chain, Concat, ConcatRows, ConstantRows, Frozen, JoinRows, SplitRows};

/// The block that a branch's output has in the joined matrix.
struct Place {
    start: usize,
    rows: usize,
    columns: usize,
}

/// Runs the branches and joins their outputs. `shape` returns the joined matrix's shape, and `length` the distance from
/// one part's start to the next one's.
fn join(
    branches: &[Chain],
    input: GpuMatrix,
    tape: &mut GpuTape,
    shape: fn(&[GpuMatrix]) -> (usize, usize),
    length: fn(&GpuMatrix) -> usize,
) -> Result<GpuMatrix> {
    let parts = branches.iter().map(|branch| branch.forward_on_gpu(input.clone(), tape)).collect::<Result<Vec<_>>>()?;
    let (rows, columns) = shape(&parts);
    assert_eq!(rows * columns, parts.iter().map(|part| part.rows * part.columns).sum::<usize>());
    let (output, mut places, mut start) = (GpuMatrix::unwritten(tape.gpu, rows, columns)?, Vec::new(), 0);
    for part in &parts {
        part.launch("copy_rows", (part, part.columns, output.span().from(start), columns))?;
        places.push(Place { start, rows: part.rows, columns: part.columns });
        start += length(part);
    }
    tape.save(places);
    Ok(output)
}

/// Sends each branch its part of the gradient, and returns the sum of their input gradients.
fn join_backward(branches: &[Chain], gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
    let mut sum = None;
    for (branch, place) in branches.iter().zip(tape.restore::<Vec<Place>>()).rev() {
        let part = GpuMatrix::unwritten(tape.gpu, place.rows, place.columns)?;
        part.launch("copy_rows", (gradient.span().from(place.start), gradient.columns, &part, part.columns))?;
        let own = branch.backward_on_gpu(part, tape)?;
        sum = Some(sum.map_or(Ok(own.clone()), |sum| own.plus(&sum, tape))?);
    }
    Ok(sum.expect("there is a branch"))
}

impl GpuOp for Concat {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let shape = |parts: &[GpuMatrix]| (parts[0].rows, parts.iter().map(|part| part.columns).sum());
        join(&self.0, input, tape, shape, |part| part.columns)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        join_backward(&self.0, gradient, tape)
    }
}

impl GpuOp for ConcatRows {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let shape = |parts: &[GpuMatrix]| (parts.iter().map(|part| part.rows).sum(), parts[0].columns);
        join(&self.0, input, tape, shape, |part| part.rows * part.columns)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        join_backward(&self.0, gradient, tape)
    }
}

impl GpuOp for Frozen {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let was_recording = std::mem::take(&mut tape.recording);
        let output = self.0.forward_on_gpu(input, tape);
        tape.recording = was_recording;
        output
    }

    fn backward_on_gpu(&self, _: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        GpuMatrix::zeros(tape.gpu, 1, 1)
    }
}

impl GpuOp for ConstantRows {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        tape.save((input.rows, input.columns));
        GpuMatrix::upload(tape.gpu, &self.0)
    }

    fn backward_on_gpu(&self, _: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (rows, columns) = tape.restore();
        GpuMatrix::zeros(tape.gpu, rows, columns)
    }
}

impl GpuOp for SplitRows {
    fn forward_on_gpu(&self, input: GpuMatrix, _: &mut GpuTape) -> Result<GpuMatrix> {
        let GpuMatrix { rows, columns, .. } = input;
        Ok(input.reshaped(rows * self.0, columns / self.0))
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, _: &mut GpuTape) -> Result<GpuMatrix> {
        let GpuMatrix { rows, columns, .. } = gradient;
        Ok(gradient.reshaped(rows / self.0, columns * self.0))
    }
}

impl GpuOp for JoinRows {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        SplitRows(self.0).backward_on_gpu(input, tape)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        SplitRows(self.0).forward_on_gpu(gradient, tape)
    }
}
