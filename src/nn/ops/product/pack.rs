//! Copies operands into the order in which kernels read them.

use super::super::matrix::{View, ViewMut};

/// Copies `from` into row-major `to`, which may be wider.
pub fn copy(from: View, to: &mut ViewMut) {
    assert!(from.rows == to.rows && from.columns <= to.columns);
    if from.transposed {
        return transpose(from, to);
    }
    for row in 0..from.rows {
        to.row(row)[..from.columns].copy_from_slice(from.line(row));
    }
}

/// Lays `from` out as panels of `height` rows and `width` columns, one after another, filled up with zeros.
pub fn panels(from: View, height: usize, width: usize, to: &mut [f32]) {
    let whole = if from.transposed { 0 } else { from.columns / width };
    match width {
        _ if whole == 0 => {}
        16 => whole_panels::<16>(from, height, to),
        32 => whole_panels::<32>(from, height, to),
        64 => whole_panels::<64>(from, height, to),
        _ => unreachable!("no kernel has {width} columns"),
    }
    clear_margins(from.rows, from.columns, height, width, to);
    for (index, panel) in to.chunks_exact_mut(height * width).enumerate().skip(whole) {
        let block = from.block(0..from.rows, index * width..from.columns.min((index + 1) * width));
        copy(block, &mut ViewMut::new(&mut panel[..from.rows * width], from.rows, width));
    }
}

/// Zeroes at least the words of such panels that lie outside `rows` and `columns`.
pub fn clear_margins(rows: usize, columns: usize, height: usize, width: usize, to: &mut [f32]) {
    for (index, panel) in to.chunks_exact_mut(height * width).enumerate() {
        let whole_rows = if (index + 1) * width <= columns { rows } else { 0 };
        panel[whole_rows * width..].fill(0.0);
    }
}

/// Fills the panels that have their full width. It goes row by row, so that memory is read in order.
fn whole_panels<const WIDTH: usize>(from: View, height: usize, to: &mut [f32]) {
    let (to, _) = to.as_chunks_mut::<WIDTH>();
    for row in 0..from.rows {
        for (panel, run) in from.line(row).as_chunks::<WIDTH>().0.iter().enumerate() {
            to[panel * height + row] = *run;
        }
    }
}

fn transpose(from: View, to: &mut ViewMut) {
    let (mut done_rows, mut done_columns) = (0, 0);
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        (done_rows, done_columns) = (from.rows / 4 * 4, from.columns / 8 * 8);
        // SAFETY: the processor has AVX.
        unsafe { transpose_blocks(from, to) };
    }
    for column in 0..from.columns {
        let first_row = if column < done_columns { done_rows } else { 0 };
        for (row, value) in from.line(column).iter().enumerate().skip(first_row) {
            to.row(row)[column] = *value;
        }
    }
}

/// Transposes all whole blocks of 4 rows and 8 columns.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
fn transpose_blocks(from: View, to: &mut ViewMut) {
    use std::arch::x86_64::*;
    assert!(from.transposed && from.rows == to.rows && from.columns <= to.columns);
    for column in (0..from.columns / 8 * 8).step_by(8) {
        let lines: [*const f32; 8] = std::array::from_fn(|line| from.line(column + line).as_ptr());
        for row in (0..from.rows / 4 * 4).step_by(4) {
            // SAFETY: four rows and eight columns from here lie inside both views.
            unsafe {
                let load = |line: usize| _mm256_loadu2_m128(lines[line + 4].add(row), lines[line].add(row));
                let (a, b, c, d) = (load(0), load(1), load(2), load(3));
                let (ab_low, ab_high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let (cd_low, cd_high) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                let out = to.as_mut_ptr().add(row * to.stride + column);
                _mm256_storeu_ps(out, _mm256_shuffle_ps::<0x44>(ab_low, cd_low));
                _mm256_storeu_ps(out.add(to.stride), _mm256_shuffle_ps::<0xee>(ab_low, cd_low));
                _mm256_storeu_ps(out.add(2 * to.stride), _mm256_shuffle_ps::<0x44>(ab_high, cd_high));
                _mm256_storeu_ps(out.add(3 * to.stride), _mm256_shuffle_ps::<0xee>(ab_high, cd_high));
            }
        }
    }
}
