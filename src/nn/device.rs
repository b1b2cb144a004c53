//! Where this process runs its models.

use std::sync::OnceLock;

use anyhow::{Result, anyhow, ensure};
use rand::Rng;

#[cfg(feature = "cuda")]
use super::ops::cuda::Gpu;
use super::ops::{Kernel, Matrix};
use crate::job::seed;

static REQUEST: OnceLock<DeviceRequest> = OnceLock::new();

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum DeviceChoice {
    /// A GPU if the build and the machine have one
    Auto,
    #[default]
    Cpu,
    Cuda,
}

impl DeviceChoice {
    pub fn check_built(self) -> Result<()> {
        ensure!(
            cfg!(feature = "cuda") || self != DeviceChoice::Cuda,
            "this build of stackmill has no CUDA support; build it with `make build FEATURES=cuda`, \
             or ask for no GPU (--device cpu, GPUS=0)"
        );
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
pub struct DeviceRequest {
    pub choice: DeviceChoice,
    /// Which of the machine's GPUs.
    pub ordinal: usize,
    pub plain_attention: bool,
}

#[derive(Clone, Copy)]
pub enum Device {
    Cpu,
    #[cfg(feature = "cuda")]
    Cuda(&'static Gpu),
}

impl Device {
    /// Takes effect only before the first model is used. No GPU is opened until one is.
    pub fn ask_for(request: DeviceRequest) -> Result<()> {
        request.choice.check_built()?;
        REQUEST.get_or_init(|| request);
        Ok(())
    }

    pub(super) fn request() -> DeviceRequest {
        *REQUEST.get_or_init(DeviceRequest::default)
    }

    /// A GPU is given only once each of its kernels has matched its reference.
    pub fn selected() -> Result<Device> {
        static CHECKED: OnceLock<Result<Device>> = OnceLock::new();
        copied(CHECKED.get_or_init(|| Device::unchecked()?.checked()))
    }

    pub fn unchecked() -> Result<Device> {
        static OPENED: OnceLock<Result<Device>> = OnceLock::new();
        copied(OPENED.get_or_init(|| match Device::request() {
            #[cfg(feature = "cuda")]
            DeviceRequest { choice, ordinal, .. }
                if choice == DeviceChoice::Cuda || choice == DeviceChoice::Auto && Gpu::count().is_ok() =>
            {
                Gpu::open(ordinal).map(Device::Cuda)
            }
            _ => Ok(Device::Cpu),
        }))
    }

    fn checked(self) -> Result<Device> {
        if self.is_gpu() {
            // Apart from the global pool, whose threads may be waiting for this very result.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
            let check = || pool.install(|| super::ops::reference::ensure_all_pass(self));
            std::thread::scope(|threads| threads.spawn(check).join()).expect("no op panics")?;
            note!("device: {}", self.describe());
        }
        Ok(self)
    }

    /// An error tells why there are none.
    pub fn visible_gpus() -> Result<usize> {
        #[cfg(feature = "cuda")]
        return Gpu::count();
        #[cfg(not(feature = "cuda"))]
        DeviceChoice::Cuda.check_built().map(|()| 0)
    }

    pub fn is_gpu(self) -> bool {
        !matches!(self, Device::Cpu)
    }

    pub fn describe(self) -> String {
        match self {
            Device::Cpu => {
                format!("cpu, {} threads, {} products", rayon::current_num_threads(), Kernel::selected().name)
            }
            #[cfg(feature = "cuda")]
            Device::Cuda(gpu) => format!("cuda, {} (sm_{}), bf16 products", gpu.name, gpu.capability),
        }
    }

    /// The operations a second of a large matrix product, measured once: what utilisation is a share of.
    pub fn product_rate(self) -> Result<f64> {
        const LONG_ENOUGH_SECONDS: f64 = 1e-3;
        const LARGEST_SIZE: usize = 4096;
        static RATE: OnceLock<f64> = OnceLock::new();
        let mut size = if self.is_gpu() { 256 } else { 512 };
        loop {
            if let Some(rate) = RATE.get() {
                return Ok(*rate);
            }
            let mut generator = seed::generator(0, "product", 0);
            let operand = Matrix::new(size, size, (0..size * size).map(|_| generator.random::<f32>() - 0.5).collect());
            let seconds = match self {
                Device::Cpu => Kernel::selected().time_product(&operand),
                #[cfg(feature = "cuda")]
                Device::Cuda(gpu) => gpu.time_product(&operand)?,
            };
            if seconds >= LONG_ENOUGH_SECONDS || size >= LARGEST_SIZE {
                RATE.get_or_init(|| 2.0 * (size as f64).powi(3) / seconds);
            }
            size *= 2;
        }
    }
}

fn copied(found: &Result<Device>) -> Result<Device> {
    found.as_ref().copied().map_err(|error| anyhow!("{error:#}"))
}
