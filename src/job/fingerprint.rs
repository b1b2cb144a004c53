//! Fingerprints of inputs, by content, so that moving or touching a file redoes nothing.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::Result;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::files;

const BLOCK_BYTES: u64 = 1 << 20;
/// A file of more blocks is sampled at this many evenly spaced ones, its first and last among them.
const MOST_BLOCKS: u64 = 256;

pub fn of_bytes(bytes: &[u8]) -> String {
    format!("{:032x}", xxh3_128(bytes))
}

/// The fingerprint of a file, or of the names and contents of a folder's files.
pub fn of_path(path: &Path) -> Result<String> {
    let mut hasher = Xxh3::new();
    for file in files::list(path)? {
        hasher.update(file.strip_prefix(path)?.as_os_str().as_encoded_bytes());
        hash_file(&file, &mut hasher)?;
    }
    Ok(format!("{:032x}", hasher.digest128()))
}

fn hash_file(path: &Path, hasher: &mut Xxh3) -> Result<()> {
    let length = fs_err::metadata(path)?.len();
    hasher.update(&length.to_le_bytes());
    // Opening a pipe, whose length is 0, would take bytes from its real reader.
    if length == 0 {
        return Ok(());
    }
    let mut file = fs_err::File::open(path)?;
    let blocks = length.div_ceil(BLOCK_BYTES);
    let mut block = Vec::new();
    for index in 0..blocks.min(MOST_BLOCKS) {
        let start = match blocks > MOST_BLOCKS {
            true => (length - BLOCK_BYTES) * index / (MOST_BLOCKS - 1),
            false => index * BLOCK_BYTES,
        };
        file.seek(SeekFrom::Start(start))?;
        block.clear();
        (&mut file).take(BLOCK_BYTES).read_to_end(&mut block)?;
        hasher.update(&block);
    }
    Ok(())
}
