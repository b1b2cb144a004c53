//! The 8-bit sums in AVX2 and in AVX-512.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::kernel::{Int8Kernel, OperandLimits, Sums, multiply};
use super::{Int8Weights, LANES, Line, Rows, WORD};

pub fn available() -> impl Iterator<Item = Int8Kernel> {
    let kernels = [
        (
            Int8Kernel { name: "AVX-512 VNNI", groups: 4, limits: OperandLimits::WIDE, run: vnni },
            is_x86_feature_detected!("avx512vnni"),
        ),
        (
            Int8Kernel { name: "AVX-512", groups: 4, limits: OperandLimits::NARROW, run: avx512 },
            is_x86_feature_detected!("avx512bw"),
        ),
        (
            Int8Kernel { name: "AVX2", groups: 1, limits: OperandLimits::NARROW, run: avx2 },
            is_x86_feature_detected!("avx2"),
        ),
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
    unsafe { multiply::<[__m256i; 2], 6, 1>(rows, weights, biases, output) }
}

impl Sums for __m512i {
    type Running = Self;

    #[inline(always)]
    unsafe fn begin(starts: [i32; LANES]) -> Self {
        unsafe { transmute(starts) }
    }

    #[inline(always)]
    unsafe fn begin_run(self, _: &[[i16; 2]; LANES]) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn add_products(sums: Self, input: [u8; WORD], weights: &Line) -> Self {
        unsafe {
            let weights = transmute::<Line, Self>(*weights);
            _mm512_dpbusd_epi32(sums, _mm512_set1_epi32(i32::from_ne_bytes(input)), weights)
        }
    }

    #[inline(always)]
    unsafe fn end_run(self, running: Self) -> Self {
        running
    }

    #[inline(always)]
    unsafe fn to_array(self) -> [i32; LANES] {
        unsafe { transmute(self) }
    }
}

#[derive(Clone, Copy)]
struct WithoutVnni(__m512i);

impl Sums for WithoutVnni {
    type Running = __m512i;

    #[inline(always)]
    unsafe fn begin(_: [i32; LANES]) -> Self {
        unsafe { WithoutVnni(_mm512_setzero_si512()) }
    }

    #[inline(always)]
    unsafe fn begin_run(self, run_starts: &[[i16; 2]; LANES]) -> __m512i {
        unsafe { transmute(*run_starts) }
    }

    #[inline(always)]
    unsafe fn add_products(sums: __m512i, input: [u8; WORD], weights: &Line) -> __m512i {
        unsafe {
            let weights = transmute::<Line, __m512i>(*weights);
            _mm512_add_epi16(sums, _mm512_maddubs_epi16(_mm512_set1_epi32(i32::from_ne_bytes(input)), weights))
        }
    }

    #[inline(always)]
    unsafe fn end_run(self, running: __m512i) -> Self {
        unsafe { WithoutVnni(_mm512_add_epi32(self.0, _mm512_madd_epi16(running, _mm512_set1_epi16(1)))) }
    }

    #[inline(always)]
    unsafe fn to_array(self) -> [i32; LANES] {
        unsafe { self.0.to_array() }
    }
}

impl Sums for [__m256i; 2] {
    type Running = Self;

    #[inline(always)]
    unsafe fn begin(_: [i32; LANES]) -> Self {
        unsafe { [_mm256_setzero_si256(); 2] }
    }

    #[inline(always)]
    unsafe fn begin_run(self, run_starts: &[[i16; 2]; LANES]) -> Self {
        unsafe { transmute(*run_starts) }
    }

    #[inline(always)]
    unsafe fn add_products(sums: Self, input: [u8; WORD], weights: &Line) -> Self {
        unsafe {
            let ([low, high], input) =
                (transmute::<Line, Self>(*weights), _mm256_set1_epi32(i32::from_ne_bytes(input)));
            [
                _mm256_add_epi16(sums[0], _mm256_maddubs_epi16(input, low)),
                _mm256_add_epi16(sums[1], _mm256_maddubs_epi16(input, high)),
            ]
        }
    }

    #[inline(always)]
    unsafe fn end_run(self, running: Self) -> Self {
        unsafe {
            let ones = _mm256_set1_epi16(1);
            [
                _mm256_add_epi32(self[0], _mm256_madd_epi16(running[0], ones)),
                _mm256_add_epi32(self[1], _mm256_madd_epi16(running[1], ones)),
            ]
        }
    }

    #[inline(always)]
    unsafe fn to_array(self) -> [i32; LANES] {
        unsafe { transmute(self) }
    }
}
