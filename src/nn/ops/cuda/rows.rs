//! Ops that pick or scale rows.

use anyhow::Result;

use super::{Buffer, GpuOp, Pass, Rows};
use crate::nn::ops::{AddEmbedding, ScaleRows, SelectPieces, ZeroRows};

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

impl GpuOp for SelectPieces {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        assert!(self.0.iter().all(|piece| *piece < input.rows));
        let indices = pass.gpu.upload(&Vec::from_iter(self.0.iter().map(|piece| *piece as u32)))?;
        let output = Rows::unwritten(pass.gpu, self.0.len(), input.columns)?;
        output.launch("pick_rows", (input, &indices, &output))?;
        pass.save(indices);
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let result = Rows::unwritten(pass.gpu, pass.batch.len(), gradient.columns)?;
        let sums = pass.gpu.zeros(result.rows * result.columns)?;
        gradient.add_to(*sums, Some(&pass.restore()))?;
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
