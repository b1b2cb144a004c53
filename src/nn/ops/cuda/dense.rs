//! Linear layers and activations.

use anyhow::Result;

use super::product::{Addend, Block};
use super::{GpuOp, Pass, Rows};
use crate::nn::ops::{GatedGelu, Gelu, Highway, Linear, Tanh};

impl GpuOp for Linear {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let (gpu, (outputs, inputs)) = (pass.gpu, self.weight.shape());
        let output = Rows::unwritten(gpu, input.rows, outputs)?;
        if let Some(bias) = &self.bias {
            output.launch("copy_rows", (bias.rounded_on(gpu)?, 0, &output, outputs))?;
        }
        let onto = if self.bias.is_some() { Addend::Output } else { Addend::Zero };
        gpu.multiply(input.block(), self.weight.block_on(gpu)?.t(), onto, output.block())?;
        pass.batch.count_product(input.rows, outputs, inputs);
        pass.save(input);
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let (gpu, (outputs, inputs), input) = (pass.gpu, self.weight.shape(), pass.restore::<Rows>());
        if let Some(bias) = &self.bias
            && let Some(sums) = bias.gradient_on(gpu)?
        {
            gradient.add_to(sums, None)?;
        }
        if let Some(sums) = self.weight.gradient_on(gpu)? {
            gpu.multiply(gradient.block().t(), input.block(), Addend::Output, Block::whole(sums, outputs, inputs))?;
            pass.batch.count_product(input.rows, outputs, inputs);
        }
        let result = input.alike()?;
        gpu.multiply(gradient.block(), self.weight.block_on(gpu)?, Addend::Zero, result.block())?;
        pass.batch.count_product(input.rows, outputs, inputs);
        Ok(result)
    }
}

/// An op whose one kernel does both passes, and makes an output of each `$inputs` columns.
macro_rules! activation {
    ($op:ty, $kernel:literal, $inputs:literal) => {
        impl GpuOp for $op {
            fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
                let output = Rows::unwritten(pass.gpu, input.rows, input.columns / $inputs)?;
                output.launch($kernel, (&input, None::<Rows>, &output))?;
                pass.save(input);
                Ok(output)
            }

            fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
                let input: Rows = pass.restore();
                let result = input.alike()?;
                gradient.launch($kernel, (input, &gradient, &result))?;
                Ok(result)
            }
        }
    };
}

activation!(Gelu, "gelu", 1);
activation!(GatedGelu, "gated_gelu", 2);
activation!(Highway, "highway", 3);
activation!(Tanh, "hyperbolic_tangent", 1);
