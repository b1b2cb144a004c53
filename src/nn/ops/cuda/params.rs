//! The spans that a parameter has in its model's buffers on the GPU.

use std::ops::Range;

use anyhow::Result;

use super::memory::Bf16;
use super::product::Block;
use super::{Gpu, GpuWeights, Span};
use crate::nn::ops::Param;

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

    /// Returns the gradient's span, or `None` if the parameter is frozen.
    pub(super) fn gradient_on(&self, gpu: &'static Gpu) -> Result<Option<Span<f32>>> {
        (!self.is_frozen())
            .then(|| self.part_on(gpu, |weights, range| Ok(weights.gradients()?.part(range))))
            .transpose()
    }

    fn part_on<T>(&self, gpu: &'static Gpu, part: fn(&GpuWeights, Range<usize>) -> Result<T>) -> Result<T> {
        let (weights, range) = self.locate_on(gpu)?;
        part(&weights, range)
    }
}
