//! A model's flat buffers on the GPU.

use std::ops::Range;
use std::sync::OnceLock;

use anyhow::Result;

use super::memory::Bf16;
use super::product::Block;
use super::{Buffer, Gpu, Span};
use crate::nn::Param;

pub struct GpuWeights {
    pub gpu: &'static Gpu,
    pub values: Buffer<f32>,
    /// For the products. Whatever writes `values` writes these too.
    pub(super) rounded: Buffer<Bf16>,
    gradients: OnceLock<Buffer<f32>>,
}

impl GpuWeights {
    pub fn upload(gpu: &'static Gpu, values: &[f32]) -> Result<Self> {
        let (values, rounded) = (gpu.upload(values)?, gpu.unwritten(values.len())?);
        gpu.round(&values, &rounded)?;
        Ok(GpuWeights { gpu, values, rounded, gradients: OnceLock::new() })
    }

    /// They start at zero. Inference never asks, and so never pays for the buffer.
    pub fn gradients(&self) -> Result<Span<f32>> {
        if self.gradients.get().is_none() {
            drop(self.gradients.set(self.gpu.zeros(self.values.len)?));
        }
        Ok(**self.gradients.get().expect("it was just set"))
    }
}

impl Param {
    pub(super) fn values_on(&self, gpu: &'static Gpu) -> Result<Span<f32>> {
        self.part_on(gpu, |weights, range| Ok(weights.values.part(range)))
    }

    pub(super) fn rounded_on(&self, gpu: &'static Gpu) -> Result<Span<Bf16>> {
        self.part_on(gpu, |weights, range| Ok(weights.rounded.part(range)))
    }

    pub(super) fn block_on(&self, gpu: &'static Gpu) -> Result<Block<Bf16>> {
        Ok(Block::whole(self.rounded_on(gpu)?, self.shape().0, self.shape().1))
    }

    /// None if the parameter is frozen.
    pub(super) fn gradient_on(&self, gpu: &'static Gpu) -> Result<Option<Span<f32>>> {
        (!self.is_frozen())
            .then(|| self.part_on(gpu, |weights, range| Ok(weights.gradients()?.part(range))))
            .transpose()
    }

    fn part_on<T>(&self, gpu: &'static Gpu, part: fn(&GpuWeights, Range<usize>) -> Result<T>) -> Result<T> {
        let (weights, range) = self.place_on(gpu)?;
        part(&weights, range)
    }
}
