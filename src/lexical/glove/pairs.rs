//! Counts the pairs of words that stand near each other, weighted by distance and within a memory budget.
//!
//! Pairs are sorted by a seeded hash. That brings equal pairs together and shuffles the result for training, in an
//! order that depends on neither the budget nor the threads.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

use crate::job::files;

/// The weight of adjacent words. Weights are integers, so that sums are exact in any order; 1 to 16 all divide it.
const NEIGHBOURS: u64 = 720_720;
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
/// Its product with `MIXER` wraps to 1.
const UNMIXER: u64 = 0xf1de_83e1_9937_733d;
const MOST_BUFFERED_ENTRIES: usize = 1 << 16;

/// A pair's hash, and its weight.
type Entry = [u64; 2];

/// Two words and their weighted count. The first word's id is not above the second's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub words: [u32; 2],
    pub count: f32,
}

pub struct PairCounter {
    entries: Vec<Entry>,
    room: usize,
    window: usize,
    seed: u64,
    spill_path: PathBuf,
    /// Where each sorted run of entries lies in the spill file.
    runs: Vec<Range<u64>>,
}

impl PairCounter {
    pub fn new(window: usize, seed: u64, memory: u64, spill_path: PathBuf) -> Self {
        let room = (memory as usize / size_of::<Entry>()).max(2);
        PairCounter { entries: Vec::new(), room, window, seed, spill_path, runs: Vec::new() }
    }

    /// Counts each pair of ids that are at most a window apart, with a weight of one over their distance.
    pub fn add(&mut self, sentence: &[u32]) -> Result<()> {
        for (at, &word) in sentence.iter().enumerate() {
            for (distance, &other) in (1..).zip(sentence[..at].iter().rev().take(self.window)) {
                if self.entries.len() == self.entries.capacity() {
                    self.make_room()?;
                }
                // A word is beside itself on the left and on the right.
                let weight = (1 + u64::from(word == other)) * NEIGHBOURS / distance;
                self.entries.push([self.hash([word.min(other), word.max(other)]), weight]);
            }
        }
        Ok(())
    }

    /// Visits each distinct pair, and returns the number of runs that were spilled to disk.
    pub fn finish(mut self, mut visit: impl FnMut(Pair) -> Result<()>) -> Result<u64> {
        self.merge_equals();
        let seed = self.seed;
        let mut visit = |[hash, weight]: Entry| {
            visit(Pair { words: unhashed(hash, seed), count: (weight as f64 / NEIGHBOURS as f64) as f32 })
        };
        if self.runs.is_empty() {
            return self.entries.into_iter().try_for_each(visit).map(|()| 0);
        }
        self.spill()?;
        drop(self.entries);
        let (file, spills) = (fs_err::File::open(&self.spill_path)?, self.runs.len());
        let buffered = (self.room / spills).clamp(1, MOST_BUFFERED_ENTRIES);
        let mut runs = Vec::from_iter(self.runs.into_iter().map(|rest| Run { rest, buffer: Vec::new(), buffered }));
        let mut heads = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            heads.extend(run.next(&file)?.map(|entry| Reverse((entry, index))));
        }
        let mut total = 0;
        while let Some(Reverse(([hash, weight], index))) = heads.pop() {
            heads.extend(runs[index].next(&file)?.map(|entry| Reverse((entry, index))));
            total += weight;
            if heads.peek().is_none_or(|Reverse(([next, _], _))| *next != hash) {
                visit([hash, std::mem::take(&mut total)])?;
            }
        }
        fs_err::remove_file(self.spill_path)?;
        Ok(spills as u64)
    }

    fn hash(&self, [first, second]: [u32; 2]) -> u64 {
        let mixed = ((u64::from(first) << 32 | u64::from(second)) ^ self.seed).wrapping_mul(MIXER);
        (mixed ^ mixed >> 32).wrapping_mul(MIXER)
    }

    fn make_room(&mut self) -> Result<()> {
        self.merge_equals();
        let (held, capacity) = (self.entries.len(), self.entries.capacity());
        // While the entries move to a larger allocation, both allocations count towards the budget.
        let larger = (4 * capacity).max(MOST_BUFFERED_ENTRIES).min(self.room.saturating_sub(capacity));
        match 2 * held < capacity {
            true => {}
            false if larger > capacity => self.entries.reserve_exact(larger - held),
            false => {
                self.spill()?;
                self.entries = Vec::new();
                self.entries.reserve_exact(self.room);
            }
        }
        Ok(())
    }

    fn merge_equals(&mut self) {
        self.entries.par_sort_unstable_by_key(|[hash, _]| *hash);
        self.entries.dedup_by(|next, kept| {
            let is_same = next[0] == kept[0];
            kept[1] += if is_same { next[1] } else { 0 };
            is_same
        });
    }

    fn spill(&mut self) -> Result<()> {
        let start = self.runs.last().map_or(0, |last| last.end);
        let file = files::append(&self.spill_path)?;
        // A killed process may have left entries in the file.
        file.set_len(start)?;
        let (mut writer, bytes) = (BufWriter::new(file), bytemuck::cast_slice(&self.entries));
        writer.write_all(bytes).and_then(|()| writer.flush())?;
        self.runs.push(start..start + bytes.len() as u64);
        Ok(())
    }
}

fn unhashed(hash: u64, seed: u64) -> [u32; 2] {
    let mixed = hash.wrapping_mul(UNMIXER);
    let both = (mixed ^ mixed >> 32).wrapping_mul(UNMIXER) ^ seed;
    [(both >> 32) as u32, both as u32]
}

/// A reader of one sorted run in the spill file.
struct Run {
    rest: Range<u64>,
    /// The next entries, last first.
    buffer: Vec<Entry>,
    buffered: usize,
}

impl Run {
    fn next(&mut self, file: &fs_err::File) -> Result<Option<Entry>> {
        if self.buffer.is_empty() {
            let left = (self.rest.end - self.rest.start) as usize / size_of::<Entry>();
            self.buffer.resize(left.min(self.buffered), [0; 2]);
            file.file().read_exact_at(bytemuck::cast_slice_mut(&mut self.buffer), self.rest.start)?;
            self.rest.start += size_of_val(&self.buffer[..]) as u64;
            self.buffer.reverse();
        }
        Ok(self.buffer.pop())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::Rng;

    use super::*;
    use crate::job::seed;

    #[test]
    fn counts_are_those_of_a_plain_table_in_one_order_under_any_budget() {
        for case in 0..20 {
            let (generator, window) = (&mut seed::generator(1, "pairs", case), 1 + case as usize % 7);
            let mut sentence =
                |_| Vec::from_iter((0..generator.random_range(0..30)).map(|_| generator.random_range(0..25)));
            let (sentences, mut table) = (Vec::from_iter((0..20).map(&mut sentence)), BTreeMap::<_, f32>::new());
            for words in &sentences {
                for (a, b) in (0..words.len()).flat_map(|a| (0..words.len()).map(move |b| (a, b))) {
                    if (1..=window).contains(&a.abs_diff(b)) && words[a] <= words[b] {
                        *table.entry([words[a], words[b]]).or_default() += 1.0 / a.abs_diff(b) as f32;
                    }
                }
            }
            let counted = |memory| {
                let (folder, mut pairs) = (tempfile::tempdir().unwrap(), Vec::new());
                std::fs::write(folder.path().join("spill"), "left over").unwrap();
                let mut counter = PairCounter::new(window, case, memory, folder.path().join("spill"));
                sentences.iter().for_each(|words| counter.add(words).unwrap());
                let keep = |pair| {
                    pairs.push(pair);
                    Ok(())
                };
                (counter.finish(keep).unwrap(), pairs)
            };
            let ((none, whole), (some, spilled)) = (counted(1 << 24), counted(40 * case));
            assert!(none == 0 && some > 1 && whole == spilled && whole.len() == table.len(), "case {case}");
            assert!(whole.iter().all(|pair| (pair.count / table[&pair.words] - 1f32).abs() < 1e-5), "case {case}");
        }
    }
}
