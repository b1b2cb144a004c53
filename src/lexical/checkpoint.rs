//! A checkpoint holds matrices between two epochs. Its file has a version, the number of finished epochs and a
//! checksum, each in 64 bits, and then the values.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::Xxh3;

use crate::job::files;

const FORMAT_VERSION: u32 = 1;

pub struct Checkpoint(PathBuf);

impl Checkpoint {
    /// Returns the checkpoint of the stage that writes to `folder`.
    pub fn of(folder: &Path) -> Self {
        Checkpoint(files::interim_folder(folder).join("checkpoint.bin"))
    }

    pub fn save(&self, epochs: u64, matrices: &[&[f32]]) -> Result<()> {
        self.0.parent().map(fs_err::create_dir_all).transpose()?;
        let header = [FORMAT_VERSION.into(), epochs, checksum(epochs, matrices.iter().copied())];
        files::write_with(&self.0, |file| {
            file.write_all(header.map(u64::to_le_bytes).as_flattened())?;
            Ok(matrices.iter().try_for_each(|matrix| file.write_all(bytemuck::cast_slice(matrix)))?)
        })
    }

    /// Fills the matrices, and returns the number of finished epochs. Without a checkpoint it only returns 0.
    pub fn restore(&self, matrices: &mut [&mut [f32]]) -> Result<u64> {
        if !self.0.exists() {
            return Ok(0);
        }
        let damaged = || format!("{} is damaged; remove it to train from the start", self.0.display());
        let (mut file, mut header) = (fs_err::File::open(&self.0)?, [[0; 8]; 3]);
        file.read_exact(header.as_flattened_mut()).with_context(damaged)?;
        let [version, epochs, written] = header.map(u64::from_le_bytes);
        files::check_version(&self.0, version.try_into().with_context(damaged)?, FORMAT_VERSION)?;
        for matrix in matrices.iter_mut() {
            file.read_exact(bytemuck::cast_slice_mut(matrix)).with_context(damaged)?;
        }
        ensure!(written == checksum(epochs, matrices.iter().map(|matrix| &**matrix)), damaged());
        Ok(epochs)
    }
}

fn checksum<'a>(epochs: u64, matrices: impl Iterator<Item = &'a [f32]>) -> u64 {
    let mut hasher = Xxh3::with_seed(epochs);
    matrices.for_each(|matrix| hasher.update(bytemuck::cast_slice(matrix)));
    hasher.digest()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_back_and_any_wrong_or_missing_byte_is_refused_by_name() {
        let folder = tempfile::tempdir().unwrap();
        let checkpoint = Checkpoint::of(folder.path());
        let restored = || {
            let (mut first, mut second) = ([0.0; 2], [0.0]);
            checkpoint.restore(&mut [&mut first, &mut second]).map(|epochs| (epochs, first, second))
        };
        assert_eq!(restored().unwrap(), (0, [0.0; 2], [0.0]));
        checkpoint.save(7, &[&[1.0, 2.0], &[3.0]]).unwrap();
        assert_eq!(restored().unwrap(), (7, [1.0, 2.0], [3.0]));
        let bytes = std::fs::read(&checkpoint.0).unwrap();
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 2;
            for damaged in [&flipped, &bytes[..at]] {
                std::fs::write(&checkpoint.0, damaged).unwrap();
                assert!(restored().unwrap_err().to_string().contains("checkpoint.bin"));
            }
        }
    }
}
