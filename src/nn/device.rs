//! The CPU or a GPU, and how a GPU is opened and checked.

use anyhow::{Result, ensure};
use rand::Rng;

use super::Runtime;
#[cfg(feature = "cuda")]
use super::ops::cuda::Gpu;
use super::ops::{Kernel, Matrix};
use crate::job::seed;

/// Where models run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// A GPU if the build and the machine have one
    #[default]
    Auto,
    /// The processor
    Cpu,
    /// An NVIDIA GPU, which needs a build with the cuda feature
    Cuda,
}

impl DeviceChoice {
    pub(crate) fn check_built(self) -> Result<()> {
        ensure!(
            cfg!(feature = "cuda") || self != DeviceChoice::Cuda,
            "this build of stackmill has no CUDA support; build it with `make build FEATURES=cuda`, \
             or ask for no GPU (--device cpu, GPUS=0)"
        );
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub enum Device {
    Cpu,
    #[cfg(feature = "cuda")]
    Cuda(&'static Gpu),
}

impl Device {
    /// Opens the device that `runtime` asks for, without checking its kernels.
    pub fn open(runtime: Runtime) -> Result<Device> {
        runtime.device.check_built()?;
        #[cfg(feature = "cuda")]
        if runtime.device == DeviceChoice::Cuda || runtime.device == DeviceChoice::Auto && shared::has_gpu() {
            return shared::open(runtime.gpu).map(Device::Cuda);
        }
        Ok(Device::Cpu)
    }

    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub(super) fn checked(self, runtime: Runtime) -> Result<Device> {
        #[cfg(feature = "cuda")]
        if self.is_gpu() {
            shared::check(self, runtime)?;
        }
        Ok(self)
    }

    /// Returns the number of GPUs, or an error that tells why there are none.
    pub fn visible_gpus() -> Result<usize> {
        #[cfg(feature = "cuda")]
        return Gpu::count();
        #[cfg(not(feature = "cuda"))]
        DeviceChoice::Cuda.check_built().map(|()| 0)
    }

    pub fn is_gpu(self) -> bool {
        !matches!(self, Device::Cpu)
    }

    /// A GPU ignores `kernel`, here and in [`Self::product_rate`].
    pub fn describe(self, kernel: &Kernel) -> String {
        match self {
            Device::Cpu => format!("cpu, {} threads, {} products", rayon::current_num_threads(), kernel.name),
            #[cfg(feature = "cuda")]
            Device::Cuda(gpu) => format!("cuda, {} (sm_{}), bf16 products", gpu.name, gpu.capability),
        }
    }

    /// Measures the operations a second of a large matrix product. Utilisation is a share of that rate.
    pub fn product_rate(self, kernel: &'static Kernel) -> Result<f64> {
        const LONG_ENOUGH_SECONDS: f64 = 1e-3;
        const LARGEST_SIZE: usize = 4096;
        let mut size = if self.is_gpu() { 256 } else { 512 };
        loop {
            let mut generator = seed::generator(0, "product", 0);
            let operand = Matrix::new(size, size, (0..size * size).map(|_| generator.random::<f32>() - 0.5).collect());
            let seconds = match self {
                Device::Cpu => kernel.time_product(&operand),
                #[cfg(feature = "cuda")]
                Device::Cuda(gpu) => gpu.time_product(&operand)?,
            };
            if seconds >= LONG_ENOUGH_SECONDS || size >= LARGEST_SIZE {
                return Ok(2.0 * (size as f64).powi(3) / seconds);
            }
            size *= 2;
        }
    }
}

/// A process opens and checks each GPU once, and all its models on that GPU share it.
#[cfg(feature = "cuda")]
mod shared {
    use std::collections::BTreeMap;
    use std::sync::{LazyLock, Mutex, OnceLock};

    use anyhow::{Result, anyhow};

    use super::{Device, Gpu, Runtime};
    use crate::nn::ops::reference;

    #[derive(Default)]
    struct Slot {
        opened: OnceLock<Result<&'static Gpu>>,
        /// There is one verdict for each kind of attention.
        checked: [OnceLock<Result<()>>; 2],
    }

    fn slot(ordinal: usize) -> &'static Slot {
        static SLOTS: Mutex<BTreeMap<usize, &Slot>> = Mutex::new(BTreeMap::new());
        SLOTS.lock().expect("no thread panics here").entry(ordinal).or_insert_with(|| Box::leak(Box::default()))
    }

    pub fn has_gpu() -> bool {
        static HAS_GPU: LazyLock<bool> = LazyLock::new(|| Gpu::count().is_ok());
        *HAS_GPU
    }

    pub fn open(ordinal: usize) -> Result<&'static Gpu> {
        copied(slot(ordinal).opened.get_or_init(|| Gpu::open(ordinal)))
    }

    pub fn check(device: Device, runtime: Runtime) -> Result<()> {
        copied(slot(runtime.gpu).checked[runtime.attention as usize].get_or_init(|| {
            // The check has its own pool, since the caller's threads may all be waiting for this result.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
            let check = || pool.install(|| reference::ensure_all_pass(device, runtime));
            std::thread::scope(|threads| threads.spawn(check).join()).expect("no op panics")?;
            note!("device: {}", device.describe(runtime.kernel()));
            Ok(())
        }))
    }

    fn copied<T: Copy>(found: &Result<T>) -> Result<T> {
        found.as_ref().copied().map_err(|error| anyhow!("{error:#}"))
    }
}
