//! Rounds rows to 8 bits.
//!
//! A few large values would leave the rest of their row no precision. So each block of a row is first multiplied by a
//! Hadamard matrix, which spreads every value over the whole block. That matrix is orthogonal, and both operands of a
//! product get it, so the product stays the same (QuaRot; Ashkboos et al., 2024).

use bytemuck::{cast_slice, cast_slice_mut};

use super::LANES;

/// Rows are filled up with zeros to whole blocks.
pub const BLOCK: usize = 8 * LANES;

/// These signs are arbitrary. Without them, a row of like values would gather in one place.
const SIGNS: Block = {
    let (mut signs, mut at) = ([1.0; BLOCK], 0);
    while at < BLOCK {
        if (0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c834_u128 >> at) & 1 == 1 {
            signs[at] = -1.0;
        }
        at += 1;
    }
    Block(signs)
};

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Block([f32; BLOCK]);

// SAFETY: a block is its numbers alone, with no padding.
unsafe impl bytemuck::Zeroable for Block {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Block {}

/// A kernel that sums in 16 bits widens its sums after this many values of a row.
pub const RUN: usize = BLOCK / 2;

/// Bounds on the integers of a rounded row.
#[derive(Clone, Copy)]
pub struct Limits {
    /// No integer has a larger magnitude.
    pub largest: f32,
    /// The values that meet in one 16-bit sum have at most this Euclidean norm. Those are the first pairs of a run's
    /// words, or the second pairs.
    pub norm: Option<f32>,
}

/// Rounds rows of one length.
pub struct Rounder {
    limits: Limits,
    zero: i32,
    /// Each pass over a row writes to the other half.
    buffer: Vec<Block>,
}

impl Rounder {
    /// The integers are within `limits` before `zero` is added to them.
    pub fn new(length: usize, limits: Limits, zero: i32) -> Self {
        Rounder { limits, zero, buffer: vec![Block([0.0; BLOCK]); 2 * length.div_ceil(BLOCK)] }
    }

    /// Writes a block to every `step`th place of `to`, and returns the scale.
    pub fn round(&mut self, row: &[f32], to: &mut [[u8; BLOCK]], step: usize) -> f32 {
        round(self, row, to, step)
    }
}

vectorized! {
    fn round(rounder: &mut Rounder, row: &[f32], to: &mut [[u8; BLOCK]], step: usize) -> f32 {
        let (spread, other) = rounder.buffer.split_at_mut(row.len().div_ceil(BLOCK));
        let (whole, rest) = row.as_chunks::<BLOCK>();
        spread.iter_mut().zip(whole).for_each(|(to, from)| mix_vectors(from, to));
        if let Some(last) = spread.get_mut(whole.len()) {
            let mut padded = [0.0; BLOCK];
            padded[..rest.len()].copy_from_slice(rest);
            mix_vectors(&padded, last);
        }
        mix_neighbours(cast_slice(spread), cast_slice_mut(other));
        let most = mix_neighbours(cast_slice(other), cast_slice_mut(spread));
        let mut scale = (f32::from_bits(most) + 1e-30) / rounder.limits.largest;
        if let Some(limit) = rounder.limits.norm {
            // Rounding moves each of a sum's values by at most a half.
            let room = limit - 0.51 * ((RUN / 2) as f32).sqrt();
            scale *= (largest_norm(cast_slice(spread), 1.0 / scale) / room).max(1.0);
        }
        // Adding 1.5 × 2^23 shifts the fraction out.
        let (factor, shift) = (1.0 / scale, 12_582_912.0 + rounder.zero as f32);
        for (at, block) in spread.iter().enumerate() {
            for (byte, value) in to[at * step].iter_mut().zip(&block.0) {
                *byte = (value * factor + shift).to_bits() as u8;
            }
        }
        // Mixing made the row this much longer.
        scale / (BLOCK as f32).sqrt()
    }
}

/// Returns the largest norm that [`Limits::norm`] bounds, of the values times `factor`.
#[inline(always)]
fn largest_norm(runs: &[[f32; RUN]], factor: f32) -> f32 {
    // Squares are not negative, so their bits compare as they do.
    let mut most = 0;
    for run in runs {
        let mut squares = [0.0; 8];
        for values in run.as_chunks::<8>().0 {
            for lane in 0..8 {
                squares[lane] += (values[lane] * factor) * (values[lane] * factor);
            }
        }
        let [a, b, c, d] = std::array::from_fn(|lane| squares[lane] + squares[lane + 4]);
        most = most.max((a + b).to_bits()).max((c + d).to_bits());
    }
    f32::from_bits(most).sqrt()
}

#[inline(always)]
fn hadamard([a, b, c, d]: [f32; 4]) -> [f32; 4] {
    [(a + b) + (c + d), (a - b) + (c - d), (a + b) - (c + d), (a - b) - (c - d)]
}

/// Mixes the eight values that have the same lane.
#[inline(always)]
fn mix_vectors(from: &[f32; BLOCK], to: &mut Block) {
    for lane in 0..LANES {
        let value = |vector: usize| from[vector * LANES + lane] * SIGNS.0[vector * LANES + lane];
        let low = hadamard([value(0), value(1), value(2), value(3)]);
        let high = hadamard([value(4), value(5), value(6), value(7)]);
        for at in 0..4 {
            (to.0[at * LANES + lane], to.0[(at + 4) * LANES + lane]) = (low[at] + high[at], low[at] - high[at]);
        }
    }
}

/// Mixes each four neighbours, and spreads them over the quarters of `to`, so that a second call mixes each 16. Returns
/// the bits of the largest magnitude: they compare as magnitudes do, and a NaN is the largest.
#[inline(always)]
fn mix_neighbours(from: &[[f32; 4]], to: &mut [f32]) -> u32 {
    let (count, mut most) = (from.len(), 0);
    let (first, to) = to.split_at_mut(count);
    let (second, to) = to.split_at_mut(count);
    let (third, to) = to.split_at_mut(count);
    let fourth = &mut to[..count];
    for at in 0..count {
        let [a, b, c, d] = hadamard(from[at]);
        (first[at], second[at], third[at], fourth[at]) = (a, b, c, d);
        let size = |value: f32| value.abs().to_bits();
        most = most.max(size(a).max(size(b)).max(size(c).max(size(d))));
    }
    most
}
