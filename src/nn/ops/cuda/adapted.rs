//! A linear layer with low-rank adapters.

use anyhow::Result;

use super::memory::Bf16;
use super::product::{Addend, Block};
use super::{GpuMatrix, GpuOp, GpuTape};
use crate::nn::ops::{AdaptedLinear, LowRank};

/// Returns the `index`th block of `width` columns.
fn share(rows: &GpuMatrix, index: usize, width: usize) -> Block<Bf16> {
    Block::several(rows.span().from(index * width), (rows.rows, width), rows.columns, 1, 0)
}

impl GpuOp for AdaptedLinear {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (gpu, output) = (tape.gpu, self.base.forward_on_gpu(input.clone(), tape)?);
        for (at, adapter @ LowRank { down, up }) in self.adapters.iter().enumerate() {
            let (outputs, rank) = up.shape();
            let low = GpuMatrix::unwritten(gpu, input.rows, rank)?;
            gpu.multiply(input.block(), down.block_on(gpu)?.t(), Addend::Zero, low.block())?;
            gpu.multiply(low.block(), up.block_on(gpu)?.t(), Addend::Output, share(&output, at, outputs))?;
            adapter.count_products(1, input.rows, &tape.batch);
            tape.save(low);
        }
        tape.save(input);
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (gpu, input) = (tape.gpu, tape.restore::<GpuMatrix>());
        let lows = Vec::from_iter(self.adapters.iter().map(|_| tape.restore::<GpuMatrix>()));
        let result = self.base.backward_on_gpu(gradient.clone(), tape)?;
        for ((at, adapter @ LowRank { down, up }), low) in self.adapters.iter().enumerate().rev().zip(lows) {
            let ((outputs, rank), grad_low) = (up.shape(), low.unwritten_like()?);
            let own = share(&gradient, at, outputs);
            if let Some(sums) = up.gradient_on(gpu)? {
                gpu.multiply(own.t(), low.block(), Addend::Output, Block::whole(sums, outputs, rank))?;
            }
            gpu.multiply(own, up.block_on(gpu)?, Addend::Zero, grad_low.block())?;
            if let Some(sums) = down.gradient_on(gpu)? {
                gpu.multiply(
                    grad_low.block().t(),
                    input.block(),
                    Addend::Output,
                    Block::whole(sums, rank, input.columns),
                )?;
            }
            gpu.multiply(grad_low.block(), down.block_on(gpu)?, Addend::Output, result.block())?;
            adapter.count_products(2, input.rows, &tape.batch);
        }
        Ok(result)
    }
}
