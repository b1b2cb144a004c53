//! How ops join each other and candle's graph.
//!
//! candle allocates zeros and adds to them at each edge of its graph. So a run of ops is fused into one `CustomOp`,
//! inside which buffers pass from op to op, and weight gradients go straight to the flat buffer.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use candle_core::{CpuStorage, CustomOp1, DType, Layout, Shape, Storage, Tensor, Var};

use super::Matrix;
#[cfg(feature = "cuda")]
use super::cuda::GpuOp;
use crate::nn::{Batch, Device};

#[cfg(not(feature = "cuda"))]
pub trait GpuOp {}

#[cfg(not(feature = "cuda"))]
impl<T> GpuOp for T {}

/// A differentiable function of one matrix that has a row for each piece, word or sequence.
pub trait Op: Send + Sync + GpuOp {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix;

    /// As [`Op::forward`], for an input that the caller still needs. An op that only reads it saves the copy.
    fn forward_from(&self, input: &Matrix, tape: &mut Tape) -> Matrix {
        self.forward(input.par_clone(), tape)
    }

    /// Adds to the gradients of the op's parameters, and turns the output's gradient into the input's.
    /// It takes from `tape` what `forward` saved, last first.
    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix;
}

/// The batch, and what a forward pass keeps for the backward pass.
pub struct Tape {
    pub batch: Arc<Batch>,
    pub(super) recording: bool,
    saved: Vec<Matrix>,
}

impl Tape {
    pub fn is_recording(&self) -> bool {
        self.recording
    }

    pub fn save(&mut self, matrix: Matrix) {
        if self.recording {
            self.saved.push(matrix);
        }
    }

    pub fn restore(&mut self) -> Matrix {
        self.saved.pop().expect("backward restores what forward saved")
    }
}

/// Ops in a row, which candle sees as one.
#[derive(Clone, Default)]
pub struct Chain(pub(super) Vec<Arc<dyn Op>>);

impl Chain {
    pub fn of(op: impl Op + 'static) -> Self {
        Chain::default().then(op)
    }

    pub fn then(mut self, op: impl Op + 'static) -> Self {
        self.0.push(Arc::new(op));
        self
    }

    /// The output, on the batch's device, of ops that read only the batch and parameters.
    pub fn evaluate(&self, batch: &Arc<Batch>) -> Result<Matrix> {
        match batch.runtime.device()? {
            Device::Cpu => {
                let mut tape = Tape { batch: batch.clone(), recording: false, saved: Vec::new() };
                Ok(self.forward(Matrix::zeros(1, 1), &mut tape))
            }
            #[cfg(feature = "cuda")]
            Device::Cuda(gpu) => gpu.evaluate(self, batch),
        }
    }

    /// Gives the sum of such ops' output, and adds its gradient to the parameters' on the CPU.
    pub fn learn(&self, batch: &Arc<Batch>) -> Result<f32> {
        // candle differentiates only what descends from a variable, and our parameters lie outside its graph.
        let anchor = Var::zeros((1, 1), DType::F32, &candle_core::Device::Cpu)?;
        let sum = self.apply(&anchor, batch)?.sum_all()?;
        sum.backward()?;
        Ok(sum.to_scalar()?)
    }

    /// Nothing is kept for a backward pass unless `input` is in a graph that has variables.
    pub(super) fn apply(&self, input: &Tensor, batch: &Arc<Batch>) -> candle_core::Result<Tensor> {
        let tape = Tape { batch: batch.clone(), recording: input.track_op(), saved: Vec::new() };
        input.contiguous()?.apply_op1(Fused { chain: self.clone(), tape: Mutex::new(Some(tape)) })
    }
}

impl Op for Chain {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        self.0.iter().fold(input, |matrix, op| op.forward(matrix, tape))
    }

    fn forward_from(&self, input: &Matrix, tape: &mut Tape) -> Matrix {
        let Some((first, rest)) = self.0.split_first() else { return input.par_clone() };
        rest.iter().fold(first.forward_from(input, tape), |matrix, op| op.forward(matrix, tape))
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        self.0.iter().rfold(gradient, |matrix, op| op.backward(matrix, tape))
    }
}

struct Fused {
    chain: Chain,
    /// Gone after the backward pass.
    tape: Mutex<Option<Tape>>,
}

impl CustomOp1 for Fused {
    fn name(&self) -> &'static str {
        "fused chain"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> candle_core::Result<(CpuStorage, Shape)> {
        let mut tape = self.tape.lock().expect("no op panics");
        let output = self.chain.forward(to_matrix(storage, layout)?, tape.as_mut().expect("forward comes first"));
        Ok((CpuStorage::F32(output.data), (output.rows, output.columns).into()))
    }

    fn bwd(&self, input: &Tensor, _output: &Tensor, gradient: &Tensor) -> candle_core::Result<Option<Tensor>> {
        let Some(mut tape) = self.tape.lock().expect("no op panics").take() else {
            candle_core::bail!("a graph of fused ops has only one backward pass")
        };
        let gradient = gradient.contiguous()?;
        let (storage, layout) = gradient.storage_and_layout();
        let Storage::Cpu(storage) = &*storage else { candle_core::bail!("fused ops run on the CPU") };
        let result = self.chain.backward(to_matrix(storage, layout)?, &mut tape);
        Tensor::from_vec(result.data, input.shape(), input.device()).map(Some)
    }
}

fn to_matrix(storage: &CpuStorage, layout: &Layout) -> candle_core::Result<Matrix> {
    let (rows, columns) = layout.shape().dims2()?;
    Ok(Matrix::par_copy(rows, columns, &storage.as_slice()?[layout.start_offset()..][..rows * columns]))
}
