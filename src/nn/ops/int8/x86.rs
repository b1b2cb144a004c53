//! The 8-bit sums in AVX2 and in AVX-512.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::kernel::{Int8Kernel, Sums, multiply};
use super::{Int8Weights, LANES, Line, Rows, WORD};

pub fn available() -> impl Iterator<Item = Int8Kernel> {
    let kernels = [
        (
            Int8Kernel { name: "AVX-512 VNNI", groups: 4, largest_weight: 127.0, run: vnni },
            is_x86_feature_detected!("avx512vnni"),
        ),
        // These two add two products in 16 bits, which a larger weight could overflow.
        (
            Int8Kernel { name: "AVX-512", groups: 4, largest_weight: 64.0, run: avx512 },
            is_x86_feature_detected!("avx512bw"),
        ),
        (Int8Kernel { name: "AVX2", groups: 1, largest_weight: 64.0, run: avx2 }, is_x86_feature_detected!("avx2")),
    ];
    kernels.into_iter().filter_map(|(kernel, supported)| supported.then_some(kernel))
}

#[target_feature(enable = "avx512f,avx512vnni")]
unsafe fn vnni(rows: &Rows, weights: &Int8Weights, biases: &[[f32; LANES]], output: &mut [f32]) {
    unsafe { multiply::<__m512i, 6, 4>(rows, weights, biases, output) }
}

#[target_feature(enable = "avx512f,avx512bw")]
unsafe fn avx512(rows: &Rows, weights: &Int8Weights, biases: &[[f32; LANES]], output: &mut [f32]) {
    unsafe { multiply::<WithoutVnni, 6, 4>(rows, weights, biases, output) }
}

#[target_feature(enable = "avx2")]
unsafe fn avx2(rows: &Rows, weights: &Int8Weights, biases: &[[f32; LANES]], output: &mut [f32]) {
    unsafe { multiply::<[__m256i; 2], 4, 1>(rows, weights, biases, output) }
}

impl Sums for __m512i {
    #[inline(always)]
    unsafe fn from_array(sums: [i32; LANES]) -> Self {
        unsafe { transmute(sums) }
    }

    #[inline(always)]
    unsafe fn to_array(self) -> [i32; LANES] {
        unsafe { transmute(self) }
    }

    #[inline(always)]
    unsafe fn add_products(self, input: [u8; WORD], weights: &Line) -> Self {
        unsafe {
            let weights = transmute::<Line, Self>(*weights);
            _mm512_dpbusd_epi32(self, _mm512_set1_epi32(i32::from_ne_bytes(input)), weights)
        }
    }
}

#[derive(Clone, Copy)]
struct WithoutVnni(__m512i);

impl Sums for WithoutVnni {
    #[inline(always)]
    unsafe fn from_array(sums: [i32; LANES]) -> Self {
        unsafe { WithoutVnni(Sums::from_array(sums)) }
    }

    #[inline(always)]
    unsafe fn to_array(self) -> [i32; LANES] {
        unsafe { self.0.to_array() }
    }

    #[inline(always)]
    unsafe fn add_products(self, input: [u8; WORD], weights: &Line) -> Self {
        unsafe {
            let weights = transmute::<Line, __m512i>(*weights);
            let pairs = _mm512_maddubs_epi16(_mm512_set1_epi32(i32::from_ne_bytes(input)), weights);
            WithoutVnni(_mm512_add_epi32(self.0, _mm512_madd_epi16(pairs, _mm512_set1_epi16(1))))
        }
    }
}

impl Sums for [__m256i; 2] {
    #[inline(always)]
    unsafe fn from_array(sums: [i32; LANES]) -> Self {
        unsafe { transmute(sums) }
    }

    #[inline(always)]
    unsafe fn to_array(self) -> [i32; LANES] {
        unsafe { transmute(self) }
    }

    #[inline(always)]
    unsafe fn add_products(self, input: [u8; WORD], weights: &Line) -> Self {
        unsafe {
            let [low, high] = transmute::<Line, Self>(*weights);
            let (input, ones) = (_mm256_set1_epi32(i32::from_ne_bytes(input)), _mm256_set1_epi16(1));
            [
                _mm256_add_epi32(self[0], _mm256_madd_epi16(_mm256_maddubs_epi16(input, low), ones)),
                _mm256_add_epi32(self[1], _mm256_madd_epi16(_mm256_maddubs_epi16(input, high), ones)),
            ]
        }
    }
}
