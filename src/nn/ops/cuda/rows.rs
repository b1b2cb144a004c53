//! Ops that pick or scale rows.

use anyhow::Result;

use super::memory::Bf16;
use super::{Buffer, Gpu, GpuMatrix, GpuOp, GpuTape, Span};
use crate::nn::ops::{AddEmbedding, LookUp, Param, ScaleRows, SelectRows, ZeroRows};

impl GpuOp for ZeroRows {
    fn forward_on_gpu(&self, _: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        GpuMatrix::zeros(tape.gpu, tape.batch.len(), self.0)
    }

    fn backward_on_gpu(&self, _: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        GpuMatrix::zeros(tape.gpu, 1, 1)
    }
}

impl GpuOp for AddEmbedding {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let indices = (self.indices)(&tape.batch);
        assert!(indices.iter().all(|index| self.first_row + (*index as usize) < self.table.shape().0));
        let (indices, output) = (tape.gpu.upload(indices)?, input.unwritten_like()?);
        let table = self.table.values_on(tape.gpu)?.from(self.first_row * input.columns);
        input.launch("add_embedding", (&input, table, &indices, &output))?;
        tape.save(indices);
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let indices: Buffer<u32> = tape.restore();
        if let Some(sums) = self.table.gradient_on(tape.gpu)? {
            gradient.add_to(sums.from(self.first_row * gradient.columns), Some(&indices))?;
        }
        Ok(gradient)
    }
}

/// Returns the rows at `indices`, and the uploaded indices.
fn gather(gpu: &'static Gpu, from: Span<Bf16>, columns: usize, indices: &[u32]) -> Result<(GpuMatrix, Buffer<u32>)> {
    assert!(indices.iter().all(|index| (*index as usize + 1) * columns <= from.len));
    let (gathered, indices) = (GpuMatrix::unwritten(gpu, indices.len(), columns)?, gpu.upload(indices)?);
    gathered.launch("pick_rows", (from, &indices, &gathered))?;
    Ok((gathered, indices))
}

impl GpuMatrix {
    fn gather_with_indices(&self, rows: &[usize]) -> Result<(GpuMatrix, Buffer<u32>)> {
        gather(self.gpu(), self.span(), self.columns, &Vec::from_iter(rows.iter().map(|row| *row as u32)))
    }

    pub(super) fn gather_rows(&self, rows: &[usize]) -> Result<GpuMatrix> {
        Ok(self.gather_with_indices(rows)?.0)
    }
}

impl Param {
    pub(super) fn gather_rows_on(&self, gpu: &'static Gpu, rows: &[u32]) -> Result<(GpuMatrix, Buffer<u32>)> {
        gather(gpu, self.rounded_on(gpu)?, self.shape().1, rows)
    }
}

impl GpuOp for LookUp {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (output, indices) = self.table.gather_rows_on(tape.gpu, &self.indices)?;
        tape.save((indices, input.rows, input.columns));
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (indices, rows, columns): (Buffer<u32>, usize, usize) = tape.restore();
        if let Some(sums) = self.table.gradient_on(tape.gpu)? {
            gradient.add_to(sums, Some(&indices))?;
        }
        GpuMatrix::zeros(tape.gpu, rows, columns)
    }
}

impl GpuOp for SelectRows {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (output, indices) = input.gather_with_indices(&self.0)?;
        tape.save((indices, input.rows));
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (indices, rows): (Buffer<u32>, usize) = tape.restore();
        let result = GpuMatrix::unwritten(tape.gpu, rows, gradient.columns)?;
        let sums = tape.gpu.zeros(result.rows * result.columns)?;
        gradient.add_to(*sums, Some(&indices))?;
        tape.gpu.round(&sums, &result.span())?;
        Ok(result)
    }
}

impl GpuOp for ScaleRows {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        assert_eq!(self.0.len(), input.rows);
        let output = input.unwritten_like()?;
        input.launch("scale_rows", (&input, tape.gpu.upload(&self.0)?, &output))?;
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        self.forward_on_gpu(gradient, tape)
    }
}
