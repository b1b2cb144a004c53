//! The word unigram model discounts the counts, and shares the rest equally among all words and the unknown one.

use super::discounts::Discounts;
use super::table::{Entry, ScoreTable, Scores};

/// This key is not UTF-8, so no word has it.
const UNKNOWN_KEY: &[u8] = b"\xff";

/// The probability of each word, as a logarithm to base 10.
pub struct WordModel {
    pub known: Vec<(Box<str>, f32)>,
    pub unknown: f32,
}

impl WordModel {
    pub fn estimate(words: Vec<(Box<str>, u64)>) -> Self {
        let counts = || words.iter().map(|(_, count)| *count);
        let discounted = Discounts::estimate(counts()).unwrap_or(Discounts::FIXED).apply(counts());
        let uniform = 1.0 / (words.len() + 1) as f64;
        WordModel {
            unknown: discounted.log_probability(0, uniform),
            known: words.into_iter().map(|(word, count)| (word, discounted.log_probability(count, uniform))).collect(),
        }
    }

    pub fn into_entries(self) -> Vec<Entry> {
        let known = self.known.iter().map(|(word, probability)| (word.as_bytes(), *probability));
        let all = known.chain([(UNKNOWN_KEY, self.unknown)]);
        all.map(|(key, probability)| Entry::new(key, Scores { probability, backoff: 0.0 })).collect()
    }
}

pub fn log_probability(table: &ScoreTable, word: &str) -> f32 {
    table.get(word.as_bytes()).or_else(|| table.get(UNKNOWN_KEY)).unwrap_or_default().probability
}
