//! Ops that join, cut or bring in rows.

use anyhow::Result;

use super::{GpuOp, Pass, Rows};
use crate::nn::ops::{Chain, Concat, ConcatRows, ConstantRows, Frozen, JoinRows, SplitRows};

/// Where a branch's output lies in the joined rows.
struct Place {
    start: usize,
    rows: usize,
    columns: usize,
}

/// `shape` gives the joined rows' shape, and `length` how far after one part's start the next one starts.
fn join(
    branches: &[Chain],
    input: Rows,
    pass: &mut Pass,
    shape: fn(&[Rows]) -> (usize, usize),
    length: fn(&Rows) -> usize,
) -> Result<Rows> {
    let parts = branches.iter().map(|branch| branch.forward_on_gpu(input.clone(), pass)).collect::<Result<Vec<_>>>()?;
    let (rows, columns) = shape(&parts);
    assert_eq!(rows * columns, parts.iter().map(|part| part.rows * part.columns).sum::<usize>());
    let (output, mut places, mut start) = (Rows::unwritten(pass.gpu, rows, columns)?, Vec::new(), 0);
    for part in &parts {
        part.launch("copy_rows", (part, part.columns, output.span().from(start), columns))?;
        places.push(Place { start, rows: part.rows, columns: part.columns });
        start += length(part);
    }
    pass.save(places);
    Ok(output)
}

fn part_and_sum(branches: &[Chain], gradient: Rows, pass: &mut Pass) -> Result<Rows> {
    let mut sum = None;
    for (branch, place) in branches.iter().zip(pass.restore::<Vec<Place>>()).rev() {
        let part = Rows::unwritten(pass.gpu, place.rows, place.columns)?;
        part.launch("copy_rows", (gradient.span().from(place.start), gradient.columns, &part, part.columns))?;
        let own = branch.backward_on_gpu(part, pass)?;
        sum = Some(sum.map_or(Ok(own.clone()), |sum| own.plus(&sum, pass))?);
    }
    Ok(sum.expect("there is a branch"))
}

impl GpuOp for Concat {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let shape = |parts: &[Rows]| (parts[0].rows, parts.iter().map(|part| part.columns).sum());
        join(&self.0, input, pass, shape, |part| part.columns)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        part_and_sum(&self.0, gradient, pass)
    }
}

impl GpuOp for ConcatRows {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let shape = |parts: &[Rows]| (parts.iter().map(|part| part.rows).sum(), parts[0].columns);
        join(&self.0, input, pass, shape, |part| part.rows * part.columns)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        part_and_sum(&self.0, gradient, pass)
    }
}

impl GpuOp for Frozen {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let was_recording = std::mem::take(&mut pass.recording);
        let output = self.0.forward_on_gpu(input, pass);
        pass.recording = was_recording;
        output
    }

    fn backward_on_gpu(&self, _: Rows, pass: &mut Pass) -> Result<Rows> {
        Rows::zeros(pass.gpu, 1, 1)
    }
}

impl GpuOp for ConstantRows {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        pass.save((input.rows, input.columns));
        Rows::upload(pass.gpu, &self.0)
    }

    fn backward_on_gpu(&self, _: Rows, pass: &mut Pass) -> Result<Rows> {
        let (rows, columns) = pass.restore();
        Rows::zeros(pass.gpu, rows, columns)
    }
}

impl GpuOp for SplitRows {
    fn forward_on_gpu(&self, input: Rows, _: &mut Pass) -> Result<Rows> {
        let Rows { rows, columns, .. } = input;
        Ok(input.reshaped(rows * self.0, columns / self.0))
    }

    fn backward_on_gpu(&self, gradient: Rows, _: &mut Pass) -> Result<Rows> {
        let Rows { rows, columns, .. } = gradient;
        Ok(gradient.reshaped(rows / self.0, columns * self.0))
    }
}

impl GpuOp for JoinRows {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        SplitRows(self.0).backward_on_gpu(input, pass)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        SplitRows(self.0).forward_on_gpu(gradient, pass)
    }
}
