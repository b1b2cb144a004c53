//! Sequences laid end to end, with no padding.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use super::ops::Kernel;
use super::{Attention, Runtime};
use crate::job::seed;

pub struct Batch {
    pub runtime: Runtime,
    pub kernel: &'static Kernel,
    /// On a CPU, whether large linear layers multiply 8-bit integers.
    pub int8: bool,
    /// On a GPU, whether attention is made of cuBLAS products.
    pub plain_attention: bool,
    ids: Vec<u32>,
    segments: Vec<u32>,
    positions: Vec<u32>,
    /// Where each sequence starts, and then where the last one ends.
    bounds: Vec<usize>,
    /// A seed for each piece's dropout. Inference has none.
    noise: Option<Vec<u64>>,
    operations: AtomicU64,
}

impl Batch {
    /// A batch that runs without dropout and keeps nothing for a backward pass.
    pub fn for_inference(runtime: Runtime) -> Self {
        Batch {
            runtime,
            kernel: runtime.kernel(),
            int8: runtime.infers_in_int8(false),
            plain_attention: runtime.attention == Attention::Plain,
            ids: vec![],
            segments: vec![],
            positions: vec![],
            bounds: vec![0],
            noise: None,
            operations: AtomicU64::new(0),
        }
    }

    pub fn for_training(runtime: Runtime) -> Self {
        Batch { noise: Some(Vec::new()), int8: false, ..Batch::for_inference(runtime) }
    }

    /// Adds a sequence whose pieces from `second_segment` on have token type 1, and gives the index of its first piece.
    pub fn push(&mut self, ids: &[u32], second_segment: usize, dropout_seed: u64) -> usize {
        assert!(!ids.is_empty());
        let start = self.len();
        self.ids.extend(ids);
        self.segments.extend((0..ids.len()).map(|at| u32::from(at >= second_segment)));
        self.positions.extend(0..ids.len() as u32);
        self.bounds.push(self.ids.len());
        if let Some(noise) = &mut self.noise {
            noise.extend((0..ids.len() as u64).map(|at| seed::derive(dropout_seed, "piece", at)));
        }
        start
    }

    /// Gives the last pieces these token types, in place of those of their segments.
    pub fn set_last_types(&mut self, types: &[u8]) {
        let start = self.segments.len() - types.len();
        self.segments[start..].iter_mut().zip(types).for_each(|(own, given)| *own = u32::from(*given));
    }

    /// The number of pieces.
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    #[cfg(feature = "internals")]
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    pub fn is_training(&self) -> bool {
        self.noise.is_some()
    }

    /// The multiplications and additions that linear layers have done on it so far.
    pub fn operations(&self) -> u64 {
        self.operations.load(Ordering::Relaxed)
    }

    pub(super) fn count_product(&self, rows: usize, outputs: usize, inputs: usize) {
        self.operations.fetch_add(2 * (rows * outputs * inputs) as u64, Ordering::Relaxed);
    }

    pub fn sequences(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.bounds.windows(2).map(|bounds| bounds[0]..bounds[1])
    }

    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    pub fn segments(&self) -> &[u32] {
        &self.segments
    }

    pub fn positions(&self) -> &[u32] {
        &self.positions
    }

    /// Empty in inference.
    pub(super) fn noise(&self) -> &[u64] {
        self.noise.as_deref().unwrap_or_default()
    }
}

/// Cuts `items` into runs whose sizes add up to at most `budget`. An item above the budget is a run of its own.
pub fn runs_within<T>(items: &[T], budget: usize, size: impl Fn(&T) -> usize) -> Vec<&[T]> {
    let (mut runs, mut start, mut filled) = (Vec::new(), 0, 0);
    for (at, item) in items.iter().enumerate() {
        if at > start && filled + size(item) > budget {
            runs.push(&items[start..at]);
            (start, filled) = (at, 0);
        }
        filled += size(item);
    }
    runs.extend((start < items.len()).then(|| &items[start..]));
    runs
}
