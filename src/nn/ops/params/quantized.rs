//! Quantizes parameters to 8 bits as they are read, so that the largest matrices never lie in memory as f32.

use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

use super::{Params, Slot};
use crate::nn::ops::Int8Weights;

/// A parameter of a model that can only infer in 8 bits.
pub(super) enum Quantized {
    Int8(Arc<Int8Weights>),
    F32(Vec<f32>),
}

impl Params {
    /// Lets `read` give each tensor its values.
    pub(in crate::nn) fn fill(&self, read: impl Fn(&Slot, &mut [f32]) -> Result<()> + Sync) -> Result<()> {
        if self.quantizes_on_load {
            return self.fill_quantized(read);
        }
        self.write_values(|all| self.slots.iter().try_for_each(|slot| read(slot, &mut all[slot.range.clone()])))
    }

    fn fill_quantized(&self, read: impl Fn(&Slot, &mut [f32]) -> Result<()> + Sync) -> Result<()> {
        let quantize = |scratch: &mut Vec<f32>, stack: &[Slot]| {
            let (first, length) = (&stack[0], stack[0].range.len());
            let read_all = |values: &mut [f32]| {
                stack.iter().enumerate().try_for_each(|(at, slot)| read(slot, &mut values[at * length..][..length]))
            };
            let quantized = if first.is_linear && Int8Weights::suits(stack.len() * first.shape[0]) {
                scratch.resize(stack.len() * length, 0.0);
                read_all(scratch)?;
                Quantized::Int8(Arc::new(Int8Weights::new(scratch, first.shape[1])))
            } else {
                let mut values = vec![0.0; stack.len() * length];
                read_all(&mut values)?;
                Quantized::F32(values)
            };
            Ok((first.range.start, quantized))
        };
        let stacks = Vec::from_iter(self.slots.chunk_by(|one, next| Arc::ptr_eq(&one.frozen, &next.frozen)));
        // If there are several errors, the first in the model is reported, at any number of threads.
        let quantized: Vec<Result<_>> = stacks.into_par_iter().map_init(Vec::new, quantize).collect();
        let was_empty = self.buffers.quantized.set(quantized.into_iter().collect::<Result<_>>()?).is_ok();
        assert!(was_empty, "{}", super::ONLY_INFERS);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::ops::{Chain, ConstantRows, Linear, Matrix};
    use crate::nn::{Batch, Init, Runtime};

    #[test]
    fn a_model_rounded_as_it_is_read_infers_as_one_rounded_later() {
        let infer = |on_load: bool| {
            let (mut params, init) = (Params::default(), Init::Normal(1.0));
            let names = ["query", "key"].map(String::from);
            let wide = Linear {
                weight: params.declare_linear(&names, &[40, 3], init),
                bias: Some(params.declare_stacked(&names, &[40], init)),
            };
            let shared = Linear::declare("shared", 80, 70, &mut params);
            let narrow = Linear { weight: params.declare_linear(&names[..1], &[5, 70], init), bias: None };
            let draw = |slot: &Slot, values: &mut [f32]| {
                slot.initialize(values, 1);
                Ok(())
            };
            params.quantizes_on_load = on_load;
            params.fill(draw).unwrap();
            assert_eq!(matches!(wide.weight.quantized(), Some(Quantized::Int8(_))), on_load);
            let mut batch = Batch::for_inference(Runtime::default());
            batch.int8 = true;
            let input = ConstantRows(Matrix::new(2, 3, vec![1.0, -2.0, 0.5, 0.0, 3.0, 1.0]));
            Chain::of(input).then(wide).then(shared).then(narrow).evaluate(&Arc::new(batch)).unwrap().data
        };
        assert_eq!(infer(true), infer(false));
    }
}
