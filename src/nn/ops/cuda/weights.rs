//! A model's flat buffers on the GPU.

use std::sync::OnceLock;

use anyhow::Result;

use super::memory::Bf16;
use super::{Buffer, Gpu, Span};

pub struct GpuWeights {
    pub gpu: &'static Gpu,
    pub values: Buffer<f32>,
    /// The products read this bf16 copy. Whatever writes `values` must write it too.
    pub(super) rounded: Buffer<Bf16>,
    gradients: OnceLock<Buffer<f32>>,
}

impl GpuWeights {
    pub fn upload(gpu: &'static Gpu, values: &[f32]) -> Result<Self> {
        let (values, rounded) = (gpu.upload(values)?, gpu.unwritten(values.len())?);
        gpu.round(&values, &rounded)?;
        Ok(GpuWeights { gpu, values, rounded, gradients: OnceLock::new() })
    }

    /// Returns the gradients, which start at zero. Inference never asks for them, and so never pays for the buffer.
    pub fn gradients(&self) -> Result<Span<f32>> {
        if self.gradients.get().is_none() {
            drop(self.gradients.set(self.gpu.zeros(self.values.len)?));
        }
        Ok(**self.gradients.get().expect("it was just set"))
    }
}
