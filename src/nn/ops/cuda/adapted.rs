//! A linear layer with low-rank adapters.

use anyhow::Result;

use super::memory::Bf16;
use super::product::{Addend, Block};
use super::{GpuOp, Pass, Rows};
use crate::nn::ops::{AdaptedLinear, LowRank};

/// The `index`th run of `width` columns.
fn share(rows: &Rows, index: usize, width: usize) -> Block<Bf16> {
    Block::several(rows.span().from(index * width), (rows.rows, width), rows.columns, 1, 0)
}

impl GpuOp for AdaptedLinear {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let (gpu, output) = (pass.gpu, self.base.forward_on_gpu(input.clone(), pass)?);
        for (at, adapter @ LowRank { down, up }) in self.adapters.iter().enumerate() {
            let (outputs, rank) = up.shape();
            let low = Rows::unwritten(gpu, input.rows, rank)?;
            gpu.multiply(input.block(), down.block_on(gpu)?.t(), Addend::Zero, low.block())?;
            gpu.multiply(low.block(), up.block_on(gpu)?.t(), Addend::Output, share(&output, at, outputs))?;
            adapter.count_products(1, input.rows, &pass.batch);
            pass.save(low);
        }
        pass.save(input);
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let (gpu, input) = (pass.gpu, pass.restore::<Rows>());
        let lows = Vec::from_iter(self.adapters.iter().map(|_| pass.restore::<Rows>()));
        let result = self.base.backward_on_gpu(gradient.clone(), pass)?;
        for ((at, adapter @ LowRank { down, up }), low) in self.adapters.iter().enumerate().rev().zip(lows) {
            let ((outputs, rank), to_low) = (up.shape(), low.alike()?);
            let own = share(&gradient, at, outputs);
            if let Some(sums) = up.gradient_on(gpu)? {
                gpu.multiply(own.t(), low.block(), Addend::Output, Block::whole(sums, outputs, rank))?;
            }
            gpu.multiply(own, up.block_on(gpu)?, Addend::Zero, to_low.block())?;
            if let Some(sums) = down.gradient_on(gpu)? {
                gpu.multiply(
                    to_low.block().t(),
                    input.block(),
                    Addend::Output,
                    Block::whole(sums, rank, input.columns),
                )?;
            }
            gpu.multiply(to_low.block(), down.block_on(gpu)?, Addend::Output, result.block())?;
            adapter.count_products(2, input.rows, &pass.batch);
        }
        Ok(result)
    }
}
