//! Attention in AVX-512 with bf16, for a model that infers in 8 bits. It keeps no matrix of weights.
//!
//! A vector holds one key's scores for 16 queries, so the softmax needs no sum or maximum across lanes. A word is two
//! bf16 values that are neighbours along the summed dimension.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Head, Matrix, View};
use crate::nn::ops::product::prefetch;

const LANES: usize = 16;
/// The places that take a lane of two vectors in turn.
const ALTERNATING: __m512i = {
    let (mut places, mut at) = ([0; 2 * LANES], 0);
    while at < 2 * LANES {
        places[at] = (at / 2 + at % 2 * LANES) as u16;
        at += 1;
    }
    // SAFETY: any bits are numbers.
    unsafe { transmute::<[u16; 2 * LANES], _>(places) }
};

pub fn takes(head_size: usize) -> bool {
    let has_vectors = is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512dq");
    has_vectors && is_x86_feature_detected!("avx512bf16") && head_size.is_multiple_of(2 * LANES)
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512bf16")]
pub fn attend(head: Head<1>, input: &Matrix, reach: Option<usize>) {
    let [queries, keys, values] = head.queries_keys_values(input);
    let (length, size, factor) = (head.pieces.len(), head.size, head.scale() * std::f32::consts::LOG2_E);
    let (reach, [mut output]) = (reach.unwrap_or(length), head.results);
    // Tiles at the end repeat the last piece, and the repeats are masked or not kept.
    let last = length - 1;
    let (vectors, tiles, pairs) = (size / LANES, length.div_ceil(LANES), length.div_ceil(2));
    let mut key_tiles = Vec::with_capacity(tiles * vectors / 2);
    let mut value_pairs = Vec::with_capacity(pairs * vectors);
    for tile in 0..tiles {
        for part in 0..vectors / 2 {
            key_tiles.push(neighbours(keys, tile * LANES, part));
        }
    }
    for part in 0..vectors {
        for pair in 0..pairs {
            value_pairs
                .push(paired(load(values.line(2 * pair), part), load(values.line(last.min(2 * pair + 1)), part)));
        }
    }
    let (mut query_words, mut scores) = (Vec::with_capacity(vectors / 2), Vec::with_capacity(tiles));
    let mut weights = vec![_mm512_setzero_si512(); pairs];
    for first in (0..length).step_by(LANES) {
        // The next head's rows lie too far apart for the processor to foresee them.
        for rows in [queries, keys, values] {
            for piece in first..length.min(first + LANES) {
                let next = rows.line(piece).as_ptr_range().end;
                (0..vectors).for_each(|vector| prefetch(next.wrapping_add(vector * LANES)));
            }
        }
        query_words.clear();
        for part in 0..vectors / 2 {
            query_words.push(transposed(neighbours(queries, first, part)));
        }
        let seen = first.saturating_sub(reach) / LANES * LANES..length.min(first + LANES + reach);
        let mut most = _mm512_set1_ps(f32::MIN);
        scores.clear();
        for start in seen.clone().step_by(LANES) {
            let mut sums = [_mm512_setzero_ps(); LANES];
            for (queries, keys) in query_words.iter().zip(&key_tiles[start / LANES * vectors / 2..]) {
                for (word, queries) in queries.iter().enumerate() {
                    add_products(&mut sums, *queries, |key| words(&keys[key])[word]);
                }
            }
            if start + LANES > length || first.abs_diff(start) + LANES - 1 > reach {
                for (at, sum) in sums.iter_mut().enumerate() {
                    let seeing = if start + at < length { within(first, start + at, reach) } else { 0 };
                    *sum = _mm512_mask_mov_ps(_mm512_set1_ps(f32::NEG_INFINITY), seeing, *sum);
                }
            }
            for sum in sums {
                most = _mm512_max_ps(most, sum);
            }
            scores.push(sums);
        }
        let (weights, mut total) = (&mut weights[..seen.len().div_ceil(2)], _mm512_setzero_ps());
        for (weights, [even, odd]) in weights.iter_mut().zip(scores.as_flattened().as_chunks().0) {
            let weigh = |score| exp2_negative(_mm512_mul_ps(_mm512_sub_ps(score, most), _mm512_set1_ps(factor)));
            let (even, odd) = (weigh(*even), weigh(*odd));
            total = _mm512_add_ps(total, _mm512_add_ps(even, odd));
            *weights = paired(even, odd);
        }
        // SAFETY: any bits are numbers.
        let shares: [f32; LANES] = unsafe { transmute(_mm512_div_ps(_mm512_set1_ps(1.0), total)) };
        for (part, values) in value_pairs.chunks_exact(pairs).enumerate() {
            let mut sums = [_mm512_setzero_ps(); LANES];
            for (weights, values) in weights.iter().zip(&values[seen.start / 2..]) {
                add_products(&mut sums, *values, |query| words(weights)[query]);
            }
            for (at, sum) in sums.into_iter().enumerate().take(length - first) {
                let to = &mut output.row(first + at).as_chunks_mut::<LANES>().0[part];
                // SAFETY: `to` has room for a vector.
                unsafe { _mm512_storeu_ps(to.as_mut_ptr(), _mm512_mul_ps(sum, _mm512_set1_ps(shares[at]))) };
            }
        }
    }
}

/// A bit for each of the queries from `first` on that see `key`.
fn within(first: usize, key: usize, reach: usize) -> u16 {
    let before = |end: usize| (1u32 << end.saturating_sub(first).min(LANES)) - 1;
    (before(key + reach + 1) - before(key.saturating_sub(reach))) as u16
}

fn words(vector: &__m512i) -> &[u32; LANES] {
    // SAFETY: any bits are numbers, and a vector is aligned for them.
    unsafe { transmute(vector) }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn load(line: &[f32], vector: usize) -> __m512 {
    // SAFETY: a vector's values are there.
    unsafe { _mm512_loadu_ps(line.as_chunks::<LANES>().0[vector].as_ptr()) }
}

/// Adds to each of `sums` the products of `vector` with a word of its own.
#[inline]
#[target_feature(enable = "avx512f,avx512bf16")]
fn add_products(sums: &mut [__m512; LANES], vector: __m512i, word: impl Fn(usize) -> u32) {
    // SAFETY: any bits are numbers.
    let halves = |vector| unsafe { transmute::<__m512i, __m512bh>(vector) };
    for (at, sum) in sums.iter_mut().enumerate() {
        *sum = _mm512_dpbf16_ps(*sum, halves(vector), halves(_mm512_set1_epi32(word(at).cast_signed())));
    }
}

/// Both vectors in bf16, one after the other.
#[inline]
#[target_feature(enable = "avx512f,avx512bf16")]
fn rounded(first: __m512, second: __m512) -> __m512i {
    // SAFETY: any bits are numbers.
    unsafe { transmute(_mm512_cvtne2ps_pbh(second, first)) }
}

/// For a tile of rows from `first` on, the words of the `part`th two vectors of each.
#[inline]
#[target_feature(enable = "avx512f,avx512bf16")]
fn neighbours(rows: View, first: usize, part: usize) -> [__m512i; LANES] {
    let mut tile = [_mm512_setzero_si512(); LANES];
    for (at, words) in tile.iter_mut().enumerate() {
        let line = rows.line((first + at).min(rows.rows - 1));
        *words = rounded(load(line, 2 * part), load(line, 2 * part + 1));
    }
    tile
}

/// Words that each join a lane of both vectors.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
fn paired(first: __m512, second: __m512) -> __m512i {
    _mm512_permutexvar_epi16(ALTERNATING, rounded(first, second))
}

/// Four perfect shuffles transpose 16 × 16 words.
#[inline]
#[target_feature(enable = "avx512f")]
fn transposed(mut rows: [__m512i; LANES]) -> [__m512i; LANES] {
    let low = _mm512_cvtepu16_epi32(_mm512_castsi512_si256(ALTERNATING));
    let high = _mm512_add_epi32(low, _mm512_set1_epi32(LANES as i32 / 2));
    for _ in 0..4 {
        let before = rows;
        for (at, [even, odd]) in rows.as_chunks_mut().0.iter_mut().enumerate() {
            *even = _mm512_permutex2var_epi32(before[at], low, before[LANES / 2 + at]);
            *odd = _mm512_permutex2var_epi32(before[at], high, before[LANES / 2 + at]);
        }
    }
    rows
}

/// `2^x` for `x <= 0`, within 1e-4 relative. It stops falling at `2^-64`, and passes a NaN on.
#[inline]
#[target_feature(enable = "avx512f,avx512dq")]
fn exp2_negative(x: __m512) -> __m512 {
    let x = _mm512_max_ps(_mm512_set1_ps(-64.0), x);
    let fraction = _mm512_reduce_ps::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>(x);
    let mut series = _mm512_set1_ps(0.078_024_52);
    for coefficient in [0.226_067_16, 0.695_833_56, 0.999_925_2] {
        series = _mm512_fmadd_ps(series, fraction, _mm512_set1_ps(coefficient));
    }
    _mm512_scalef_ps(series, x)
}
