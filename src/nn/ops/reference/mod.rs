//! Each fused op beside the same function in candle's plain ops, in f64, forward and backward.

mod encoder;
mod taggers;

use std::sync::Arc;

use anyhow::{Context, Result};
use candle_core::{DType, Device, Tensor, Var};
use rand::Rng;

use super::{Chain, Format, Kernel, Op};
use crate::job::seed;
use crate::nn::{Batch, Init, Param, Params};

/// No size is a multiple of a tile or a vector.
const LENGTHS: [usize; 4] = [1, 37, 5, 70];
const PIECES: usize = LENGTHS[0] + LENGTHS[1] + LENGTHS[2] + LENGTHS[3];
const IDS: usize = 11;

/// How far a fused op is from its reference: the largest difference over the largest reference value.
pub struct Comparison {
    pub op: &'static str,
    pub output_error: f64,
    /// The worst among the gradients of the input and of the parameters.
    pub gradient_error: f64,
    tolerance: f64,
}

impl Comparison {
    pub fn passes(&self) -> bool {
        self.output_error < self.tolerance && self.gradient_error < self.tolerance
    }
}

type Plain<'a> = &'a dyn Fn(&Tensor, &[Tensor]) -> candle_core::Result<Tensor>;

pub fn compare_all(kernel: &'static Kernel) -> Result<Vec<Comparison>> {
    let mut batch = Batch::for_training();
    batch.kernel = kernel;
    for (sample, length) in LENGTHS.into_iter().enumerate() {
        batch.push(&(0..length).map(|at| (at * 7 % IDS) as u32).collect::<Vec<_>>(), length, sample as u64);
    }
    let batch = &Arc::new(batch);
    Ok(encoder::comparisons(batch)?.into_iter().chain(taggers::comparisons(batch)?).collect())
}

fn compare<O: Op + 'static>(
    op: &'static str,
    batch: &Arc<Batch>,
    columns: usize,
    shapes: &[(usize, usize)],
    fused: impl Fn(&[Param]) -> O,
    plain: Plain,
) -> Result<Comparison> {
    let mut params = Params::default();
    let declare = |(index, &(rows, columns))| params.declare(&format!("{index}"), &[rows, columns], Init::Normal(1.0));
    let declared: Vec<Param> = shapes.iter().enumerate().map(declare).collect();
    params.initialize(1);
    params.allocate_gradients();
    let input = Var::from_tensor(&random("input", PIECES, columns)?)?;
    let output = Chain::of(fused(&declared)).apply(&input, batch)?;
    let weights = random("weights", output.dim(0)?, output.dim(1)?)?;
    let gradients = (&output * &weights)?.sum_all()?.backward()?;

    let wide = |values: &[f32], shape| {
        Var::from_tensor(&Tensor::from_slice(values, shape, &Device::Cpu)?.to_dtype(DType::F64)?)
    };
    let plain_input = Var::from_tensor(&input.to_dtype(DType::F64)?.detach())?;
    let plain_params = declared.iter().map(|param| Ok(wide(&param.values(), param.shape())?.into_inner()));
    let plain_params = plain_params.collect::<Result<Vec<Tensor>>>()?;
    let plain_output = plain(&plain_input, &plain_params)?;
    let plain_gradients = (&plain_output * weights.to_dtype(DType::F64)?)?.sum_all()?.backward()?;

    let mut pairs = vec![(gradients.get(&input).context("no gradient")?.clone(), plain_input.as_tensor())];
    for (param, plain_param) in declared.iter().zip(&plain_params) {
        pairs.push((Tensor::from_vec(param.gradient(), param.shape(), &Device::Cpu)?, plain_param));
    }
    let mut gradient_error = 0f64;
    for (gradient, variable) in pairs {
        gradient_error = gradient_error.max(error(&gradient, plain_gradients.get(variable).context("no gradient")?)?);
    }
    let tolerance = match batch.kernel.format {
        Format::F32 => 2e-5,
        Format::Int16 => 2e-3,
        Format::Bf16 => 3e-2,
    };
    Ok(Comparison { op, output_error: error(&output, &plain_output)?, gradient_error, tolerance })
}

fn random(purpose: &str, rows: usize, columns: usize) -> candle_core::Result<Tensor> {
    let mut generator = seed::generator(1, purpose, 0);
    let values = (0..rows * columns).map(|_| 1.5 * generator.sample::<f32, _>(rand_distr::StandardNormal));
    Tensor::from_vec(values.collect(), (rows, columns), &Device::Cpu)
}

fn error(found: &Tensor, expected: &Tensor) -> Result<f64> {
    let largest = |tensor: &Tensor| -> Result<f64> {
        let values = tensor.flatten_all()?.to_vec1::<f64>()?;
        Ok(values.iter().fold(0.0, |most, value| if value.is_nan() { f64::INFINITY } else { value.abs().max(most) }))
    };
    Ok(largest(&(found.to_dtype(DType::F64)? - expected)?)? / largest(expected)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_op_matches_its_reference_under_each_kernel() {
        for kernel in Kernel::available() {
            for found in compare_all(kernel).unwrap() {
                let Comparison { op, output_error, gradient_error, .. } = found;
                assert!(found.passes(), "{op} under {}: {output_error:e}, {gradient_error:e}", kernel.name);
            }
        }
    }
}
