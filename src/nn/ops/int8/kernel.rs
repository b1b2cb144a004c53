//! The loops of an 8-bit product, once for each instruction set.

use super::super::product::prefetch;
use super::rounding::Limits;
use super::{BAND_ROWS, BLOCK, Int8Weights, LANES, Line, RUN, Rows, WORD};

const BLOCK_WORDS: usize = BLOCK / WORD;
const RUN_WORDS: usize = RUN / WORD;

/// How far a kernel's operands may go before its sums overflow.
#[derive(Clone, Copy)]
pub(super) struct OperandLimits {
    pub input: Limits,
    pub weight: Limits,
}

impl OperandLimits {
    /// These are for sums of 32 bits.
    pub const WIDE: Self =
        OperandLimits { input: Limits { largest: 127.0, norm: None }, weight: Limits { largest: 127.0, norm: None } };
    /// These are for sums of 16 bits, which need half the multiplications. Two products must not saturate, so weights
    /// have seven bits. A run's sum is at most the product of its operands' norms (Cauchy-Schwarz), here 32,688.
    #[cfg(target_arch = "x86_64")]
    pub const NARROW: Self = OperandLimits {
        input: Limits { largest: 127.0, norm: Some(227.0) },
        weight: Limits { largest: 64.0, norm: Some(144.0) },
    };
}

#[derive(Clone, Copy)]
pub struct Int8Kernel {
    pub name: &'static str,
    /// The kernel works on this many groups of columns at once.
    pub(super) groups: usize,
    pub(super) limits: OperandLimits,
    /// It takes the biases, and the output's rows.
    pub(super) run: unsafe fn(&Rows, &Int8Weights, &[[f32; LANES]], &mut [f32]),
}

impl Int8Kernel {
    /// Returns the kernels that this processor runs, fastest first.
    pub fn available() -> Vec<Int8Kernel> {
        let mut kernels = Vec::new();
        #[cfg(target_arch = "x86_64")]
        kernels.extend(super::x86::available());
        kernels.push(Int8Kernel {
            name: "portable",
            groups: 1,
            limits: OperandLimits::WIDE,
            run: multiply::<[i32; LANES], 2, 1>,
        });
        kernels
    }
}

/// The integer sums of a group of columns in one row.
pub(super) trait Sums: Copy {
    /// The sums as they are kept during a run.
    type Running: Copy;

    /// `starts` cancels the inputs' zero. Sums of 16 bits ignore it, and take the `run_starts` of each run.
    unsafe fn begin(starts: [i32; LANES]) -> Self;
    unsafe fn begin_run(self, run_starts: &[[i16; 2]; LANES]) -> Self::Running;
    unsafe fn add_products(running: Self::Running, input: [u8; WORD], weights: &Line) -> Self::Running;
    unsafe fn end_run(self, running: Self::Running) -> Self;
    unsafe fn to_array(self) -> [i32; LANES];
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
        let run_starts = &weights.run_starts.as_chunks().0.as_chunks().0[index * depth..];
        let (scales, biases) = (&weights.scales.as_chunks::<GROUPS>().0[index], &biases.as_chunks::<GROUPS>().0[index]);
        for (tile, output) in output.chunks_mut(ROWS * width).enumerate() {
            let (band, top) = (&rows.blocks[tile * ROWS / BAND_ROWS * depth..], tile % (BAND_ROWS / ROWS));
            for row in 0..ROWS {
                (0..GROUPS)
                    .for_each(|group| prefetch(output.as_ptr().wrapping_add(row * width + first + group * LANES)));
            }
            // SAFETY: the caller vouches for the instruction set, here and below.
            let mut sums = [std::array::from_fn(|group| unsafe { S::begin(starts[group]) }); ROWS];
            for ((inputs, lines), run_starts) in band.iter().zip(panel).zip(run_starts) {
                (0..share).for_each(|line| prefetch(ahead.wrapping_add(line).cast()));
                ahead = ahead.wrapping_add(share);
                unsafe { add_block(&mut sums, &inputs.as_chunks().0[top], lines, run_starts) };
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

/// This is a function of its own, so that the compiler does not make every row's store a copy of unknown length.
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
    run_starts: &[[[[i16; 2]; LANES]; GROUPS]; BLOCK / RUN],
) {
    for (run, lines) in lines.as_chunks::<RUN_WORDS>().0.iter().enumerate() {
        // SAFETY: the caller vouches for the instruction set.
        unsafe {
            let mut running = [[sums[0][0].begin_run(&run_starts[run][0]); GROUPS]; ROWS];
            for row in 0..ROWS {
                for group in 0..GROUPS {
                    running[row][group] = sums[row][group].begin_run(&run_starts[run][group]);
                }
            }
            for (word, lines) in lines.iter().enumerate() {
                for row in 0..ROWS {
                    let input = inputs[row].as_chunks().0[run * RUN_WORDS + word];
                    for group in 0..GROUPS {
                        running[row][group] = S::add_products(running[row][group], input, &lines[group]);
                    }
                }
            }
            for row in 0..ROWS {
                for group in 0..GROUPS {
                    sums[row][group] = sums[row][group].end_run(running[row][group]);
                }
            }
        }
    }
}

impl Sums for [i32; LANES] {
    type Running = Self;

    #[inline(always)]
    unsafe fn begin(starts: Self) -> Self {
        starts
    }

    #[inline(always)]
    unsafe fn begin_run(self, _: &[[i16; 2]; LANES]) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn end_run(self, running: Self) -> Self {
        running
    }

    #[inline(always)]
    unsafe fn to_array(self) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn add_products(mut sums: Self, input: [u8; WORD], weights: &Line) -> Self {
        for (column, sum) in sums.iter_mut().enumerate() {
            // Shifts take a word apart within its lane, which the compiler turns into vector code.
            let word = i32::from_le_bytes(bytemuck::cast(weights.0[column]));
            let product = |at: usize| i32::from(input[at]) * ((word << (24 - 8 * at)) >> 24);
            *sum += (product(0) + product(1)) + (product(2) + product(3));
        }
        sums
    }
}
