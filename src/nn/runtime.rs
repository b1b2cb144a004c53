//! The choices that decide how a model computes: its device, its precision and its attention kernel.

use anyhow::Result;
use clap::ValueEnum;

use super::ops::Kernel;
use super::{Device, DeviceChoice};

/// A CPU's batch has enough rows for fast products, and few enough for activations to stay in cache.
const CPU_INFERENCE_PIECES: usize = 1024;
/// A GPU's batch is large enough for the kernels to outlast their launches.
const GPU_INFERENCE_PIECES: usize = 16_384;

/// The precision of matrix products on a CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum Precision {
    /// int8 for the shipped taggers, and otherwise half
    #[default]
    Auto,
    /// 32-bit floats
    F32,
    /// 16 bits, where the processor has a fast kernel for them
    Half,
    /// For inference only, and the fastest
    Int8,
}

/// How a GPU computes attention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum Attention {
    /// stackmill's fused kernels
    #[default]
    Fused,
    /// Plain cuBLAS products
    Plain,
}

/// Each model has its own runtime, so the models of one process can differ.
#[derive(Clone, Copy, Debug, Default)]
pub struct Runtime {
    pub device: DeviceChoice,
    /// The index of the GPU among those of the machine.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub gpu: usize,
    pub precision: Precision,
    pub attention: Attention,
}

impl Runtime {
    /// Opens the device on first use. A GPU is returned only once each of its kernels has matched its reference.
    pub fn device(self) -> Result<Device> {
        Device::open(self)?.checked(self)
    }

    /// Returns the CPU's kernel for products that are not in 8 bits.
    pub fn kernel(self) -> &'static Kernel {
        if self.precision == Precision::F32 { Kernel::fastest_f32() } else { Kernel::fastest() }
    }

    /// Tells whether a model infers in 8 bits. `by_default` is the model's own choice, which `Auto` follows.
    pub fn infers_in_int8(self, by_default: bool) -> bool {
        self.precision == Precision::Int8 || self.precision == Precision::Auto && by_default
    }

    /// Returns the number of pieces to fill an inference batch with.
    pub fn inference_pieces(self) -> Result<usize> {
        Ok(if self.device()?.is_gpu() { GPU_INFERENCE_PIECES } else { CPU_INFERENCE_PIECES })
    }
}
