//! Trains and reads subword skip-gram vectors (Bojanowski et al., 2017), in fastText's file format.

mod format;
mod settings;
mod skipgram;
mod subwords;
mod training;

use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use memmap2::Mmap;

use self::format::{Layout, floats};
pub use self::settings::VectorSettings;
pub use self::training::{TrainedVectors, VectorTrainer};
use super::checksummed::ChecksummedFiles;

const MODEL_FILE: &str = "fasttext.bin";
const FILES: ChecksummedFiles<1> = ChecksummedFiles { index: "fasttext.json", format_version: 1, names: [MODEL_FILE] };

pub struct SubwordVectors {
    bytes: Mmap,
    layout: Layout,
    ids: HashMap<Box<str>, u32>,
}

impl SubwordVectors {
    pub fn load(folder: &Path) -> Result<Self> {
        let [bytes] = FILES.map(folder)?;
        let mut ids = HashMap::default();
        let layout = Layout::read(&folder.join(MODEL_FILE), &bytes, |word, id| {
            ids.insert(word.into(), id);
        })?;
        Ok(SubwordVectors { bytes, layout, ids })
    }

    /// Copies the files that [`Self::load`] needs into an existing folder.
    pub fn copy(from: &Path, to: &Path) -> Result<()> {
        FILES.copy(from, to)
    }

    pub fn dimension(&self) -> usize {
        self.layout.dimension
    }

    /// Returns the mean of the vectors of the word, if it is known, and of its character n-grams. Returns zeros if
    /// there are none.
    pub fn vector(&self, word: &str) -> Vec<f32> {
        let (matrix, row_bytes) = (&self.bytes[self.layout.input.clone()], self.dimension() * size_of::<f32>());
        let (mut sum, mut rows) = (vec![0.0; self.dimension()], 0usize);
        self.layout.subwords.for_each_row(word, self.ids.get(word).copied(), |row| {
            let values = floats(&matrix[row as usize * row_bytes..][..row_bytes]);
            sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
            rows += 1;
        });
        sum.iter_mut().for_each(|value| *value /= rows.max(1) as f32);
        sum
    }
}

#[cfg(test)]
mod tests;
