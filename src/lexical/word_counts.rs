//! Counts words exactly, on many threads and within a memory budget.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result};
use foldhash::HashMap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::word_piece::{LONGEST_WORD, split};
use crate::job::files;
use crate::text::{Analyzer, Markup};

/// Words are assigned to partitions by hash. Spilled counts are summed one partition at a time.
const PARTITIONS: usize = 256;
/// This covers a table's slot just after the table has doubled, and the allocator's rounding of the word.
const BYTES_PER_ENTRY: u64 = 80;
const TEXTS_PER_TASK: usize = 128;
const NOT_POISONED: &str = "no thread panics while it counts";

type Table = HashMap<Box<str>, u64>;

pub struct WordCounter {
    partitions: Vec<Mutex<Table>>,
    bytes: AtomicU64,
    words: AtomicU64,
    long_words: AtomicU64,
    memory: u64,
    spill_folder: PathBuf,
    spills: u64,
}

#[derive(Debug, PartialEq)]
pub struct CountedWords {
    /// The commonest words with their counts, the commonest first. Ties are in the order of their bytes.
    pub commonest: Vec<(Box<str>, u64)>,
    pub words: u64,
    pub distinct_words: u64,
    /// The number of words that are too long for WordPiece. No other count includes them.
    pub long_words: u64,
    /// How often the counts went to disk.
    pub spills: u64,
}

impl WordCounter {
    pub fn new(memory: u64, spill_folder: &Path) -> Self {
        WordCounter {
            partitions: (0..PARTITIONS).map(|_| Mutex::default()).collect(),
            bytes: AtomicU64::new(0),
            words: AtomicU64::new(0),
            long_words: AtomicU64::new(0),
            memory,
            spill_folder: spill_folder.to_owned(),
            spills: 0,
        }
    }

    /// Counts the words of `tokens` as WordPiece sees them: cleaned, and split at punctuation.
    /// Give thousands at once: a lock is taken for each distinct word.
    pub fn add<'a>(&self, tokens: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let mut counts = HashMap::<Cow<str>, u64>::default();
        for token in tokens {
            split(token, |word| *counts.entry(word).or_default() += 1)?;
        }
        self.add_counts(counts);
        Ok(())
    }

    /// Counts each of `tokens` as one word, without the splitting of [`Self::add`].
    pub fn add_whole<'a>(&self, tokens: impl IntoIterator<Item = &'a str>) {
        let mut counts = HashMap::<&str, u64>::default();
        tokens.into_iter().for_each(|token| *counts.entry(token).or_default() += 1);
        self.add_counts(counts);
    }

    /// Counts the whole tokens of plain texts on all threads, and keeps to the budget.
    pub fn add_texts(&mut self, texts: &[impl AsRef<str> + Sync]) -> Result<()> {
        texts.par_chunks(TEXTS_PER_TASK).for_each_init(Analyzer::default, |analyzer, texts| {
            let mut counts = Table::default();
            for text in texts {
                let analysis = analyzer.analyze(text.as_ref(), Markup::None);
                for token in &analysis.tokens {
                    add_to(&mut counts, analysis.token_text(token), 1);
                }
            }
            self.add_counts(counts);
        });
        self.keep_to_budget()
    }

    fn add_counts(&self, counts: HashMap<impl AsRef<str>, u64>) {
        let (mut bytes, mut words) = (0, 0);
        for (word, count) in counts {
            let word = word.as_ref();
            if word.len() > LONGEST_WORD && word.chars().count() > LONGEST_WORD {
                self.long_words.fetch_add(count, Relaxed);
                continue;
            }
            let partition = &self.partitions[xxh3_64(word.as_bytes()) as usize % PARTITIONS];
            bytes += add_to(&mut partition.lock().expect(NOT_POISONED), word, count);
            words += count;
        }
        self.bytes.fetch_add(bytes, Relaxed);
        self.words.fetch_add(words, Relaxed);
    }

    /// Returns the number of words so far, including repeats.
    pub fn words(&self) -> u64 {
        self.words.load(Relaxed)
    }

    /// Moves the counts to disk if they have outgrown the budget. Call it between batches.
    pub fn keep_to_budget(&mut self) -> Result<()> {
        if *self.bytes.get_mut() <= self.memory {
            return Ok(());
        }
        self.partitions.par_iter().enumerate().try_for_each(|(index, partition)| {
            let file = files::append(&self.spill_path(index))?;
            let mut writer = BufWriter::new(file);
            for (word, count) in std::mem::take(&mut *partition.lock().expect(NOT_POISONED)) {
                writeln!(writer, "{count} {word}")?;
            }
            anyhow::Ok(writer.flush()?)
        })?;
        self.bytes = AtomicU64::new(0);
        self.spills += 1;
        Ok(())
    }

    /// Keeps the `most` commonest words, and removes what was spilled.
    pub fn finish(self, most: usize) -> Result<CountedWords> {
        self.finish_with(most, |_, _| Ok(()))
    }

    /// Does what [`Self::finish`] does, and also visits every word with its count, in no fixed order.
    pub fn finish_with(mut self, most: usize, mut visit: impl FnMut(&str, u64) -> Result<()>) -> Result<CountedWords> {
        let mut rarest_on_top = BinaryHeap::new();
        let mut distinct_words = 0;
        for (index, partition) in std::mem::take(&mut self.partitions).into_iter().enumerate() {
            let mut table = partition.into_inner().expect(NOT_POISONED);
            if self.spills > 0 {
                add_spilled(&mut table, &self.spill_path(index))?;
            }
            for (word, count) in table {
                visit(&word, count)?;
                distinct_words += 1;
                rarest_on_top.push((Reverse(count), word));
                if rarest_on_top.len() > most {
                    rarest_on_top.pop();
                }
            }
        }
        let mut kept = rarest_on_top.into_vec();
        kept.par_sort_unstable();
        let commonest = kept.into_iter().map(|(Reverse(count), word)| (word, count)).collect();
        Ok(CountedWords {
            commonest,
            words: self.words.into_inner(),
            distinct_words,
            long_words: self.long_words.into_inner(),
            spills: self.spills,
        })
    }

    /// Partial files are never outputs, and the next run removes those that a killed one left.
    fn spill_path(&self, partition: usize) -> PathBuf {
        files::partial_path(&self.spill_folder.join(format!("counts-{partition:03}")))
    }
}

/// Adds `count` to the word's total, and returns the number of bytes by which the table grew.
fn add_to(table: &mut Table, word: &str, count: u64) -> u64 {
    if let Some(total) = table.get_mut(word) {
        *total += count;
        return 0;
    }
    table.insert(word.into(), count);
    BYTES_PER_ENTRY + word.len() as u64
}

fn add_spilled(table: &mut Table, path: &Path) -> Result<()> {
    for line in BufReader::new(fs_err::File::open(path)?).lines() {
        let line = line?;
        let counted = line.split_once(' ').and_then(|(count, word)| Some((word, count.parse().ok()?)));
        let (word, count) = counted.with_context(|| format!("{} is damaged; run the stage again", path.display()))?;
        add_to(table, word, count);
    }
    Ok(fs_err::remove_file(path)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counted(memory: u64, most: usize) -> CountedWords {
        let folder = tempfile::tempdir().unwrap();
        let mut counter = WordCounter::new(memory, folder.path());
        for batch in [["a.b", "é\u{200b}"], ["b", &"x".repeat(101)], ["é.", "c"]] {
            counter.add(batch).unwrap();
            counter.add_counts(HashMap::from_iter([("of", 3_000_000_000)]));
            counter.keep_to_budget().unwrap();
        }
        let counted = counter.finish(most).unwrap();
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
        counted
    }

    #[test]
    fn counts_are_exact_beyond_32_bits_and_ties_are_cut_in_order() {
        let commonest = [("of", 9_000_000_000), (".", 2), ("b", 2), ("é", 2), ("a", 1)];
        let commonest = commonest.map(|(word, count)| (word.into(), count)).into();
        let expected = CountedWords { commonest, words: 9_000_000_008, distinct_words: 6, long_words: 1, spills: 0 };
        assert_eq!(counted(1 << 20, 5), expected);
    }

    #[test]
    fn spilling_changes_no_count() {
        assert_eq!(counted(1, 5), CountedWords { spills: 3, ..counted(1 << 20, 5) });
        assert_eq!(counted(450, 9), CountedWords { spills: 1, ..counted(1 << 20, 9) });
    }
}
