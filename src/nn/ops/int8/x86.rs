//! The 8-bit sums in AVX2 and in AVX-512.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Band, Int8Kernel, LANES, Panel, Sums, Tile, WORD, multiply_tile};

pub fn available() -> impl Iterator<Item = Int8Kernel> {
    let kernels = [
        (Int8Kernel { name: "AVX-512 VNNI", run: vnni }, is_x86_feature_detected!("avx512vnni")),
        (Int8Kernel { name: "AVX2", run: avx2 }, is_x86_feature_detected!("avx2")),
    ];
    kernels.into_iter().filter_map(|(kernel, supported)| supported.then_some(kernel))
}

#[target_feature(enable = "avx512f,avx512vnni")]
unsafe fn vnni(bands: &[Band], panel: &Panel, tile: &mut Tile) {
    unsafe { multiply_tile::<__m512i, 6, 2>(bands, panel, tile) }
}

#[target_feature(enable = "avx2")]
unsafe fn avx2(bands: &[Band], panel: &Panel, tile: &mut Tile) {
    unsafe { multiply_tile::<[__m256i; 2], 4, 1>(bands, panel, tile) }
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
    unsafe fn add_products(self, input: [u8; WORD], weights: &[[i8; WORD]; LANES]) -> Self {
        unsafe {
            let weights = transmute::<[[i8; WORD]; LANES], Self>(*weights);
            _mm512_dpbusd_epi32(self, _mm512_set1_epi32(i32::from_ne_bytes(input)), weights)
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
    unsafe fn add_products(self, input: [u8; WORD], weights: &[[i8; WORD]; LANES]) -> Self {
        unsafe {
            let [low, high] = transmute::<[[i8; WORD]; LANES], Self>(*weights);
            let (input, ones) = (_mm256_set1_epi32(i32::from_ne_bytes(input)), _mm256_set1_epi16(1));
            [
                _mm256_add_epi32(self[0], _mm256_madd_epi16(_mm256_maddubs_epi16(input, low), ones)),
                _mm256_add_epi32(self[1], _mm256_madd_epi16(_mm256_maddubs_epi16(input, high), ones)),
            ]
        }
    }
}
