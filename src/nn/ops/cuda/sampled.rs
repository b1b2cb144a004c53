//! The scores of a sampled softmax.

use anyhow::Result;

use super::kernels::Grid;
use super::memory::Bf16;
use super::product::{Addend, Block};
use super::{Buffer, GpuMatrix, GpuOp, GpuTape};
use crate::nn::ops::SampledScores;

/// Returns the samples' scores, which are all columns but the last.
fn of_samples(scores: &GpuMatrix) -> Block<Bf16> {
    Block::several(scores.span(), (scores.rows, scores.columns - 1), scores.columns, 1, 0)
}

impl GpuOp for SampledScores {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (gpu, count) = (tape.gpu, self.samples.rows.len());
        assert_eq!(self.targets.rows.len(), input.rows);
        let (sampled, samples) = self.table.gather_rows_on(gpu, &self.samples.rows)?;
        let (own, targets) = self.table.gather_rows_on(gpu, &self.targets.rows)?;
        let scores = GpuMatrix::unwritten(gpu, input.rows, count + 1)?;
        gpu.multiply(input.block(), sampled.block().t(), Addend::Zero, of_samples(&scores))?;
        tape.batch.count_product(input.rows, count, input.columns);
        let classes = (&samples, gpu.upload(&self.samples.offsets)?, &targets, gpu.upload(&self.targets.offsets)?);
        let arguments = (input.rows, input.columns, count, classes, &input, &own, &scores);
        gpu.launch("finish_sampled", Grid::warps(input.rows), arguments)?;
        tape.save(([input, sampled, own], [samples, targets]));
        Ok(scores)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let ([input, sampled, own], [samples, targets]): ([GpuMatrix; 3], [Buffer<u32>; 2]) = tape.restore();
        let (gpu, count) = (tape.gpu, sampled.rows);
        let by_own_gradient = |rows: &GpuMatrix| {
            let scaled = rows.unwritten_like()?;
            rows.launch("scale_by_column", (rows, gradient.span().from(count), count + 1, &scaled)).map(|()| scaled)
        };
        let result = by_own_gradient(&own)?;
        gpu.multiply(of_samples(&gradient), sampled.block(), Addend::Output, result.block())?;
        if let Some(sums) = self.table.gradient_on(gpu)? {
            gpu.multiply(of_samples(&gradient).t(), input.block(), Addend::Zero, sampled.block())?;
            sampled.add_to(sums, Some(&samples))?;
            by_own_gradient(&input)?.add_to(sums, Some(&targets))?;
        }
        tape.batch.count_product(2 * input.rows, count, input.columns);
        Ok(result)
    }
}
