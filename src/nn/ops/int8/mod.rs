//! Products of 8-bit integers, for the linear layers of a model that only infers.
//!
//! Each row, of the input and of the weights, has a scale of its own, and the sums are exact. So a row's result does
//! not depend on its batch.

mod kernel;
mod rounding;
#[cfg(target_arch = "x86_64")]
mod x86;

use rayon::prelude::*;

pub use self::kernel::Int8Kernel;
use self::rounding::{BLOCK, RUN, Rounder};
use super::Matrix;

const LANES: usize = 16;
/// A word is four neighbours along the summed dimension.
const WORD: usize = 4;
/// This is a multiple of every kernel's rows.
const BAND_ROWS: usize = 12;
/// A task's rounded input stays in the second-level cache.
const TASK_ROWS: usize = 32 * BAND_ROWS;
/// Inputs are stored unsigned, with this added.
const INPUT_ZERO: i32 = 128;

/// A line holds a word of each column of a group.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line([[i8; WORD]; LANES]);

/// A layer's weights, rounded and laid out once, in groups of `LANES` columns.
pub struct Int8Weights {
    kernel: Int8Kernel,
    inputs: usize,
    outputs: usize,
    /// For each panel of the kernel's groups, and for each word, this has a line of each group.
    lines: Vec<Line>,
    scales: Vec<[f32; LANES]>,
    /// The sums start at these, which cancels `INPUT_ZERO`.
    starts: Vec<[i32; LANES]>,
    /// A kernel that sums in 16 bits starts each run from these instead. They are laid out as `lines` is, by run.
    run_starts: Vec<[[i16; 2]; LANES]>,
}

/// Rounded rows of the input, filled up to whole bands.
struct Rows {
    /// For each band, and for each block, this has that block of each row.
    blocks: Vec<[[u8; BLOCK]; BAND_ROWS]>,
    scales: Vec<f32>,
}

impl Rows {
    fn of(values: &[f32], inputs: usize, kernel: Int8Kernel) -> Self {
        let (bands, depth) = (values.len().div_ceil(BAND_ROWS * inputs), inputs.div_ceil(BLOCK));
        let (mut blocks, mut scales) = (vec![[[0; BLOCK]; BAND_ROWS]; bands * depth], vec![0.0; bands * BAND_ROWS]);
        let mut rounder = Rounder::new(inputs, kernel.limits.input, INPUT_ZERO);
        for (at, row) in values.chunks_exact(inputs).enumerate() {
            let band = blocks[at / BAND_ROWS * depth..].as_flattened_mut();
            scales[at] = rounder.round(row, &mut band[at % BAND_ROWS..], BAND_ROWS);
        }
        Rows { blocks, scales }
    }
}

impl Int8Weights {
    /// Tells whether a layer of so many `outputs` is rounded. Narrow layers are heads, which cost little and decide much.
    pub fn suits(outputs: usize) -> bool {
        outputs >= 64
    }

    /// `weights` has a row of `inputs` for each output.
    pub fn new(weights: &[f32], inputs: usize) -> Self {
        Int8Weights::for_kernel(Int8Kernel::available()[0], weights, inputs)
    }

    fn for_kernel(kernel: Int8Kernel, weights: &[f32], inputs: usize) -> Self {
        let (outputs, depth) = (weights.len() / inputs, inputs.div_ceil(BLOCK));
        let (groups, words) = (outputs.div_ceil(LANES).next_multiple_of(kernel.groups), depth * BLOCK / WORD);
        let mut lines = vec![Line([[0; WORD]; LANES]); groups * words];
        let (mut scales, mut starts) = (vec![[0.0; LANES]; groups], vec![[0; LANES]; groups]);
        let runs = depth * BLOCK / RUN;
        let mut run_starts = vec![[[0; 2]; LANES]; groups * runs];
        let (mut rounder, mut blocks) = (Rounder::new(inputs, kernel.limits.weight, 0), vec![[0; BLOCK]; depth]);
        // This is not parallel, since a waiting thread would take up another batch, and ask for these same weights.
        for (column, row) in weights.chunks_exact(inputs).enumerate() {
            let (group, lane) = (column / LANES, column % LANES);
            scales[group][lane] = rounder.round(row, &mut blocks, 1);
            let bytes: &[i8] = bytemuck::cast_slice(blocks.as_flattened());
            for (run, bytes) in bytes.as_chunks().0.iter().enumerate() {
                let offsets = pair_sums(bytes).map(|sum| -INPUT_ZERO * sum);
                starts[group][lane] += offsets[0] + offsets[1];
                let at = (group / kernel.groups * runs + run) * kernel.groups + group % kernel.groups;
                // The sums wrap around too, and come out right because their true values fit.
                run_starts[at][lane] = offsets.map(|offset| offset as i16);
            }
            let panel = lines[group / kernel.groups * kernel.groups * words..].chunks_exact_mut(kernel.groups);
            panel.zip(bytes.as_chunks().0).for_each(|(lines, word)| lines[group % kernel.groups].0[lane] = *word);
        }
        Int8Weights { kernel, inputs, outputs, lines, scales, starts, run_starts }
    }

    /// Returns `input × weightsᵀ + bias`.
    pub(super) fn apply(&self, input: &Matrix, bias: Option<&[f32]>) -> Matrix {
        assert_eq!(input.columns, self.inputs);
        let mut biases = vec![[0.0; LANES]; self.scales.len()];
        bias.inspect(|bias| biases.as_flattened_mut()[..self.outputs].copy_from_slice(bias));
        let mut output = Matrix::from_pool(input.rows, self.outputs);
        let rows = input.rows.div_ceil(input.rows.div_ceil(TASK_ROWS).max(1)).max(1).next_multiple_of(BAND_ROWS);
        let tasks = input.data.par_chunks(rows * self.inputs).zip(output.data.par_chunks_mut(rows * self.outputs));
        // SAFETY: only kernels that this processor runs are handed out.
        tasks.for_each(|(input, output)| unsafe {
            (self.kernel.run)(&Rows::of(input, self.inputs, self.kernel), self, &biases, output)
        });
        output
    }
}

/// Returns the sum of the first two bytes of each word, and that of the last two.
fn pair_sums(run: &[i8; RUN]) -> [i32; 2] {
    let mut sums = [0i16; LANES];
    for bytes in run.as_chunks::<LANES>().0 {
        (0..LANES).for_each(|lane| sums[lane] += i16::from(bytes[lane]));
    }
    [0, 2].map(|first| sums.as_chunks::<WORD>().0.iter().map(|word| i32::from(word[first] + word[first + 1])).sum())
}

#[cfg(test)]
mod tests;
