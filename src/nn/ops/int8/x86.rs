//! The 8-bit sums in AVX2 and in AVX-512.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Band, Int8Kernel, Panel, Sums, TILE_COLUMNS, Tile, WORD, WeightWords, multiply_tile};

pub fn available() -> impl Iterator<Item = Int8Kernel> {
    let kernels = [
        (Int8Kernel { name: "AVX-512 VNNI", run: vnni }, is_x86_feature_detected!("avx512vnni")),
        (Int8Kernel { name: "AVX2", run: avx2 }, is_x86_feature_detected!("avx2")),
    ];
    kernels.into_iter().filter_map(|(kernel, supported)| supported.then_some(kernel))
}

#[target_feature(enable = "avx512f,avx512vnni")]
unsafe fn vnni(band: &Band, panel: &Panel, tile: &mut Tile) {
    unsafe { multiply_tile::<__m512i, 12>(band, panel, tile) }
}

#[target_feature(enable = "avx2")]
unsafe fn avx2(band: &Band, panel: &Panel, tile: &mut Tile) {
    unsafe { multiply_tile::<[__m256i; 2], 4>(band, panel, tile) }
}

impl Sums for __m512i {
    #[inline(always)]
    unsafe fn from_array(sums: [i32; TILE_COLUMNS]) -> Self {
        unsafe { transmute(sums) }
    }

    #[inline(always)]
    unsafe fn to_array(self) -> [i32; TILE_COLUMNS] {
        unsafe { transmute(self) }
    }

    #[inline(always)]
    unsafe fn add_products(self, input: [u8; WORD], weights: &WeightWords) -> Self {
        unsafe {
            let weights = transmute::<WeightWords, Self>(*weights);
            _mm512_dpbusd_epi32(self, _mm512_set1_epi32(i32::from_ne_bytes(input)), weights)
        }
    }
}

impl Sums for [__m256i; 2] {
    #[inline(always)]
    unsafe fn from_array(sums: [i32; TILE_COLUMNS]) -> Self {
        unsafe { transmute(sums) }
    }

    #[inline(always)]
    unsafe fn to_array(self) -> [i32; TILE_COLUMNS] {
        unsafe { transmute(self) }
    }

    #[inline(always)]
    unsafe fn add_products(self, input: [u8; WORD], weights: &WeightWords) -> Self {
        unsafe {
            let [low, high] = transmute::<WeightWords, Self>(*weights);
            let (input, ones) = (_mm256_set1_epi32(i32::from_ne_bytes(input)), _mm256_set1_epi16(1));
            [
                _mm256_add_epi32(self[0], _mm256_madd_epi16(_mm256_maddubs_epi16(input, low), ones)),
                _mm256_add_epi32(self[1], _mm256_madd_epi16(_mm256_maddubs_epi16(input, high), ones)),
            ]
        }
    }
}
