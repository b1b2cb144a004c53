//! Ops on runs of rows.

use std::ops::Range;

use anyhow::Result;

use super::kernels::Grid;
use super::{Buffer, GpuOp, Pass, Rows};
use crate::nn::ops::{MaxPool, WeighRows, WeightedSum};

/// Where each run starts, and then where the last one ends.
fn upload_bounds(runs: impl Iterator<Item = Range<usize>>, rows: &Rows) -> Result<Buffer<u32>> {
    let bounds = Vec::from_iter([0].into_iter().chain(runs.map(|run| run.end as u32)));
    assert_eq!(bounds[bounds.len() - 1] as usize, rows.rows);
    rows.gpu().upload(&bounds)
}

impl GpuOp for MaxPool {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let (runs, bounds) = (self.0.len(), upload_bounds(self.0.iter().cloned(), &input)?);
        let output = Rows::unwritten(pass.gpu, runs, input.columns)?;
        pass.gpu.launch("largest", Grid::warps(runs), (runs, input.columns, &bounds, &input, None::<Rows>, &output))?;
        pass.save((bounds, input));
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let (runs, kept) = (gradient.rows, pass.restore::<(Buffer<u32>, Rows)>());
        let result = kept.1.alike()?;
        pass.gpu.launch("largest", Grid::warps(runs), (runs, gradient.columns, kept, &gradient, &result))?;
        Ok(result)
    }
}

/// The kernels' `RUN_PARAMETERS`.
type Runs = (usize, usize, usize, Option<Buffer<u32>>, Rows);

fn weigh(kernel: &'static str, runs: Runs, rows: usize, pass: &mut Pass) -> Result<Rows> {
    let output = Rows::unwritten(pass.gpu, rows, runs.1)?;
    pass.gpu.launch(kernel, Grid::warps(runs.0), (&runs, &output))?;
    pass.save(runs);
    Ok(output)
}

fn through_weights(gradient: Rows, pass: &mut Pass) -> Result<Rows> {
    let runs: Runs = pass.restore();
    let result = runs.4.alike()?;
    pass.gpu.launch("weights_backward", Grid::warps(runs.0), (&runs, gradient, &result))?;
    Ok(result)
}

impl GpuOp for WeightedSum {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let runs = input.rows / self.0;
        weigh("weighted_sum", (runs, input.columns - 1, self.0, None, input), runs, pass)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        through_weights(gradient, pass)
    }
}

impl GpuOp for WeighRows {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let (bounds, rows) = (upload_bounds(pass.batch.sequences(), &input)?, input.rows);
        weigh("weigh_rows", (bounds.len - 1, input.columns - 1, 0, Some(bounds), input), rows, pass)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        through_weights(gradient, pass)
    }
}
