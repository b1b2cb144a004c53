//! The loops of an 8-bit product, once for each instruction set.

use super::super::product::prefetch;
use super::{BAND_ROWS, BLOCK, Int8Weights, LANES, Line, Rows, WORD};

const BLOCK_WORDS: usize = BLOCK / WORD;

#[derive(Clone, Copy)]
pub struct Int8Kernel {
    pub name: &'static str,
    /// How many groups of columns it works on at once.
    pub(super) groups: usize,
    pub(super) largest_weight: f32,
    /// Takes the biases, and the output's rows.
    pub(super) run: unsafe fn(&Rows, &Int8Weights, &[[f32; LANES]], &mut [f32]),
}

impl Int8Kernel {
    /// The kernels that this processor runs, fastest first.
    pub fn available() -> Vec<Int8Kernel> {
        let mut kernels = Vec::new();
        #[cfg(target_arch = "x86_64")]
        kernels.extend(super::x86::available());
        kernels.push(Int8Kernel {
            name: "portable",
            groups: 1,
            largest_weight: 127.0,
            run: multiply::<[i32; LANES], 2, 1>,
        });
        kernels
    }
}

/// The integer sums of a group of columns in one row.
pub(super) trait Sums: Copy {
    unsafe fn from_array(sums: [i32; LANES]) -> Self;
    unsafe fn to_array(self) -> [i32; LANES];
    unsafe fn add_products(self, input: [u8; WORD], weights: &Line) -> Self;
}

/// Works on tiles of `ROWS` rows and `GROUPS` groups, as many sums as the registers hold.
#[inline(always)]
pub(super) unsafe fn multiply<S: Sums, const ROWS: usize, const GROUPS: usize>(
    rows: &Rows,
    weights: &Int8Weights,
    biases: &[[f32; LANES]],
    output: &mut [f32],
) {
    let (depth, width) = (weights.inputs.div_ceil(BLOCK), weights.outputs);
    // A large model's weights come from main memory, so each block of each tile fetches its share of the next panel.
    let share = (GROUPS * BLOCK_WORDS).div_ceil(output.len().div_ceil(ROWS * width));
    let panels = weights.lines.as_chunks::<GROUPS>().0.as_chunks::<BLOCK_WORDS>().0.chunks_exact(depth);
    for (index, panel) in panels.enumerate() {
        let (first, mut ahead) = (index * GROUPS * LANES, panel.as_ptr_range().end.cast::<Line>());
        let starts = &weights.starts.as_chunks::<GROUPS>().0[index];
        let (scales, biases) = (&weights.scales.as_chunks::<GROUPS>().0[index], &biases.as_chunks::<GROUPS>().0[index]);
        for (tile, output) in output.chunks_mut(ROWS * width).enumerate() {
            let (band, top) = (&rows.blocks[tile * ROWS / BAND_ROWS * depth..], tile % (BAND_ROWS / ROWS));
            for row in 0..ROWS {
                (0..GROUPS)
                    .for_each(|group| prefetch(output.as_ptr().wrapping_add(row * width + first + group * LANES)));
            }
            // SAFETY: the caller vouches for the instruction set, here and below.
            let mut sums = [std::array::from_fn(|group| unsafe { S::from_array(starts[group]) }); ROWS];
            for (inputs, lines) in band.iter().zip(panel) {
                (0..share).for_each(|line| prefetch(ahead.wrapping_add(line).cast()));
                ahead = ahead.wrapping_add(share);
                unsafe { add_block(&mut sums, &inputs.as_chunks().0[top], lines) };
            }
            let row_scales = &rows.scales.as_chunks::<ROWS>().0[tile];
            for (row, (sums, row_scale)) in sums.into_iter().zip(row_scales).enumerate() {
                let mut values = [[0.0; LANES]; GROUPS];
                for group in 0..GROUPS {
                    let sums = unsafe { sums[group].to_array() };
                    for lane in 0..LANES {
                        values[group][lane] = sums[lane] as f32 * row_scale * scales[group][lane] + biases[group][lane];
                    }
                }
                let Some(to) = output.get_mut(row * width + first..(row + 1) * width) else { break };
                match to.as_chunks_mut().0.first_chunk_mut() {
                    Some(whole) => *whole = values,
                    None => write_edge(to, values),
                }
            }
        }
    }
}

/// Apart, so that the compiler does not make every row's store a copy of unknown length.
#[cold]
#[inline(never)]
fn write_edge<const GROUPS: usize>(to: &mut [f32], values: [[f32; LANES]; GROUPS]) {
    to.copy_from_slice(&values.as_flattened()[..to.len()]);
}

#[inline(always)]
unsafe fn add_block<S: Sums, const ROWS: usize, const GROUPS: usize>(
    sums: &mut [[S; GROUPS]; ROWS],
    inputs: &[[u8; BLOCK]; ROWS],
    lines: &[[Line; GROUPS]; BLOCK_WORDS],
) {
    for (word, lines) in lines.iter().enumerate() {
        for row in 0..ROWS {
            for group in 0..GROUPS {
                // SAFETY: the caller vouches for the instruction set.
                sums[row][group] =
                    unsafe { sums[row][group].add_products(inputs[row].as_chunks().0[word], &lines[group]) };
            }
        }
    }
}

impl Sums for [i32; LANES] {
    #[inline(always)]
    unsafe fn from_array(sums: Self) -> Self {
        sums
    }

    #[inline(always)]
    unsafe fn to_array(self) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn add_products(mut self, input: [u8; WORD], weights: &Line) -> Self {
        for (column, sum) in self.iter_mut().enumerate() {
            // Shifts take a word apart within its lane, which the compiler turns into vector code.
            let word = i32::from_le_bytes(bytemuck::cast(weights.0[column]));
            let product = |at: usize| i32::from(input[at]) * ((word << (24 - 8 * at)) >> 24);
            *sum += (product(0) + product(1)) + (product(2) + product(3));
        }
        self
    }
}
