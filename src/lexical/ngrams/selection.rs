//! Selects the words that the models are estimated from, when there are too many to keep.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::{Result, ensure};
use indicatif::HumanCount;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::lexical::{CountedWords, WordCounter};

/// This covers a word of usual length in each of two heaps.
const BYTES_PER_WORD: u64 = 128;

pub struct Selection {
    /// The commonest words, for the word model.
    pub counted: CountedWords,
    /// The words for the character model, which is there to score rare words and so must see some. They are a priority
    /// sample (Duffield, Lund and Thorup, 2007), with counts scaled to those of a text that small. If all words fit,
    /// the sample has them all.
    pub sample: Vec<(Box<str>, u64)>,
}

impl Selection {
    pub fn draw(counter: WordCounter, most: usize, memory: u64) -> Result<Self> {
        let (mut lowest_on_top, mut threshold) = (BinaryHeap::new(), 1f64);
        let fitting = memory / BYTES_PER_WORD;
        let counted = counter.finish_with(most, |word, count| {
            let chance = (xxh3_64_with_seed(word.as_bytes(), 1) as f64 + 1.0) / 2f64.powi(64);
            // Positive floats sort as their bits do.
            lowest_on_top.push(Reverse(((count as f64 / chance).to_bits(), Box::<str>::from(word), count)));
            if lowest_on_top.len() > most
                && let Some(Reverse((priority, ..))) = lowest_on_top.pop()
            {
                threshold = threshold.max(f64::from_bits(priority));
            }
            ensure!(
                lowest_on_top.len() as u64 <= fitting,
                "there are more than the {} distinct words that fit --memory; raise that, or lower lms.max_words",
                HumanCount(fitting)
            );
            Ok(())
        })?;
        let scaled = |count: u64| ((count as f64 / threshold).round() as u64).max(1);
        let sample = lowest_on_top.into_iter().map(|Reverse((_, word, count))| (word, scaled(count))).collect();
        Ok(Selection { counted, sample })
    }
}
