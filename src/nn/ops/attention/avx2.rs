//! Computes attention in AVX2 for a model that infers in 8 bits. It packs no operand and keeps no matrix of weights.
//!
//! A pair of vectors holds one key's scores for 16 queries, so the softmax needs no sum or maximum across lanes.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_ref};

use super::{Head, Matrix};
use crate::nn::ops::product::prefetch;

const LANES: usize = 16;
/// The sums of this many keys, or of this many queries, stay in registers.
const TILE: usize = 4;

type Pair = [__m256; 2];

pub fn takes(head_size: usize) -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && head_size.is_multiple_of(LANES)
}

#[target_feature(enable = "avx2,fma")]
pub fn attend(head: Head<1>, input: &Matrix, reach: Option<usize>) {
    let [queries, keys, values] = head.queries_keys_values(input);
    let (length, size, factor) = (head.pieces.len(), head.size, head.scale() * std::f32::consts::LOG2_E);
    let (reach, [mut output]) = (reach.unwrap_or(length), head.results);
    // The head's rows lie far apart in the input, and would evict each other from the cache.
    let mut key_tiles = vec![[0.0; TILE]; length.div_ceil(TILE) * size];
    let mut value_parts = vec![[_mm256_setzero_ps(); 2]; size / LANES * length];
    for piece in 0..length {
        let tile = key_tiles[piece / TILE * size..].iter_mut();
        tile.zip(keys.line(piece)).for_each(|(tile, value)| tile[piece % TILE] = *value);
        for (part, values) in values.line(piece).as_chunks::<LANES>().0.iter().enumerate() {
            value_parts[part * length + piece] = cast(*values);
        }
    }
    let (mut query_columns, mut scores) = (vec![[0.0; LANES]; size], Vec::with_capacity(length + TILE));
    for first in (0..length).step_by(LANES) {
        let count = LANES.min(length - first);
        // The next head's rows lie too far apart for the processor to foresee them.
        for rows in [queries, keys, values] {
            for next in (first..first + count).map(|piece| rows.line(piece).as_ptr_range().end) {
                (0..size).step_by(LANES).for_each(|at| prefetch(next.wrapping_add(at)));
            }
        }
        for lane in 0..count {
            let columns = query_columns.iter_mut();
            columns.zip(queries.line(first + lane)).for_each(|(column, value)| column[lane] = value * factor);
        }
        let seen = first.saturating_sub(reach) / TILE * TILE..length.min(first + LANES + reach);
        scores.clear();
        for tile in key_tiles[seen.start * size / TILE..].chunks_exact(size).take(seen.len().div_ceil(TILE)) {
            scores.extend(products(query_columns.iter().map(|column| cast(*column)).zip(tile)));
        }
        scores.truncate(seen.len());
        for (key, scores) in seen.clone().zip(&mut scores).filter(|(key, _)| key.abs_diff(first) + LANES > reach) {
            *scores = masked(*scores, key as i32 - first as i32, reach as i32);
        }
        let totals: [f32; LANES] = cast(exponentiate(&mut scores));
        for (part, values) in value_parts.chunks_exact(length).enumerate() {
            for tile in 0..count.div_ceil(TILE) {
                let weights = scores.iter().map(|weights| &cast_ref::<_, [[f32; TILE]; LANES / TILE]>(weights)[tile]);
                let sums = products(values[seen.clone()].iter().copied().zip(weights));
                for (lane, [low, high]) in (tile * TILE..count).zip(sums) {
                    let share = _mm256_set1_ps(1.0 / totals[lane]);
                    output.row(first + lane).as_chunks_mut::<LANES>().0[part] =
                        cast([_mm256_mul_ps(low, share), _mm256_mul_ps(high, share)]);
                }
            }
        }
    }
}

/// Sums the vectors of the `terms` once for each of their factors.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn products<'a>(terms: impl Iterator<Item = (Pair, &'a [f32; TILE])>) -> [Pair; TILE] {
    let mut sums = [[_mm256_setzero_ps(); 2]; TILE];
    for ([low, high], factors) in terms {
        for (sum, factor) in sums.iter_mut().zip(factors) {
            let factor = _mm256_set1_ps(*factor);
            *sum = [_mm256_fmadd_ps(low, factor, sum[0]), _mm256_fmadd_ps(high, factor, sum[1])];
        }
    }
    sums
}

/// Hides a key's scores from the queries beyond its `reach`. The key lies `offset` pieces after the first query.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn masked(scores: Pair, offset: i32, reach: i32) -> Pair {
    let mut scores: [f32; LANES] = cast(scores);
    for (lane, score) in (0..).zip(&mut scores) {
        *score = if (offset - lane).abs() > reach { f32::NEG_INFINITY } else { *score };
    }
    cast(scores)
}

/// Turns base-2 scores into each query's weights, of which the largest is 1, and returns the weights' sums.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn exponentiate(scores: &mut [Pair]) -> Pair {
    let (mut most, mut totals) = ([_mm256_set1_ps(f32::MIN); 2], [_mm256_setzero_ps(); 2]);
    for [low, high] in scores.iter() {
        most = [_mm256_max_ps(most[0], *low), _mm256_max_ps(most[1], *high)];
    }
    for scores in scores {
        for half in 0..2 {
            scores[half] = exp2_negative(_mm256_sub_ps(scores[half], most[half]));
            totals[half] = _mm256_add_ps(totals[half], scores[half]);
        }
    }
    totals
}

/// Returns `2^x` for `x <= 0`, within 1e-4 relative. It stops falling at `2^-60`, and passes a NaN on.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn exp2_negative(x: __m256) -> __m256 {
    // Adding 1.5 × 2^23 shifts the fraction out, and 127 is the bias of a float's exponent.
    let (x, shift) = (_mm256_max_ps(_mm256_set1_ps(-60.0), x), _mm256_set1_ps(12_582_912.0 + 127.0));
    let shifted = _mm256_add_ps(x, shift);
    let (fraction, mut series) = (_mm256_sub_ps(x, _mm256_sub_ps(shifted, shift)), _mm256_set1_ps(0.009_618_129));
    for term in [0.055_504_11, 0.240_226_5, std::f32::consts::LN_2, 1.0] {
        series = _mm256_fmadd_ps(series, fraction, _mm256_set1_ps(term));
    }
    _mm256_mul_ps(series, _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(shifted))))
}
