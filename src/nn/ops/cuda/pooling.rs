//! Ops that pool runs of rows.

use std::ops::Range;

use anyhow::Result;

use super::kernels::Grid;
use super::{Buffer, GpuMatrix, GpuOp, GpuTape};
use crate::nn::ops::{MaxPool, WeighRows, WeightedSum};

/// Uploads the start of each run, and then the end of the last one.
fn upload_bounds(runs: impl Iterator<Item = Range<usize>>, rows: &GpuMatrix) -> Result<Buffer<u32>> {
    let bounds = Vec::from_iter([0].into_iter().chain(runs.map(|run| run.end as u32)));
    assert_eq!(bounds[bounds.len() - 1] as usize, rows.rows);
    rows.gpu().upload(&bounds)
}

impl GpuOp for MaxPool {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (runs, bounds) = (self.0.len(), upload_bounds(self.0.iter().cloned(), &input)?);
        let output = GpuMatrix::unwritten(tape.gpu, runs, input.columns)?;
        tape.gpu.launch(
            "largest",
            Grid::warps(runs),
            (runs, input.columns, &bounds, &input, None::<GpuMatrix>, &output),
        )?;
        tape.save((bounds, input));
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (runs, kept) = (gradient.rows, tape.restore::<(Buffer<u32>, GpuMatrix)>());
        let result = kept.1.unwritten_like()?;
        tape.gpu.launch("largest", Grid::warps(runs), (runs, gradient.columns, kept, &gradient, &result))?;
        Ok(result)
    }
}

/// The kernels' `RUN_PARAMETERS`.
type Runs = (usize, usize, usize, Option<Buffer<u32>>, GpuMatrix);

fn weigh(kernel: &'static str, runs: Runs, rows: usize, tape: &mut GpuTape) -> Result<GpuMatrix> {
    let output = GpuMatrix::unwritten(tape.gpu, rows, runs.1)?;
    tape.gpu.launch(kernel, Grid::warps(runs.0), (&runs, &output))?;
    tape.save(runs);
    Ok(output)
}

fn weights_backward(gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
    let runs: Runs = tape.restore();
    let result = runs.4.unwritten_like()?;
    tape.gpu.launch("weights_backward", Grid::warps(runs.0), (&runs, gradient, &result))?;
    Ok(result)
}

impl GpuOp for WeightedSum {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let runs = input.rows / self.0;
        weigh("weighted_sum", (runs, input.columns - 1, self.0, None, input), runs, tape)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        weights_backward(gradient, tape)
    }
}

impl GpuOp for WeighRows {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (bounds, rows) = (upload_bounds(tape.batch.sequences(), &input)?, input.rows);
        weigh("weigh_rows", (bounds.len - 1, input.columns - 1, 0, Some(bounds), input), rows, tape)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        weights_backward(gradient, tape)
    }
}
