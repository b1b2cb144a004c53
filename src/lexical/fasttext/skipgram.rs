//! Runs skip-gram steps with negative sampling, on matrices that all threads share.

use anyhow::Result;
use foldhash::HashMap;
use rand::Rng;
use rand_distr::weighted::WeightedAliasIndex;

use super::VectorSettings;
use super::format::Weights;
use super::subwords::SubwordRows;
use crate::job::seed::Generator;
use crate::lexical::shared_rows::{SharedRows, add_scaled, dot};

/// Beyond this score the sigmoid is flat. Stopping here keeps subnormal numbers, which are slow, out of the updates.
const LARGEST_SCORE: f32 = 16.0;

/// Each word's id, input rows and sampling probabilities.
pub struct Dictionary<'a> {
    ids: HashMap<&'a str, u32>,
    rows: Vec<Box<[u32]>>,
    keep_probabilities: Vec<f32>,
    negatives: WeightedAliasIndex<f64>,
}

impl<'a> Dictionary<'a> {
    pub fn new(words: &'a [(Box<str>, u64)], tokens: u64, subwords: SubwordRows, subsampling: f64) -> Result<Self> {
        let numbered = || words.iter().map(|(word, _)| &**word).zip(0..);
        let rows_of = |(word, id)| {
            let mut rows = Vec::new();
            subwords.for_each_row(word, Some(id), |row| rows.push(row));
            rows.into()
        };
        let rarities = words.iter().map(|(_, count)| subsampling * tokens as f64 / *count as f64);
        Ok(Dictionary {
            ids: numbered().collect(),
            rows: numbered().map(rows_of).collect(),
            keep_probabilities: rarities.map(|rarity| (rarity.sqrt() + rarity) as f32).collect(),
            negatives: WeightedAliasIndex::new(words.iter().map(|(_, count)| (*count as f64).sqrt()).collect())?,
        })
    }

    pub fn id(&self, word: &str) -> Option<u32> {
        self.ids.get(word).copied()
    }

    /// Drops frequent words at random.
    pub fn subsample(&self, text: &mut Vec<u32>, random: &mut Generator) {
        text.retain(|id| random.random::<f32>() < self.keep_probabilities[*id as usize]);
    }
}

/// The negative log likelihood, summed over pairs of a word and a context word.
#[derive(Default)]
pub struct Loss {
    pub sum: f64,
    pub pairs: u64,
}

impl std::ops::Add for Loss {
    type Output = Loss;

    fn add(self, other: Loss) -> Loss {
        Loss { sum: self.sum + other.sum, pairs: self.pairs + other.pairs }
    }
}

pub struct Skipgram<'a> {
    settings: &'a VectorSettings,
    dictionary: &'a Dictionary<'a>,
    input: SharedRows<'a>,
    output: SharedRows<'a>,
}

impl<'a> Skipgram<'a> {
    pub fn new(settings: &'a VectorSettings, dictionary: &'a Dictionary<'a>, weights: &'a mut Weights) -> Self {
        let [input, output] = [&mut weights.input, &mut weights.output]
            .map(|matrix| SharedRows::new(matrix, settings.dimension as usize));
        Skipgram { settings, dictionary, input, output }
    }
}

/// Trains on the word ids of one text.
///
/// fastText averages and updates a word's rows once for each context word. As all of them get the same update, so does
/// their mean: here it is kept up to date instead, and the rows are read once and written once.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub fn train(model: &Skipgram, text: &[u32], rate: f32, random: &mut Generator) -> Loss {
    let [mut mean, mut step, mut update] = [(); 3].map(|()| vec![0f32; model.settings.dimension as usize]);
    let (mut loss, mut targets) = (Loss::default(), Vec::new());
    let negatives = model.settings.negatives as usize;
    for (at, &word) in text.iter().enumerate() {
        let rows = &model.dictionary.rows[word as usize];
        let reach = random.random_range(1..=model.settings.window) as usize;
        targets.clear();
        for &context in text[at.saturating_sub(reach)..at].iter().chain(text[at + 1..].iter().take(reach)) {
            targets.push(context);
            targets.extend((0..negatives).map(|_| random.sample(&model.dictionary.negatives) as u32));
        }
        model.input.prefetch(rows);
        model.output.prefetch(&targets);

        mean.fill(0.0);
        update.fill(0.0);
        for &row in rows {
            add_scaled(&mut mean, &model.input.lock(row), 1.0 / rows.len() as f32);
        }
        for targets in targets.chunks(1 + negatives) {
            step.fill(0.0);
            let mut likelihood = 1f64;
            for (draw, &target) in targets.iter().enumerate() {
                if draw > 0 && target == targets[0] {
                    continue;
                }
                let mut row = model.output.lock(target);
                let score = dot(&row, &mean).clamp(-LARGEST_SCORE, LARGEST_SCORE);
                let error = f32::from(draw == 0) - 1.0 / (1.0 + (-score).exp());
                add_scaled(&mut step, &row, rate * error);
                add_scaled(&mut row, &mean, rate * error);
                likelihood *= f64::from(1.0 - error.abs());
            }
            add_scaled(&mut mean, &step, 1.0);
            add_scaled(&mut update, &step, 1.0);
            loss = loss + Loss { sum: -(likelihood + f64::MIN_POSITIVE).ln(), pairs: 1 };
        }
        for &row in rows {
            add_scaled(&mut model.input.lock(row), &update, 1.0);
        }
    }
    loss
}
