//! Matrix products.
//!
//! Each element is summed in an order that depends on the summed dimension alone. So a row's result is the same
//! in any batch and at any thread count.

mod kernel;
mod pack;
mod packed;
mod rounding;

use std::ops::Range;

use rayon::prelude::*;

pub use kernel::{Format, Kernel};
use kernel::{TILE_ROWS, Tile, WIDEST_TILE};
pub(super) use packed::Packed;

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

/// A stretch of the summed dimension.
struct Block {
    values: Range<usize>,
    words: Range<usize>,
}

/// Rows of the left operand as kernels read them.
#[derive(Clone, Copy)]
struct Left<'a> {
    words: View<'a>,
    /// For integers: for each row, a scale for each block of words.
    scales: &'a [f32],
}

/// A block of the right operand as kernels read it.
struct Panels {
    room: Vec<f32>,
    /// Where in `room` the block lies, from the start of a cache line.
    place: Range<usize>,
    scales: [f32; BLOCK_COLUMNS],
}

impl Panels {
    fn new(kernel: &Kernel, largest: &Block, columns: usize) -> Self {
        let words = largest.words.len() * columns.next_multiple_of(kernel.columns);
        let room = Matrix::unwritten(1, words + CACHE_LINE_WORDS).data;
        let start = room.as_ptr().align_offset(4 * CACHE_LINE_WORDS);
        Panels { room, place: start..start, scales: [0.0; BLOCK_COLUMNS] }
    }

    fn pack(&mut self, kernel: &Kernel, right: View, block: &Block, scratch: &mut Vec<f32>) {
        self.place.end = self.place.start + block.words.len() * right.columns.next_multiple_of(kernel.columns);
        let values = right.block(block.values.clone(), 0..right.columns);
        let words = rounding::words(values.t(), kernel.format, scratch, &mut self.scales).t();
        pack::panels(words, kernel.columns, &mut self.room[self.place.clone()]);
    }
}

impl Kernel {
    /// The seconds that one product of two square matrices takes, on all cores.
    pub fn time_product(&self, operand: &Matrix) -> f64 {
        let mut out = Matrix::zeros(operand.rows, operand.rows);
        let seconds = (0..3).map(|_| {
            let clock = std::time::Instant::now();
            self.multiply(operand.view(), operand.view().t(), Onto::Zero, out.view_mut(), Cores::All);
            clock.elapsed().as_secs_f64()
        });
        seconds.fold(f64::INFINITY, f64::min)
    }

    /// `out = onto + left × right`.
    pub(super) fn multiply(&self, left: View, right: View, onto: Onto, mut out: ViewMut, cores: Cores) {
        assert!(left.columns == right.rows && out.rows == left.rows && out.columns == right.columns);
        assert!(left.columns > 0);
        if out.rows == 0 || out.columns == 0 {
            return;
        }
        let blocks = self.blocks(left.columns);
        let prepared = (left.transposed || self.format != Format::F32).then(|| self.prepare_left(left, &blocks, cores));
        let left = match &prepared {
            Some((words, scales)) => Left { words: words.view(), scales },
            None => Left { words: left, scales: &[] },
        };
        let threads = if cores == Cores::All { rayon::current_num_threads() } else { 1 };
        let (task_rows, task_columns) = self.task_shape(out.rows, out.columns, threads);
        let mut tasks = Vec::new();
        for row in (0..out.rows).step_by(task_rows) {
            let mut band = out.take_rows(task_rows);
            tasks.extend((0..right.columns).step_by(task_columns).map(|at| (row, at, band.take_columns(task_columns))));
        }
        let run = |(row, column, out): (usize, usize, ViewMut)| {
            let columns = column..column + out.columns;
            let onto = if let Onto::Bias(bias) = onto { Onto::Bias(&bias[columns.clone()]) } else { onto };
            let words = left.words.block(row..row + out.rows, 0..left.words.columns);
            let left = Left { words, scales: left.scales.get(row * blocks.len()..).unwrap_or_default() };
            self.multiply_task(left, right.block(0..right.rows, columns), &blocks, onto, out);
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

    /// Cuts the summed dimension into equal blocks, and gives the values and the words of each.
    fn blocks(&self, depth: usize) -> Vec<Block> {
        let per_word = if self.format == Format::F32 { 1 } else { 2 };
        let words = depth.div_ceil(per_word);
        let size = words.div_ceil(words.div_ceil(BLOCK_WORDS));
        let block = |first: usize| Block {
            values: first * per_word..depth.min((first + size) * per_word),
            words: first..words.min(first + size),
        };
        (0..words).step_by(size).map(block).collect()
    }

    fn prepare_left(&self, left: View, blocks: &[Block], cores: Cores) -> (Matrix, Vec<f32>) {
        let words = blocks[blocks.len() - 1].words.end;
        let (mut prepared, mut scales) = (Matrix::unwritten(left.rows, words), vec![0.0; left.rows * blocks.len()]);
        let prepare = |scratch: &mut Vec<f32>, (band, (to, scales)): (usize, (&mut [f32], &mut [f32]))| {
            let (first, rows) = (band * PREPARED_ROWS, to.len() / words);
            let (mut to, mut block_scales) = (ViewMut::new(to, rows, words), [0.0; PREPARED_ROWS]);
            for (index, block) in blocks.iter().enumerate() {
                let from = left.block(first..first + rows, block.values.clone());
                let from = rounding::words(from, self.format, scratch, &mut block_scales);
                pack::copy(from, &mut to.take_columns(block.words.len()));
                scales[index..].iter_mut().step_by(blocks.len()).zip(block_scales).for_each(|(to, scale)| *to = scale);
            }
        };
        let (band, band_scales) = (PREPARED_ROWS * words, PREPARED_ROWS * blocks.len());
        if cores == Cores::All {
            let bands = prepared.data.par_chunks_mut(band).zip(scales.par_chunks_mut(band_scales));
            bands.enumerate().for_each_init(Vec::new, prepare);
        } else {
            let (bands, mut scratch) = (prepared.data.chunks_mut(band).zip(scales.chunks_mut(band_scales)), Vec::new());
            bands.enumerate().for_each(|band| prepare(&mut scratch, band));
        }
        (prepared, scales)
    }

    fn multiply_task(&self, left: Left, right: View, blocks: &[Block], mut onto: Onto, mut out: ViewMut) {
        let (mut panels, mut scratch) = (Panels::new(self, &blocks[0], right.columns), Vec::new());
        for (index, block) in blocks.iter().enumerate() {
            panels.pack(self, right, block, &mut scratch);
            self.multiply_block(left, blocks, index, &panels, onto, &mut out);
            onto = Onto::Output;
        }
    }

    fn multiply_block(
        &self,
        left: Left,
        blocks: &[Block],
        block: usize,
        right: &Panels,
        onto: Onto,
        out: &mut ViewMut,
    ) {
        static ZEROS: [f32; WIDEST_TILE] = [0.0; WIDEST_TILE];
        let row_scale = |row: usize| left.scales.get(row * blocks.len() + block).copied().unwrap_or_default();
        let left = left.words.block(0..out.rows, blocks[block].words.clone());
        let words = left.columns;
        let mut edge = [[0.0; WIDEST_TILE]; TILE_ROWS];
        for row in (0..out.rows).step_by(TILE_ROWS) {
            let rows = TILE_ROWS.min(out.rows - row);
            // A tile at the lower edge repeats its last row, and the repeats are not kept.
            let left_rows = std::array::from_fn(|at| left.line(row + at.min(rows - 1)).as_ptr());
            let left_scales = std::array::from_fn(|at| row_scale(row + at));
            for (index, panel) in right.room[right.place.clone()].chunks_exact(words * self.columns).enumerate() {
                let column = index * self.columns;
                let columns = column..out.columns.min(column + self.columns);
                let target = out.as_mut_ptr().wrapping_add(row * out.stride + column);
                let mut tile = Tile {
                    words,
                    left: left_rows,
                    right: panel.as_ptr(),
                    left_scales,
                    right_scales: right.scales[column..column + self.columns].as_ptr(),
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
mod tests;
