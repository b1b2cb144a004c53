//! Matrix products.
//!
//! Each element is summed in an order that depends on the summed dimension alone. So a row's result is the same
//! in any batch and at any thread count.

mod kernel;
mod pack;

use rayon::prelude::*;

pub use kernel::Kernel;
use kernel::{TILE_ROWS, Tile, WIDEST_TILE};

use super::matrix::{Matrix, View, ViewMut};

/// A packed block of the right operand has at most this size, and stays in the second-level cache.
const BLOCK_WORDS: usize = 384;
const BLOCK_COLUMNS: usize = 192;
/// Fewer rows would not repay a task for packing its own blocks.
const FEWEST_TASK_ROWS: usize = 96;
const PREPARED_ROWS: usize = 64;
const CACHE_LINE_WORDS: usize = 16;

/// What a product is added to.
#[derive(Clone, Copy)]
pub(super) enum Onto<'a> {
    Zero,
    /// The same row under each row of the result.
    Bias(&'a [f32]),
    /// What the output holds.
    Output,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cores {
    All,
    /// For small products inside parallel tasks.
    One,
}

impl Kernel {
    /// `out = onto + left × right`.
    pub(super) fn multiply(&self, left: View, right: View, onto: Onto, mut out: ViewMut, cores: Cores) {
        assert!(left.columns == right.rows && out.rows == left.rows && out.columns == right.columns);
        assert!(left.columns > 0);
        if out.rows == 0 || out.columns == 0 {
            return;
        }
        let prepared = (left.transposed || self.bf16).then(|| self.prepare_left(left, cores));
        let left = prepared.as_ref().map_or(left, Matrix::view);
        let threads = if cores == Cores::All { rayon::current_num_threads() } else { 1 };
        let (task_rows, task_columns) = self.task_shape(out.rows, out.columns, threads);
        let mut tasks = Vec::new();
        for row in (0..left.rows).step_by(task_rows) {
            let mut band = out.take_rows(task_rows);
            tasks.extend((0..right.columns).step_by(task_columns).map(|at| (row, at, band.take_columns(task_columns))));
        }
        let run = |(row, column, out): (usize, usize, ViewMut)| {
            let columns = column..column + out.columns;
            let onto = if let Onto::Bias(bias) = onto { Onto::Bias(&bias[columns.clone()]) } else { onto };
            self.multiply_task(
                left.block(row..row + out.rows, 0..left.columns),
                right.block(0..right.rows, columns),
                onto,
                out,
            );
        };
        match cores {
            Cores::All => tasks.into_par_iter().with_max_len(1).for_each(run),
            Cores::One => tasks.into_iter().for_each(run),
        }
    }

    /// Equal tasks, as many as a multiple of `threads` where the shape allows.
    fn task_shape(&self, rows: usize, columns: usize, threads: usize) -> (usize, usize) {
        let fewest = columns.div_ceil(BLOCK_COLUMNS);
        let across = fewest.next_multiple_of(threads).min(columns / WIDEST_TILE).max(fewest);
        let down = threads.div_ceil(across).min(rows.div_ceil(FEWEST_TASK_ROWS));
        (rows.div_ceil(down).next_multiple_of(TILE_ROWS), columns.div_ceil(across).next_multiple_of(self.columns))
    }

    fn values_per_word(&self) -> usize {
        1 + usize::from(self.bf16)
    }

    /// The left operand as rows of words.
    fn prepare_left(&self, left: View, cores: Cores) -> Matrix {
        let words = left.columns.div_ceil(self.values_per_word());
        let mut prepared = Matrix::unwritten(left.rows, words);
        let prepare = |scratch: &mut Vec<f32>, (band, to): (usize, &mut [f32])| {
            let (first, rows) = (band * PREPARED_ROWS, to.len() / words);
            let from = left.block(first..first + rows, 0..left.columns);
            let from = if self.bf16 { pack::pair_columns(from, scratch) } else { from };
            pack::copy(from, &mut ViewMut::new(to, rows, words));
        };
        let band = PREPARED_ROWS * words;
        match cores {
            Cores::All => prepared.data.par_chunks_mut(band).enumerate().for_each_init(Vec::new, prepare),
            Cores::One => {
                let mut scratch = Vec::new();
                prepared.data.chunks_mut(band).enumerate().for_each(|band| prepare(&mut scratch, band));
            }
        }
        prepared
    }

    /// `left` holds words, and `right` values.
    fn multiply_task(&self, left: View, right: View, mut onto: Onto, mut out: ViewMut) {
        let block_words = left.columns.div_ceil(left.columns.div_ceil(BLOCK_WORDS));
        let padded_columns = right.columns.next_multiple_of(self.columns);
        let mut room = Matrix::unwritten(1, block_words * padded_columns + CACHE_LINE_WORDS).data;
        let aligned = room.as_ptr().align_offset(4 * CACHE_LINE_WORDS);
        let mut scratch = Vec::new();
        for first in (0..left.columns).step_by(block_words) {
            let words = first..left.columns.min(first + block_words);
            let values = first * self.values_per_word()..right.rows.min(words.end * self.values_per_word());
            let block = right.block(values, 0..right.columns);
            let block = if self.bf16 { pack::pair_columns(block.t(), &mut scratch).t() } else { block };
            let panels = &mut room[aligned..][..words.len() * padded_columns];
            pack::panels(block, self.columns, panels);
            self.multiply_block(left.block(0..left.rows, words), panels, onto, &mut out);
            onto = Onto::Output;
        }
    }

    fn multiply_block(&self, left: View, panels: &[f32], onto: Onto, out: &mut ViewMut) {
        static ZEROS: [f32; WIDEST_TILE] = [0.0; WIDEST_TILE];
        let words = left.columns;
        let mut edge = [[0.0; WIDEST_TILE]; TILE_ROWS];
        for row in (0..out.rows).step_by(TILE_ROWS) {
            let rows = TILE_ROWS.min(out.rows - row);
            // A tile at the lower edge repeats its last row, and the repeats are not kept.
            let left_rows = std::array::from_fn(|at| left.line(row + at.min(rows - 1)).as_ptr());
            for (index, panel) in panels.chunks_exact(words * self.columns).enumerate() {
                let column = index * self.columns;
                let columns = column..out.columns.min(column + self.columns);
                let target = out.as_mut_ptr().wrapping_add(row * out.stride + column);
                let mut tile = Tile {
                    words,
                    left: left_rows,
                    right: panel.as_ptr(),
                    start: ZEROS.as_ptr(),
                    start_stride: 0,
                    out: target,
                    out_stride: out.stride,
                };
                if rows == TILE_ROWS && columns.len() == self.columns {
                    match onto {
                        Onto::Zero => {}
                        Onto::Bias(bias) => tile.start = bias[columns].as_ptr(),
                        Onto::Output => (tile.start, tile.start_stride) = (target, out.stride),
                    }
                    for at in 0..TILE_ROWS {
                        for along in (0..self.columns).step_by(CACHE_LINE_WORDS).chain([self.columns - 1]) {
                            prefetch(target.wrapping_add(at * out.stride + along));
                        }
                    }
                    // SAFETY: only kernels that this processor runs are handed out, and the whole tile lies in `out`.
                    unsafe { (self.run)(&tile) };
                    continue;
                }
                (tile.out, tile.out_stride) = (edge.as_mut_ptr().cast(), WIDEST_TILE);
                // SAFETY: as above, and `edge` has room for any kernel's tile.
                unsafe { (self.run)(&tile) };
                for (at, sums) in edge.iter().enumerate().take(rows) {
                    let to = &mut out.row(row + at)[columns.clone()];
                    match onto {
                        Onto::Zero => to.fill(0.0),
                        Onto::Bias(bias) => to.copy_from_slice(&bias[columns.clone()]),
                        Onto::Output => {}
                    }
                    to.iter_mut().zip(sums).for_each(|(to, sum)| *to += sum);
                }
            }
        }
    }
}

#[inline(always)]
fn prefetch(_address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, and never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::job::seed;

    /// Multiples of 1/8 up to 2 are exact in bf16, and so are their sums in f32: every kernel must agree to the bit.
    fn exact_matrix(rows: usize, columns: usize, generator: &mut seed::Generator) -> Matrix {
        Matrix::new(rows, columns, (0..rows * columns).map(|_| generator.random_range(-16..=16) as f32 / 8.0).collect())
    }

    fn at(view: View, row: usize, column: usize) -> f32 {
        if view.transposed { view.line(column)[row] } else { view.line(row)[column] }
    }

    #[test]
    fn every_kernel_multiplies_blocks_of_any_shape_and_order() {
        let sizes = [1, 2, 5, 6, 7, 16, 33, 64, 67, 200, 401];
        for case in 0..120 {
            let generator = &mut seed::generator(1, "product", case);
            let [rows, mut depth, columns] = std::array::from_fn(|_| sizes[generator.random_range(0..sizes.len())]);
            if rows * columns < 3000 && case % 2 == 0 {
                depth += 768;
            }
            let side = rows.max(depth).max(columns) + 3;
            let operands = exact_matrix(side, side, generator);
            let orient = |flip: bool| if flip { operands.view().t() } else { operands.view() };
            let left = orient(generator.random()).block(1..1 + rows, 2..2 + depth);
            let right = orient(generator.random()).block(3..3 + depth, 0..columns);
            let (before, bias) = (exact_matrix(rows, columns, generator), exact_matrix(1, columns, generator));
            let onto = [Onto::Zero, Onto::Bias(&bias.data), Onto::Output][case as usize % 3];
            let expected: Vec<f32> = (0..rows * columns)
                .map(|index| {
                    let (row, column) = (index / columns, index % columns);
                    let start = [0.0, bias.data[column], before.data[index]][case as usize % 3];
                    start + (0..depth).map(|k| at(left, row, k) * at(right, k, column)).sum::<f32>()
                })
                .collect();
            for kernel in Kernel::available() {
                for cores in [Cores::All, Cores::One] {
                    let mut out = before.clone();
                    kernel.multiply(left, right, onto, out.view_mut(), cores);
                    assert!(out.data == expected, "{} at {rows}x{depth}x{columns}, case {case}", kernel.name);
                }
            }
        }
    }

    #[test]
    fn bf16_rounds_to_the_nearest_and_keeps_nan() {
        let values = [1.0 + 1.0 / 256.0, 1.0 + 3.0 / 256.0, 1.006, f32::NAN, -f32::NAN];
        let mut out = Matrix::zeros(5, 1);
        for kernel in Kernel::available().into_iter().filter(|kernel| kernel.bf16) {
            kernel.multiply(View::new(&values, 5, 1), View::new(&[1.0], 1, 1), Onto::Zero, out.view_mut(), Cores::One);
            assert_eq!(out.data[..3], [1.0, 1.0 + 4.0 / 256.0, 1.0 + 2.0 / 256.0]);
            assert!(out.data[3..].iter().all(|value| value.is_nan()));
        }
    }
}
