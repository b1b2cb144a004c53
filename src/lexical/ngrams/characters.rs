//! The character model of single words uses interpolated modified Kneser-Ney, and is stored in backoff form.

use anyhow::{Result, ensure};
use indicatif::HumanCount;
use rayon::prelude::*;

use super::discounts::Discounts;
use super::gram::{BEGIN, Gram, ORDER, Symbol, UNKNOWN, symbols};
use super::table::{Entry, ScoreTable, Scores};

/// This covers a row, and as much again for the repeats that wait to be summed or for the stored form.
const BYTES_PER_NGRAM: u64 = 2 * size_of::<Row>() as u64;
/// ARPA's stand-in for the logarithm of zero.
pub const LOG_ZERO: f32 = -99.0;

pub struct Row {
    pub gram: Gram,
    /// The number of occurrences, at the highest order and after the begin mark. Otherwise it is the number of distinct
    /// symbols that precede the n-gram.
    count: u64,
    pub scores: Scores,
}

pub struct CharacterModel {
    /// The sorted rows of each order, unigrams first.
    pub orders: [Vec<Row>; ORDER],
    pub orders_with_fixed_discounts: u64,
}

impl CharacterModel {
    /// Estimates the model from `words` and their counts. There must be at least one word.
    pub fn estimate(words: Vec<(Box<str>, u64)>, memory: u64) -> Result<Self> {
        let mut model = CharacterModel { orders: count(words, memory)?, orders_with_fixed_discounts: 0 };
        (1..=ORDER).for_each(|order| model.interpolate(order));
        Ok(model)
    }

    /// Sets the probabilities of one order, and the backoffs of the order below.
    fn interpolate(&mut self, order: usize) {
        let (below, from_here) = self.orders.split_at_mut(order - 1);
        let (lower, rows) = (below.last_mut().map_or(&mut [][..], Vec::as_mut_slice), &mut from_here[0]);
        let estimated = Discounts::estimate(rows.iter().map(|row| row.count));
        self.orders_with_fixed_discounts += u64::from(estimated.is_none());
        let discounts = estimated.unwrap_or(Discounts::FIXED);
        let uniform = 1.0 / (rows.len() as f64 - 1.0);
        let place = |gram: Gram| lower.binary_search_by_key(&gram, |row| row.gram).ok();

        let of_context = |rows: &mut [Row]| {
            let discounted = discounts.apply(rows.iter().map(|row| row.count));
            for row in rows.iter_mut() {
                let shorter = place(row.gram.suffix()).map(|at| 10f64.powf(lower[at].scores.probability.into()));
                row.scores.probability = match row.gram == Gram::of(BEGIN) {
                    true => LOG_ZERO,
                    false => discounted.log_probability(row.count, shorter.unwrap_or(uniform)),
                };
            }
            Some((place(rows[0].gram.context())?, discounted.backoff.log10() as f32))
        };
        let backoffs: Vec<_> =
            rows.par_chunk_by_mut(|a, b| a.gram.context() == b.gram.context()).filter_map(of_context).collect();
        backoffs.into_iter().for_each(|(at, backoff)| lower[at].scores.backoff = backoff);
    }

    pub fn len(&self) -> usize {
        self.orders.iter().map(Vec::len).sum()
    }

    pub fn into_entries(self) -> Vec<Entry> {
        let mut entries = Vec::with_capacity(self.len());
        entries.extend(self.orders.into_iter().flatten().map(|row| Entry::new(&row.gram.bytes(), row.scores)));
        entries
    }
}

fn count(words: Vec<(Box<str>, u64)>, memory: u64) -> Result<[Vec<Row>; ORDER]> {
    let mut counter = NgramCounter { orders: Default::default(), summed: [0; ORDER], memory };
    counter.add(Gram::of(BEGIN), 0)?;
    counter.add(Gram::of(UNKNOWN), 0)?;
    for (word, count) in words {
        let mut gram = Gram::of(BEGIN);
        for symbol in symbols(&word) {
            gram = gram.then(symbol);
            counter.add(gram, count)?;
        }
    }
    for index in (1..ORDER).rev() {
        counter.sum(index)?;
        counter.orders[index].shrink_to_fit();
        for at in 0..counter.orders[index].len() {
            counter.add(counter.orders[index][at].gram.suffix(), 1)?;
        }
    }
    counter.sum(0)?;
    Ok(counter.orders)
}

/// Counts n-grams by sorting. Equal rows are summed on all threads whenever an order's rows have grown by half.
struct NgramCounter {
    orders: [Vec<Row>; ORDER],
    /// The number of rows that each order had after it was last summed.
    summed: [usize; ORDER],
    memory: u64,
}

impl NgramCounter {
    fn add(&mut self, gram: Gram, count: u64) -> Result<()> {
        let index = gram.order() - 1;
        let most = self.summed[index] * 3 / 2 + 4096;
        let rows = &mut self.orders[index];
        rows.reserve_exact(most - rows.len());
        rows.push(Row { gram, count, scores: Scores::default() });
        if rows.len() == most { self.sum(index) } else { Ok(()) }
    }

    fn sum(&mut self, index: usize) -> Result<()> {
        let rows = &mut self.orders[index];
        rows.par_sort_unstable_by_key(|row| row.gram);
        rows.dedup_by(|repeat, first| {
            let is_repeat = repeat.gram == first.gram;
            first.count += if is_repeat { repeat.count } else { 0 };
            is_repeat
        });
        self.summed[index] = rows.len();
        let most = self.memory / BYTES_PER_NGRAM;
        ensure!(
            self.summed.iter().sum::<usize>() as u64 <= most,
            "the character model has more than the {} n-grams that fit --memory; raise that, or lower lms.max_words",
            HumanCount(most)
        );
        Ok(())
    }
}

/// Returns the log probability of `symbol` after `history`, and the longest suffix of both that the model knows.
pub fn step(table: &ScoreTable, history: Gram, symbol: Symbol) -> (f64, Gram) {
    let scores = |gram: Gram| table.get(&gram.bytes());
    let (mut gram, mut backoff) = (history.then(symbol), 0.0);
    while gram != Gram::EMPTY {
        if let Some(found) = scores(gram) {
            return (backoff + f64::from(found.probability), gram);
        }
        backoff += f64::from(scores(gram.context()).unwrap_or_default().backoff);
        gram = gram.suffix();
    }
    (backoff + f64::from(scores(Gram::of(UNKNOWN)).unwrap_or_default().probability), gram)
}

pub fn log_probability(table: &ScoreTable, word: &str) -> f32 {
    let (total, _) = symbols(word).fold((0.0, Gram::of(BEGIN)), |(total, history), symbol| {
        let (log_probability, known) = step(table, history, symbol);
        (total + log_probability, known)
    });
    total as f32
}
