//! Ops that pick or scale rows.

use anyhow::Result;

use super::memory::Bf16;
use super::{Buffer, Gpu, GpuOp, Pass, Rows, Span};
use crate::nn::Param;
use crate::nn::ops::{AddEmbedding, LookUp, ScaleRows, SelectRows, ZeroRows};

impl GpuOp for ZeroRows {
    fn forward_on_gpu(&self, _: Rows, pass: &mut Pass) -> Result<Rows> {
        Rows::zeros(pass.gpu, pass.batch.len(), self.0)
    }

    fn backward_on_gpu(&self, _: Rows, pass: &mut Pass) -> Result<Rows> {
        Rows::zeros(pass.gpu, 1, 1)
    }
}

impl GpuOp for AddEmbedding {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let indices = (self.indices)(&pass.batch);
        assert!(indices.iter().all(|index| self.first_row + (*index as usize) < self.table.shape().0));
        let (indices, output) = (pass.gpu.upload(indices)?, input.alike()?);
        let table = self.table.values_on(pass.gpu)?.from(self.first_row * input.columns);
        input.launch("add_embedding", (&input, table, &indices, &output))?;
        pass.save(indices);
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let indices: Buffer<u32> = pass.restore();
        if let Some(sums) = self.table.gradient_on(pass.gpu)? {
            gradient.add_to(sums.from(self.first_row * gradient.columns), Some(&indices))?;
        }
        Ok(gradient)
    }
}

/// Also gives the uploaded `indices`.
fn pick(gpu: &'static Gpu, from: Span<Bf16>, columns: usize, indices: &[u32]) -> Result<(Rows, Buffer<u32>)> {
    assert!(indices.iter().all(|index| (*index as usize + 1) * columns <= from.len));
    let (picked, indices) = (Rows::unwritten(gpu, indices.len(), columns)?, gpu.upload(indices)?);
    picked.launch("pick_rows", (from, &indices, &picked))?;
    Ok((picked, indices))
}

impl Rows {
    fn picked_by(&self, rows: &[usize]) -> Result<(Rows, Buffer<u32>)> {
        pick(self.gpu(), self.span(), self.columns, &Vec::from_iter(rows.iter().map(|row| *row as u32)))
    }

    pub(super) fn picked(&self, rows: &[usize]) -> Result<Rows> {
        Ok(self.picked_by(rows)?.0)
    }
}

impl Param {
    pub(super) fn picked_on(&self, gpu: &'static Gpu, rows: &[u32]) -> Result<(Rows, Buffer<u32>)> {
        pick(gpu, self.rounded_on(gpu)?, self.shape().1, rows)
    }
}

impl GpuOp for LookUp {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let (output, indices) = self.table.picked_on(pass.gpu, &self.indices)?;
        pass.save((indices, input.rows, input.columns));
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let (indices, rows, columns): (Buffer<u32>, usize, usize) = pass.restore();
        if let Some(sums) = self.table.gradient_on(pass.gpu)? {
            gradient.add_to(sums, Some(&indices))?;
        }
        Rows::zeros(pass.gpu, rows, columns)
    }
}

impl GpuOp for SelectRows {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let (output, indices) = input.picked_by(&self.0)?;
        pass.save((indices, input.rows));
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let (indices, rows): (Buffer<u32>, usize) = pass.restore();
        let result = Rows::unwritten(pass.gpu, rows, gradient.columns)?;
        let sums = pass.gpu.zeros(result.rows * result.columns)?;
        gradient.add_to(*sums, Some(&indices))?;
        pass.gpu.round(&sums, &result.span())?;
        Ok(result)
    }
}

impl GpuOp for ScaleRows {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        assert_eq!(self.0.len(), input.rows);
        let output = input.alike()?;
        input.launch("scale_rows", (&input, pass.gpu.upload(&self.0)?, &output))?;
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        self.forward_on_gpu(gradient, pass)
    }
}
