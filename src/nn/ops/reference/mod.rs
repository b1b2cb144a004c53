//! Each fused op beside the same function in candle's plain ops, in f64, forward and backward.

mod encoder;
#[cfg(feature = "cuda")]
mod optimizer;
mod recurrent;
mod taggers;

use std::sync::Arc;

use anyhow::{Context, Result};
use candle_core::Device::Cpu;
use candle_core::{DType, Tensor, Var};
use rand::Rng;

use super::{Chain, Format, Kernel, Matrix, Op};
use crate::job::seed;
use crate::nn::{Batch, Device, Init, Param, Params, Runtime};

/// No size is a multiple of a tile or a vector.
const LENGTHS: [usize; 4] = [1, 37, 5, 150];
const PIECES: usize = LENGTHS[0] + LENGTHS[1] + LENGTHS[2] + LENGTHS[3];
const IDS: usize = 11;

/// How far a fused op is from its reference: the largest difference over the largest reference value.
pub struct Comparison {
    pub op: String,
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

/// Where the fused ops run, and on what.
struct OpCheck {
    device: Device,
    batch: Arc<Batch>,
}

impl OpCheck {
    fn new(device: Device, kernel: &'static Kernel, plain_attention: bool) -> OpCheck {
        let mut batch = Batch::for_training(Runtime::default());
        (batch.kernel, batch.plain_attention) = (kernel, plain_attention);
        for (sample, length) in LENGTHS.into_iter().enumerate() {
            batch.push(&(0..length).map(|at| (at * 7 % IDS) as u32).collect::<Vec<_>>(), length, sample as u64);
        }
        OpCheck { device, batch: Arc::new(batch) }
    }

    /// The output, and the gradient of its weighted sum to the input. Those to `params` are left in them.
    fn differentiate(&self, chain: &Chain, input: &Matrix, params: &Params) -> Result<[Tensor; 2]> {
        match self.device {
            Device::Cpu => {
                params.allocate_gradients();
                let input = Var::from_tensor(&tensor(input)?)?;
                let output = chain.apply(&input, &self.batch)?;
                let weights = tensor(&random("weights", output.dim(0)?, output.dim(1)?))?;
                let gradients = (&output * weights)?.sum_all()?.backward()?;
                Ok([output, gradients.get(&input).context("no gradient")?.clone()])
            }
            #[cfg(feature = "cuda")]
            Device::Cuda(gpu) => {
                let weigh = |output: &Matrix| random("weights", output.rows, output.columns);
                let [output, gradient] = gpu.differentiate(chain, &self.batch, input, weigh)?;
                params.fetch_gradients(&*params.on_gpu(gpu)?)?;
                Ok([tensor(&output)?, tensor(&gradient)?])
            }
        }
    }
}

/// `kernel` is for the CPU.
pub fn compare_all(device: Device, kernel: &'static Kernel) -> Result<Vec<Comparison>> {
    let trial = &OpCheck::new(device, kernel, false);
    let mut all = vec![encoder::comparisons(trial)?, encoder::attentions(trial)?, taggers::comparisons(trial)?];
    all.push(recurrent::comparisons(trial)?);
    match device {
        Device::Cpu => {}
        #[cfg(feature = "cuda")]
        Device::Cuda(gpu) => all.push(vec![optimizer::comparison(gpu)?]),
    }
    all.extend(device.is_gpu().then(|| encoder::attentions(&OpCheck::new(device, kernel, true))).transpose()?);
    Ok(all.into_iter().flatten().collect())
}

/// A wrong fused attention is no fault where the plain one was asked for.
#[cfg(feature = "cuda")]
pub fn ensure_all_pass(device: Device, runtime: Runtime) -> Result<()> {
    let is_used = |op: &str| !(runtime.attention == crate::nn::Attention::Plain && op.starts_with("attention"));
    let comparisons = compare_all(device, runtime.kernel())?;
    let wrong = Vec::from_iter(comparisons.iter().filter(|found| is_used(&found.op) && !found.passes()));
    let names = Vec::from_iter(wrong.iter().map(|found| found.op.as_str()));
    anyhow::ensure!(
        wrong.is_empty(),
        "these ops differ from their references: {}; {}",
        names.join("; "),
        remedy(device)
    );
    Ok(())
}

pub fn remedy(device: Device) -> &'static str {
    if device.is_gpu() { "try --attention plain, another GPU, or --device cpu" } else { "try --precision f32" }
}

fn compare<O: Op + 'static>(
    op: &str,
    trial: &OpCheck,
    columns: usize,
    shapes: &[(usize, usize)],
    fused: impl Fn(&[Param]) -> O,
    plain: Plain,
) -> Result<Comparison> {
    let mut params = Params::default();
    let declare = |(index, &(rows, columns))| params.declare(&format!("{index}"), &[rows, columns], Init::Normal(1.0));
    let declared: Vec<Param> = shapes.iter().enumerate().map(declare).collect();
    params.initialize(1);
    let input = random("input", PIECES, columns);
    let [output, to_input] = trial.differentiate(&Chain::of(fused(&declared)), &input, &params)?;
    let weights = tensor(&random("weights", output.dim(0)?, output.dim(1)?))?;

    let wide =
        |values: &[f32], shape| Var::from_tensor(&Tensor::from_slice(values, shape, &Cpu)?.to_dtype(DType::F64)?);
    let plain_input = wide(&input.data, (PIECES, columns))?;
    let plain_params = declared.iter().map(|param| Ok(wide(&param.values(), param.shape())?.into_inner()));
    let plain_params = plain_params.collect::<Result<Vec<Tensor>>>()?;
    let plain_output = plain(&plain_input, &plain_params)?;
    let plain_gradients = (&plain_output * weights.to_dtype(DType::F64)?)?.sum_all()?.backward()?;

    let mut pairs = vec![(to_input, plain_input.as_tensor())];
    for (param, plain_param) in declared.iter().zip(&plain_params) {
        pairs.push((Tensor::from_vec(param.gradient(), param.shape(), &Cpu)?, plain_param));
    }
    let mut gradient_error = 0f64;
    for (gradient, variable) in pairs {
        gradient_error = gradient_error.max(error(&gradient, plain_gradients.get(variable).context("no gradient")?)?);
    }
    let tolerance = match if trial.device.is_gpu() { Format::Bf16 } else { trial.batch.kernel.format } {
        Format::F32 => 2e-5,
        Format::Int16 => 2e-3,
        Format::Bf16 => 3e-2,
    };
    Ok(Comparison { op: op.to_owned(), output_error: error(&output, &plain_output)?, gradient_error, tolerance })
}

fn random(purpose: &str, rows: usize, columns: usize) -> Matrix {
    let mut generator = seed::generator(1, purpose, 0);
    let values = (0..rows * columns).map(|_| 1.5 * generator.sample::<f32, _>(rand_distr::StandardNormal));
    Matrix::new(rows, columns, values.collect())
}

fn tensor(matrix: &Matrix) -> candle_core::Result<Tensor> {
    Tensor::from_slice(&matrix.data, (matrix.rows, matrix.columns), &Cpu)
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
            for found in compare_all(Device::Cpu, kernel).unwrap() {
                let Comparison { op, output_error, gradient_error, .. } = &found;
                assert!(found.passes(), "{op} under {}: {output_error:e}, {gradient_error:e}", kernel.name);
            }
        }
    }
}
