//! GloVe's vectors are trained by AdaGrad steps.

use rayon::prelude::*;

use super::GloveSettings;
use super::pairs::Pair;
use crate::lexical::shared_rows::{BYTES_PER_LOCK, SharedRows, dot, uniform};

const WEIGHT_POWER: f32 = 0.75;
const LARGEST_SLOPE: f32 = 100.0;
const PAIRS_PER_TASK: usize = 1 << 12;

/// The parameters, with a row for each word and then one for each context word. A row has a vector and a bias, and then
/// the sums of the squares of their steps.
pub struct Model {
    pub values: Vec<f32>,
    dimension: usize,
}

pub struct Learner<'a> {
    words: SharedRows<'a>,
    contexts: SharedRows<'a>,
    rate: f32,
    x_max: f32,
}

fn columns(dimension: usize) -> usize {
    2 * (dimension + 1)
}

impl Model {
    pub fn bytes(words: usize, dimension: usize) -> u64 {
        2 * words as u64 * ((columns(dimension) * size_of::<f32>()) as u64 + BYTES_PER_LOCK)
    }

    pub fn new(words: usize, dimension: usize, seed: u64) -> Self {
        let mut values = uniform(2 * words * columns(dimension), 2.0 * dimension as f32, seed, "glove weights");
        values.par_chunks_mut(columns(dimension)).for_each(|row| row[dimension + 1..].fill(1.0));
        Model { values, dimension }
    }

    pub fn learner(&mut self, settings: &GloveSettings) -> Learner<'_> {
        let (half, columns) = (self.values.len() / 2, columns(self.dimension));
        let (words, contexts) = self.values.split_at_mut(half);
        let (rate, x_max) = (settings.learning_rate as f32, settings.x_max as f32);
        Learner { words: SharedRows::new(words, columns), contexts: SharedRows::new(contexts, columns), rate, x_max }
    }

    /// Returns the sum of a word's two vectors.
    pub fn vector(&self, word: usize) -> Vec<f32> {
        let [own, context] =
            [0, self.values.len() / 2].map(|half| &self.values[half + word * columns(self.dimension)..]);
        own.iter().zip(context).take(self.dimension).map(|(own, context)| own + context).collect()
    }
}

impl Learner<'_> {
    /// Trains on all threads, and returns the summed loss.
    pub fn learn(&self, pairs: &[Pair]) -> f64 {
        pairs.par_chunks(PAIRS_PER_TASK).map(|pairs| learn(self, pairs)).sum()
    }
}

/// Trains on each pair in both directions, so that each word is the other's context once.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn learn(learner: &Learner, pairs: &[Pair]) -> f64 {
    let mut loss = 0.0;
    for &Pair { words: [first, second], count } in pairs {
        let (weight, wanted) = ((count / learner.x_max).min(1.0).powf(WEIGHT_POWER), count.ln());
        let ways = &[(first, second), (second, first)][..1 + usize::from(first != second)];
        for &(word, context) in ways {
            let (mut word, mut context) = (learner.words.lock(word), learner.contexts.lock(context));
            let dimension = word.len() / 2 - 1;
            let (word, word_squares) = word.split_at_mut(dimension + 1);
            let (context, context_squares) = context.split_at_mut(dimension + 1);
            let error = dot(&word[..dimension], &context[..dimension]) + word[dimension] + context[dimension] - wanted;
            loss += f64::from(0.5 * weight * error * error) / ways.len() as f64;
            let slope = (weight * error).clamp(-LARGEST_SLOPE, LARGEST_SLOPE);
            let (word_squares, context_squares) = (&mut word_squares[..=dimension], &mut context_squares[..=dimension]);
            for at in 0..dimension {
                let (of_word, of_context) = (learner.rate * slope * context[at], learner.rate * slope * word[at]);
                step(&mut word[at], &mut word_squares[at], of_word);
                step(&mut context[at], &mut context_squares[at], of_context);
            }
            step(&mut word[dimension], &mut word_squares[dimension], slope);
            step(&mut context[dimension], &mut context_squares[dimension], slope);
        }
    }
    loss
}

#[inline(always)]
fn step(value: &mut f32, squares: &mut f32, size: f32) {
    *value -= size / squares.sqrt();
    *squares += size * size;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_come_to_fit_the_log_counts() {
        let pairs =
            [([0, 1], 50.0), ([0, 2], 2.0), ([1, 1], 9.0), ([1, 2], 400.0)].map(|(words, count)| Pair { words, count });
        let (mut model, settings) = (Model::new(3, 5, 1), GloveSettings { x_max: 5.0, ..Default::default() });
        let losses = Vec::from_iter((0..3000).map(|_| model.learner(&settings).learn(&pairs)));
        assert!(losses[0] > 1.0 && losses[2999] < 1e-4, "{}", losses[2999]);
        let (word, context) = (&model.values[2 * 12..], &model.values[(3 + 1) * 12..]);
        assert!((dot(&word[..5], &context[..5]) + word[5] + context[5] - 400f32.ln()).abs() < 0.02);
    }
}
