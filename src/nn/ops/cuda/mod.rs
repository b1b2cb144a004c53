//! Each op on an NVIDIA GPU: bf16 rows, f32 master weights and sums, cuBLAS products and our own kernels.
//!
//! All work goes to one stream in order, and the host waits only when it reads a result.

mod adamw;
mod adapted;
mod attention;
mod branches;
mod dense;
mod driver;
mod gru;
mod kernels;
mod losses;
mod lstm;
mod memory;
mod nccl;
mod norm;
mod plain_attention;
mod pooling;
mod product;
mod rows;
mod sampled;
mod weights;

use std::any::Any;
use std::sync::Arc;

use anyhow::Result;

pub use adamw::GpuAdamW;
pub use driver::{Gpu, missing_libraries};
pub use kernels::compile;
pub use memory::{Buffer, Rows, Span};
pub use nccl::Nccl;
pub use weights::GpuWeights;

use super::{Chain, Dropout, Matrix};
use crate::nn::Batch;

/// [`super::Op`]'s twin. No op writes to rows that it was given, so they may be shared.
pub trait GpuOp {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows>;

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows>;
}

/// A batch on the GPU, and what its forward pass keeps for the backward pass.
pub struct Pass {
    gpu: &'static Gpu,
    batch: Arc<Batch>,
    noise: Buffer<u64>,
    positions: Buffer<u32>,
    tiles: Buffer<u32>,
    recording: bool,
    saved: Vec<Box<dyn Any>>,
}

impl Pass {
    fn new(gpu: &'static Gpu, batch: &Arc<Batch>) -> Result<Self> {
        Ok(Pass {
            gpu,
            noise: gpu.upload(batch.noise())?,
            positions: gpu.upload(batch.positions())?,
            tiles: gpu.upload(&attention::tiles(batch))?,
            recording: batch.is_training(),
            batch: batch.clone(),
            saved: Vec::new(),
        })
    }

    fn save<T: Any>(&mut self, kept: T) {
        if self.recording {
            self.saved.push(Box::new(kept));
        }
    }

    fn restore<T: Any>(&mut self) -> T {
        *self.saved.pop().and_then(|kept| kept.downcast().ok()).expect("backward restores what forward saved")
    }

    /// The kernels' `DROPOUT_PARAMETERS`.
    fn masks(&self, dropout: Dropout) -> (Option<&Buffer<u64>>, u64, f32) {
        (dropout.is_active(&self.batch).then_some(&self.noise), dropout.place, dropout.rate)
    }
}

impl GpuOp for Chain {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        self.0.iter().try_fold(input, |rows, op| op.forward_on_gpu(rows, pass))
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        self.0.iter().try_rfold(gradient, |rows, op| op.backward_on_gpu(rows, pass))
    }
}

impl Gpu {
    pub fn evaluate(&'static self, chain: &Chain, batch: &Arc<Batch>) -> Result<Matrix> {
        let output = {
            let _lock = self.lock_dir();
            chain.forward_on_gpu(Rows::zeros(self, 1, 1)?, &mut Pass::new(self, batch)?)?
        };
        output.download()
    }

    /// Adds the gradient of the sum of the column `losses` to the parameters', and that sum to `total`.
    pub fn learn(&'static self, losses: &Chain, batch: &Arc<Batch>, total: Span<f32>) -> Result<()> {
        let (_lock, pass) = (self.lock_dir(), &mut Pass::new(self, batch)?);
        let column = losses.forward_on_gpu(Rows::zeros(self, 1, 1)?, pass)?;
        column.add_to(total, None)?;
        losses.backward_on_gpu(Rows::upload(self, &Matrix::new(column.rows, 1, vec![1.0; column.rows]))?, pass)?;
        Ok(())
    }

    /// Gives the output for `input`, and the input's gradient if the output's is `weigh` of it.
    pub(super) fn differentiate(
        &'static self,
        chain: &Chain,
        batch: &Arc<Batch>,
        input: &Matrix,
        weigh: impl FnOnce(&Matrix) -> Matrix,
    ) -> Result<[Matrix; 2]> {
        let (_lock, pass) = (self.lock_dir(), &mut Pass::new(self, batch)?);
        let output = chain.forward_on_gpu(Rows::upload(self, input)?, pass)?.download()?;
        let gradient = chain.backward_on_gpu(Rows::upload(self, &weigh(&output))?, pass)?.download()?;
        Ok([output, gradient])
    }
}
