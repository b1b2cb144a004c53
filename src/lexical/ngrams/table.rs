//! A stored model is a list of entries sorted by a 64-bit hash of their keys. It is searched in its memory map.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use memmap2::Mmap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::job::files;

/// An n-gram's probability and backoff weight, as logarithms to base 10.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scores {
    pub probability: f32,
    pub backoff: f32,
}

/// The hash, the probability and the backoff, little-endian.
pub struct Entry([u8; 16]);

impl Entry {
    pub fn new(key: &[u8], scores: Scores) -> Self {
        let values = u64::from(scores.backoff.to_bits()) << 32 | u64::from(scores.probability.to_bits());
        Entry((u128::from(values) << 64 | u128::from(xxh3_64(key))).to_le_bytes())
    }
}

fn hash_in(entry: &[u8; 16]) -> u64 {
    u128::from_le_bytes(*entry) as u64
}

pub struct ScoreTable(Mmap);

impl ScoreTable {
    pub fn new(bytes: Mmap) -> Self {
        ScoreTable(bytes)
    }

    pub fn write(path: &Path, mut entries: Vec<Entry>) -> Result<()> {
        entries.par_sort_unstable_by_key(|entry| (hash_in(&entry.0), entry.0));
        files::write_with(path, |out| Ok(entries.iter().try_for_each(|entry| out.write_all(&entry.0))?))
    }

    pub fn get(&self, key: &[u8]) -> Option<Scores> {
        let (entries, _) = self.0.as_chunks::<16>();
        let entry = u128::from_le_bytes(entries[entries.binary_search_by_key(&xxh3_64(key), hash_in).ok()?]);
        Some(Scores {
            probability: f32::from_bits((entry >> 64) as u32),
            backoff: f32::from_bits((entry >> 96) as u32),
        })
    }
}
