//! A model's parameters and their gradients, each in one flat buffer.

#[cfg(feature = "cuda")]
mod gpu;
mod rounded;

use std::collections::HashMap;
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, RwLock, RwLockReadGuard, RwLockWriteGuard};

use rand::Rng;
use rayon::prelude::*;

use self::rounded::Quantized;
use super::Runtime;
use super::ops::Int8Weights;
use crate::job::seed;

const UNPOISONED: &str = "no op panics";
const ONLY_INFERS: &str = "a model that was loaded in 8 bits can only infer in 8 bits";

#[derive(Clone, Copy, Debug)]
pub enum Init {
    Constant(f32),
    /// With this standard deviation.
    Normal(f32),
}

impl Init {
    /// With the variance of PyTorch's linear layers.
    pub fn for_inputs(inputs: usize) -> Self {
        Init::Normal((3.0 * inputs as f32).sqrt().recip())
    }
}

/// A named tensor's place in the flat buffers.
pub struct Slot {
    pub name: String,
    pub shape: Vec<usize>,
    pub range: Range<usize>,
    /// Multiplies the learning rate.
    pub rate_factor: f32,
    init: Init,
    /// Whether only a linear layer reads it.
    is_linear: bool,
    frozen: Arc<AtomicBool>,
}

impl Slot {
    pub fn is_frozen(&self) -> bool {
        self.frozen.load(Ordering::Relaxed)
    }

    /// Weight decay is for matrices, not for biases and gains.
    pub fn decays(&self) -> bool {
        self.shape.len() > 1
    }

    pub(super) fn initialize(&self, values: &mut [f32], seed: u64) {
        match self.init {
            Init::Constant(value) => values.fill(value),
            Init::Normal(deviation) => values.par_chunks_mut(1 << 16).enumerate().for_each(|(index, chunk)| {
                let mut generator = seed::generator(seed, &self.name, index as u64);
                chunk.fill_with(|| deviation * generator.sample::<f32, _>(rand_distr::StandardNormal));
            }),
        }
    }
}

#[derive(Default)]
struct Buffers {
    values: RwLock<Vec<f32>>,
    gradients: Mutex<Vec<f32>>,
    /// Made from `values` when inference first needs them, by where each matrix starts.
    int8: Mutex<HashMap<usize, Arc<OnceLock<Arc<Int8Weights>>>>>,
    /// In place of `values`, in a model that can only infer in 8 bits: each [`Param`], by where it starts.
    kept: OnceLock<HashMap<usize, Quantized>>,
    /// Made from `values` when a GPU first needs it.
    #[cfg(feature = "cuda")]
    on_gpu: Mutex<Option<Arc<super::ops::cuda::GpuWeights>>>,
}

impl Buffers {
    fn values_to_write(&self) -> RwLockWriteGuard<'_, Vec<f32>> {
        assert!(self.kept.get().is_none(), "{ONLY_INFERS}");
        #[cfg(feature = "cuda")]
        self.on_gpu.lock().expect(UNPOISONED).take();
        self.int8.lock().expect(UNPOISONED).clear();
        self.values.write().expect(UNPOISONED)
    }
}

/// Declare every tensor first, then give them values with [`Params::initialize`] or [`Params::load`].
#[derive(Default)]
pub struct Params {
    slots: Vec<Slot>,
    buffers: Arc<Buffers>,
    rounds_as_read: bool,
    runtime: Runtime,
}

impl Params {
    pub fn new(runtime: Runtime) -> Self {
        Params { runtime, ..Params::default() }
    }

    /// Returns how the model that owns these parameters computes.
    pub fn runtime(&self) -> Runtime {
        self.runtime
    }

    pub fn declare(&mut self, name: &str, shape: &[usize], init: Init) -> Param {
        self.declare_stacked(&[name.to_owned()], shape, init)
    }

    /// Tensors of one shape that are stored under their own names and used as one, such as BERT's query, key and value.
    pub fn declare_stacked(&mut self, names: &[String], shape: &[usize], init: Init) -> Param {
        let (start, frozen) = (self.len(), Arc::<AtomicBool>::default());
        for name in names {
            let range = self.len()..self.len() + shape.iter().product::<usize>();
            let (name, shape, frozen) = (name.clone(), shape.to_vec(), frozen.clone());
            self.slots.push(Slot { name, shape, range, rate_factor: 1.0, init, is_linear: false, frozen });
        }
        let columns = if let [_, columns] = shape { *columns } else { self.len() - start };
        Param { buffers: self.buffers.clone(), range: start..self.len(), columns, frozen }
    }

    /// As [`Self::declare_stacked`], for a matrix that nothing reads but its linear layer.
    pub fn declare_linear(&mut self, names: &[String], shape: &[usize], init: Init) -> Param {
        let (first, param) = (self.slots.len(), self.declare_stacked(names, shape, init));
        self.slots[first..].iter_mut().for_each(|slot| slot.is_linear = true);
        param
    }

    pub fn len(&self) -> usize {
        self.slots.last().map_or(0, |slot| slot.range.end)
    }

    #[cfg(feature = "internals")]
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    pub fn slot(&self, name: &str) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.name == name)
    }

    /// Multiplies the learning rate of each tensor by what `factor` gives for it. A factor of 0 freezes it.
    pub fn scale_rates(&mut self, factor: impl Fn(&Slot) -> f32) {
        for slot in &mut self.slots {
            slot.rate_factor *= factor(slot);
            slot.frozen.fetch_or(slot.rate_factor == 0.0, Ordering::Relaxed);
        }
    }

    pub fn initialize(&self, seed: u64) {
        self.write_values(|values| {
            self.slots.iter().for_each(|slot| slot.initialize(&mut values[slot.range.clone()], seed));
        });
    }

    pub fn values(&self) -> impl Deref<Target = Vec<f32>> {
        assert!(self.buffers.kept.get().is_none(), "{ONLY_INFERS}");
        self.buffers.values.read().expect(UNPOISONED)
    }

    pub fn write_values<T>(&self, write: impl FnOnce(&mut [f32]) -> T) -> T {
        let mut values = self.buffers.values_to_write();
        if values.len() != self.len() {
            *values = vec![0.0; self.len()];
        }
        write(&mut values)
    }

    /// Sets all gradients to zero. Inference never calls this, and so never pays for the buffer.
    pub fn allocate_gradients(&self) {
        *self.buffers.gradients.lock().expect(UNPOISONED) = vec![0.0; self.len()];
    }

    pub fn with_gradients<T>(&self, work: impl FnOnce(&mut [f32]) -> T) -> T {
        work(&mut self.buffers.gradients.lock().expect(UNPOISONED))
    }
}

/// An op's handle on a matrix, or on a vector as one row.
#[derive(Clone)]
pub struct Param {
    buffers: Arc<Buffers>,
    range: Range<usize>,
    columns: usize,
    frozen: Arc<AtomicBool>,
}

pub enum Values<'a> {
    Flat(RwLockReadGuard<'a, Vec<f32>>, Range<usize>),
    Apart(&'a [f32]),
}

impl Deref for Values<'_> {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        match self {
            Values::Flat(all, range) => &all[range.clone()],
            Values::Apart(own) => own,
        }
    }
}

impl Param {
    pub fn shape(&self) -> (usize, usize) {
        (self.range.len() / self.columns, self.columns)
    }

    pub fn values(&self) -> Values<'_> {
        match self.kept() {
            None => Values::Flat(self.buffers.values.read().expect(UNPOISONED), self.range.clone()),
            Some(Quantized::Whole(values)) => Values::Apart(values),
            Some(Quantized::Rounded(_)) => panic!("{ONLY_INFERS}"),
        }
    }

    fn kept(&self) -> Option<&Quantized> {
        self.buffers.kept.get().map(|kept| &kept[&self.range.start])
    }

    pub(super) fn int8(&self) -> Arc<Int8Weights> {
        if let Some(Quantized::Rounded(weights)) = self.kept() {
            return weights.clone();
        }
        let place = self.buffers.int8.lock().expect(UNPOISONED).entry(self.range.start).or_default().clone();
        place.get_or_init(|| Arc::new(Int8Weights::new(&self.values(), self.columns))).clone()
    }

    pub fn set(&self, values: &[f32]) {
        self.write(|own| own.copy_from_slice(values));
    }

    pub fn write(&self, write: impl FnOnce(&mut [f32])) {
        write(&mut self.buffers.values_to_write()[self.range.clone()]);
    }

    pub fn freeze(&self) {
        self.frozen.store(true, Ordering::Relaxed);
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen.load(Ordering::Relaxed)
    }

    pub fn gradient(&self) -> Vec<f32> {
        self.buffers.gradients.lock().expect(UNPOISONED)[self.range.clone()].to_vec()
    }

    /// Lets `add` add to the gradient, unless the parameter is frozen.
    pub(super) fn add_gradient(&self, add: impl FnOnce(&mut [f32])) {
        if !self.is_frozen() {
            add(&mut self.buffers.gradients.lock().expect(UNPOISONED)[self.range.clone()]);
        }
    }
}
