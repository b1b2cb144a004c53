//! All threads train these matrices at once.
//!
//! As in fastText and GloVe, the threads update rows in no fixed order, but here each holds a row's lock while it uses
//! it. That costs little beside the row's arithmetic, and lets the arithmetic be vector code on plain slices.

use std::sync::{Mutex, MutexGuard};

use rand::Rng;
use rayon::prelude::*;

use crate::job::seed;

pub const BYTES_PER_LOCK: u64 = size_of::<Mutex<&mut [f32]>>() as u64;
const LANES: usize = 16;
const VALUES_PER_SEED: usize = 1 << 16;

pub struct SharedRows<'a>(Vec<Mutex<&'a mut [f32]>>);

impl<'a> SharedRows<'a> {
    pub fn new(matrix: &'a mut [f32], columns: usize) -> Self {
        SharedRows(matrix.chunks_exact_mut(columns).map(Mutex::new).collect())
    }

    /// Loads the rows' locks into the cache in parallel. Taking them would wait for each in turn.
    #[inline(always)]
    pub fn prefetch(&self, rows: &[u32]) {
        std::hint::black_box(rows.iter().filter(|row| self.0[**row as usize].is_poisoned()).count());
    }

    #[inline(always)]
    pub fn lock(&self, row: u32) -> MutexGuard<'_, &'a mut [f32]> {
        self.0[row as usize].lock().expect("no thread panics while it trains")
    }
}

/// Returns `count` random values from -1 to 1, each divided by `divisor`.
pub fn uniform(count: usize, divisor: f32, seed: u64, purpose: &str) -> Vec<f32> {
    let mut all = vec![0.0; count];
    all.par_chunks_mut(VALUES_PER_SEED).enumerate().for_each(|(index, values)| {
        let mut random = seed::generator(seed, purpose, index as u64);
        values.fill_with(|| (2.0 * random.random::<f32>() - 1.0) / divisor);
    });
    all
}

// These are plain loops, because a closure that is not inlined is not compiled for the wider instruction sets.
#[inline(always)]
pub fn add_scaled(to: &mut [f32], from: &[f32], factor: f32) {
    for (to, from) in to.iter_mut().zip(from) {
        *to += factor * from;
    }
}

#[inline(always)]
pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    let ((lefts, left_rest), (rights, right_rest)) = (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let (mut sums, mut total) = ([0.0; LANES], 0.0);
    for (left, right) in lefts.iter().zip(rights) {
        for lane in 0..LANES {
            sums[lane] += left[lane] * right[lane];
        }
    }
    for (left, right) in left_rest.iter().zip(right_rest) {
        total += left * right;
    }
    for sum in sums {
        total += sum;
    }
    total
}
