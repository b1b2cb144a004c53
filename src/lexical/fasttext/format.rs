//! Version 12 of fastText's `.bin` format has the settings, the dictionary, the input matrix and the output matrix.

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};

use super::VectorSettings;
use super::subwords::SubwordRows;
use crate::job::files;

const MAGIC: u32 = 793_712_314;
const VERSION: u32 = 12;
const NEGATIVE_SAMPLING: u32 = 2;
const SKIPGRAM: u32 = 2;
/// The file must have these fastText settings, which make no difference here.
const WORD_NGRAMS: u32 = 1;
const RATE_UPDATE_INTERVAL: u32 = 100;
const NOT_PRUNED: i64 = -1;

pub struct Weights {
    /// The rows of [`SubwordRows`].
    pub input: Vec<f32>,
    /// A row for each word as a context.
    pub output: Vec<f32>,
}

pub struct Model<'a> {
    pub settings: &'a VectorSettings,
    pub words: &'a [(Box<str>, u64)],
    /// The number of tokens in the text, including those of words too rare to keep.
    pub tokens: u64,
    pub weights: &'a Weights,
}

impl Model<'_> {
    pub fn write(&self, path: &Path) -> Result<()> {
        let &VectorSettings { dimension, window, epochs, min_count, negatives, buckets, min_ngram, max_ngram, .. } =
            self.settings;
        let words = self.words.len() as u32;
        files::write_with(path, |out| {
            let head = [MAGIC, VERSION, dimension, window, epochs, min_count, negatives, WORD_NGRAMS];
            let rest = [NEGATIVE_SAMPLING, SKIPGRAM, buckets, min_ngram, max_ngram, RATE_UPDATE_INTERVAL];
            head.iter().chain(&rest).try_for_each(|number| out.write_all(&number.to_le_bytes()))?;
            out.write_all(&self.settings.subsampling.to_le_bytes())?;

            // These are the numbers of entries, of words and of labels.
            out.write_all([words, words, 0].map(u32::to_le_bytes).as_flattened())?;
            out.write_all([self.tokens.to_le_bytes(), NOT_PRUNED.to_le_bytes()].as_flattened())?;
            for (word, count) in self.words {
                // The last zero marks the entry as a word, not a label.
                out.write_all(&[word.as_bytes(), &[0], &count.to_le_bytes(), &[0]].concat())?;
            }
            for matrix in [&self.weights.input, &self.weights.output] {
                let shape = [matrix.len() as u64 / u64::from(dimension), dimension.into()];
                // The zero says that the matrix is not quantized.
                out.write_all(&[0])?;
                out.write_all(shape.map(u64::to_le_bytes).as_flattened())?;
                out.write_all(bytemuck::cast_slice(matrix))?;
            }
            Ok(())
        })
    }
}

/// Decodes the values of a matrix, which the format does not align.
pub fn floats(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().map(|value| f32::from_le_bytes(*value))
}

/// The sizes of a file's model, and the position of its input matrix.
pub struct Layout {
    pub dimension: usize,
    pub subwords: SubwordRows,
    pub input: Range<usize>,
}

impl Layout {
    /// Parses the file's `bytes`, and visits each word with its id.
    pub fn read(path: &Path, bytes: &[u8], visit: impl FnMut(&str, u32)) -> Result<Self> {
        Self::parse(&mut Cursor { bytes, at: 0 }, visit)
            .with_context(|| format!("{} is damaged; remove it, and run the fasttext stage again", path.display()))
    }

    fn parse(cursor: &mut Cursor, mut visit: impl FnMut(&str, u32)) -> Option<Self> {
        let [MAGIC, VERSION, dimension @ (1..), _, _, _, _, _] = cursor.numbers()? else { return None };
        let [_, _, buckets @ (1..), min_ngram, max_ngram, _] = cursor.numbers()? else { return None };
        cursor.skip(size_of::<f64>())?;
        let [_, words, 0] = cursor.numbers()? else { return None };
        cursor.skip(2 * size_of::<u64>())?;
        for id in 0..words {
            let word = cursor.skip(memchr::memchr(0, &cursor.bytes[cursor.at..])?)?;
            visit(str::from_utf8(&cursor.bytes[word]).ok()?, id);
            cursor.skip(size_of::<u64>() + 2)?;
        }
        let input = cursor.matrix(words.checked_add(buckets)?, dimension)?;
        cursor.matrix(words, dimension)?;
        let subwords = SubwordRows { words, buckets, min_ngram, max_ngram };
        Some(Layout { dimension: dimension as usize, subwords, input })
    }
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    fn skip(&mut self, length: usize) -> Option<Range<usize>> {
        let skipped = self.at..self.at.checked_add(length).filter(|end| *end <= self.bytes.len())?;
        self.at = skipped.end;
        Some(skipped)
    }

    fn numbers<const N: usize>(&mut self) -> Option<[u32; N]> {
        let (numbers, _) = self.bytes[self.skip(N * size_of::<u32>())?].as_chunks();
        Some(std::array::from_fn(|index| u32::from_le_bytes(numbers[index])))
    }

    fn matrix(&mut self, rows: u32, columns: u32) -> Option<Range<usize>> {
        self.skip(1)?;
        (self.numbers()? == [rows, 0, columns, 0]).then_some(())?;
        self.skip((rows as usize).checked_mul(columns as usize * size_of::<f32>())?)
    }
}
