//! Products of 8-bit integers, for the linear layers of a model that only infers.
//!
//! Each stretch of each row, of the input and of the weights, has a scale of its own. So a row's result does not depend
//! on its batch, and an outlier blurs only its own stretch. The sums are exact, and the same on every processor.

use std::ops::Range;

use rayon::prelude::*;

use super::Matrix;
use super::product::prefetch;

const TILE_ROWS: usize = 12;
const LANES: usize = 16;
const TILE_COLUMNS: usize = 2 * LANES;
/// A word is four neighbours along the summed dimension.
const WORD: usize = 4;
const STRETCH_WORDS: usize = 64;
/// A task's rounded input stays in the second-level cache.
const TASK_ROWS: usize = 16 * TILE_ROWS;
/// AVX2 adds two products in 16 bits, which a larger weight could overflow.
const LARGEST_WEIGHT: f32 = 64.0;
const LARGEST_INPUT: f32 = 127.0;
/// Inputs are stored unsigned, with this added.
const INPUT_ZERO: i32 = 128;

/// A word of each of a tile's columns.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct WeightWords([[i8; WORD]; TILE_COLUMNS]);
type Stretch = [[u8; WORD]; STRETCH_WORDS];
type Tile = [[f32; TILE_COLUMNS]; TILE_ROWS];

/// A layer's weights, rounded and laid out once.
pub struct Int8Weights {
    inputs: usize,
    outputs: usize,
    panels: Vec<Panel>,
}

/// The weights of a tile's columns.
struct Panel {
    words: Vec<WeightWords>,
    /// For each stretch.
    scales: Vec<[f32; TILE_COLUMNS]>,
    /// What a stretch's sums start at, which cancels `INPUT_ZERO`.
    starts: Vec<[i32; TILE_COLUMNS]>,
}

/// A stretch of the inputs of a tile's rows.
#[derive(Clone)]
#[repr(align(64))]
struct Band {
    words: [Stretch; TILE_ROWS],
    scales: [f32; TILE_ROWS],
}

/// The words of each stretch of a row of `values`.
fn stretches(values: usize) -> impl Iterator<Item = Range<usize>> {
    let words = values.div_ceil(WORD);
    let size = words.div_ceil(words.div_ceil(STRETCH_WORDS));
    (0..words).step_by(size).map(move |first| first..words.min(first + size))
}

vectorized! {
    /// Rounds the values of `row` in `words` to at most `largest`, and adds `zero`. Gives their scale.
    fn round(row: &[f32], words: Range<usize>, largest: f32, zero: i32, to: &mut Stretch) -> f32 {
        const VALUES: usize = STRETCH_WORDS * WORD;
        // A fixed length lets the compiler lay the loops out flat.
        let (values, mut padded) = (&row[words.start * WORD..row.len().min(words.end * WORD)], None);
        let values: &[f32; VALUES] = values.try_into().unwrap_or_else(|_| {
            let padded = padded.insert([0.0; VALUES]);
            padded[..values.len()].copy_from_slice(values);
            &*padded
        });
        // The bits of magnitudes compare as they do, and a NaN is the largest.
        let most = f32::from_bits(values.iter().fold(0, |most, value| value.abs().to_bits().max(most)));
        let scale = (most + 1e-30) / largest;
        let factor = 1.0 / scale;
        for (byte, value) in to.as_flattened_mut().iter_mut().zip(values) {
            // Adding 1.5 × 2^23 shifts the fraction out.
            *byte = (value * factor + (12_582_912.0 + zero as f32)).to_bits() as u8;
        }
        scale
    }
}

impl Panel {
    fn of(rows: &[f32], inputs: usize) -> Self {
        let mut words = vec![WeightWords([[0; WORD]; TILE_COLUMNS]); inputs.div_ceil(WORD)];
        let (mut scales, mut starts, mut rounded) = (Vec::new(), Vec::new(), [[0; WORD]; STRETCH_WORDS]);
        for stretch in stretches(inputs) {
            let (mut scale, mut start) = ([0.0; TILE_COLUMNS], [0; TILE_COLUMNS]);
            for (column, row) in rows.chunks_exact(inputs).enumerate() {
                scale[column] = round(row, stretch.clone(), LARGEST_WEIGHT, 0, &mut rounded);
                for (to, word) in words[stretch.clone()].iter_mut().zip(rounded) {
                    to.0[column] = word.map(u8::cast_signed);
                    start[column] -= INPUT_ZERO * to.0[column].into_iter().map(i32::from).sum::<i32>();
                }
            }
            scales.push(scale);
            starts.push(start);
        }
        Panel { words, scales, starts }
    }
}

impl Band {
    /// For each tile's rows, each of their stretches.
    fn all_of(rows: &[f32], inputs: usize) -> Vec<Band> {
        let (empty, count) = (Band { words: [[[0; WORD]; _]; _], scales: [0.0; _] }, stretches(inputs).count());
        let mut bands = vec![empty; rows.len().div_ceil(TILE_ROWS * inputs) * count];
        for (index, row) in rows.chunks_exact(inputs).enumerate() {
            let (own, at) = (&mut bands[index / TILE_ROWS * count..], index % TILE_ROWS);
            for (band, stretch) in own.iter_mut().zip(stretches(inputs)) {
                band.scales[at] = round(row, stretch, LARGEST_INPUT, INPUT_ZERO, &mut band.words[at]);
            }
        }
        bands
    }
}

impl Int8Weights {
    /// `weights` has a row of `inputs` for each output.
    pub fn new(weights: &[f32], inputs: usize) -> Self {
        // Not in parallel: a waiting thread would take up another batch, and ask for these same weights.
        let panels = weights.chunks(TILE_COLUMNS * inputs).map(|rows| Panel::of(rows, inputs)).collect();
        Int8Weights { inputs, outputs: weights.len() / inputs, panels }
    }

    /// `input × weightsᵀ + bias`.
    pub(super) fn apply(&self, input: &Matrix, bias: Option<&[f32]>) -> Matrix {
        self.apply_with(Int8Kernel::available()[0], input, bias)
    }

    fn apply_with(&self, kernel: Int8Kernel, input: &Matrix, bias: Option<&[f32]>) -> Matrix {
        assert_eq!(input.columns, self.inputs);
        let mut output = Matrix::unwritten(input.rows, self.outputs);
        let tasks =
            input.data.par_chunks(TASK_ROWS * self.inputs).zip(output.data.par_chunks_mut(TASK_ROWS * self.outputs));
        tasks.for_each(|(input, output)| {
            let bands = Band::all_of(input, self.inputs);
            for (first, panel) in (0..).step_by(TILE_COLUMNS).zip(&self.panels) {
                let (columns, mut start) = (first..self.outputs.min(first + TILE_COLUMNS), [0.0; TILE_COLUMNS]);
                bias.inspect(|bias| start[..columns.len()].copy_from_slice(&bias[columns.clone()]));
                for (band, output) in bands.chunks(panel.scales.len()).zip(output.chunks_mut(TILE_ROWS * self.outputs))
                {
                    for row in output.chunks_exact(self.outputs) {
                        [0, LANES].into_iter().for_each(|along| prefetch(row.as_ptr().wrapping_add(first + along)));
                    }
                    let mut tile = [start; TILE_ROWS];
                    // SAFETY: only kernels that this processor runs are handed out.
                    unsafe { (kernel.run)(band, panel, &mut tile) };
                    for (row, sums) in output.chunks_exact_mut(self.outputs).zip(&tile) {
                        match row[first..].first_chunk_mut() {
                            Some(whole) => *whole = *sums,
                            None => row[first..].copy_from_slice(&sums[..columns.len()]),
                        }
                    }
                }
            }
        });
        output
    }
}

#[derive(Clone, Copy)]
pub struct Int8Kernel {
    pub name: &'static str,
    run: unsafe fn(&[Band], &Panel, &mut Tile),
}

impl Int8Kernel {
    /// The kernels that this processor runs, fastest first.
    pub fn available() -> Vec<Int8Kernel> {
        let mut kernels = Vec::new();
        #[cfg(target_arch = "x86_64")]
        kernels.extend(x86::available());
        kernels.push(Int8Kernel { name: "portable", run: multiply_tile::<[i32; LANES], 2, 1> });
        kernels
    }
}

/// The integer sums of some columns in one row of a tile.
trait Sums: Copy {
    unsafe fn from_array(sums: [i32; LANES]) -> Self;
    unsafe fn to_array(self) -> [i32; LANES];
    unsafe fn add_products(self, input: [u8; WORD], weights: &[[i8; WORD]; LANES]) -> Self;
}

/// Works on `ROWS` rows of `ACROSS` sums at a time, as many as the registers hold.
#[inline(always)]
unsafe fn multiply_tile<S: Sums, const ROWS: usize, const ACROSS: usize>(
    bands: &[Band],
    panel: &Panel,
    tile: &mut Tile,
) {
    let size = panel.words.len().div_ceil(bands.len());
    for (stretch, (band, weights)) in bands.iter().zip(panel.words.chunks(size)).enumerate() {
        let (starts, scales) = (panel.starts[stretch].as_chunks().0, panel.scales[stretch].as_chunks::<LANES>().0);
        for left in (0..TILE_COLUMNS / LANES).step_by(ACROSS) {
            for top in (0..TILE_ROWS).step_by(ROWS) {
                // SAFETY: the caller vouches for the instruction set.
                unsafe {
                    let mut sums = [std::array::from_fn::<S, ACROSS, _>(|at| S::from_array(starts[left + at])); ROWS];
                    for (word, weights) in (0..STRETCH_WORDS).zip(weights) {
                        let weights = weights.0.as_chunks().0;
                        for (row, sums) in sums.iter_mut().enumerate() {
                            for (at, sum) in sums.iter_mut().enumerate() {
                                *sum = sum.add_products(band.words[top + row][word], &weights[left + at]);
                            }
                        }
                    }
                    for (row, sums) in sums.into_iter().enumerate() {
                        for (at, sum) in sums.into_iter().enumerate() {
                            let (sum, scale) = (sum.to_array(), band.scales[top + row]);
                            let to = &mut tile[top + row].as_chunks_mut::<LANES>().0[left + at];
                            for lane in 0..LANES {
                                to[lane] += sum[lane] as f32 * scale * scales[left + at][lane];
                            }
                        }
                    }
                }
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
    unsafe fn add_products(self, input: [u8; WORD], weights: &[[i8; WORD]; LANES]) -> Self {
        let product = |column: usize, at: usize| i32::from(input[at]) * i32::from(weights[column][at]);
        std::array::from_fn(|column| self[column] + (0..WORD).map(|at| product(column, at)).sum::<i32>())
    }
}

#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(test)]
mod tests;
