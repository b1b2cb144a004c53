//! A linear model over hashed features picks the few sentences of an article that may mention software.
//!
//! A word's score comes from its own spelling, from its neighbours and from all the words of its sentence. A sentence
//! has the score of its best word.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use rand::Rng;
use rand::seq::SliceRandom;
use xxhash_rust::xxh3::xxh3_64;

use crate::job::{files, seed};
use crate::text::Word;

pub const FILE: &str = "filter.bin";
const BUCKET_BITS: u32 = 18;
/// The file holds each bucket's weight times this, as a signed byte.
const SCALE: f32 = 48.0;
const WORD_FEATURES: usize = 15;
/// This many of a word's features, the first ones, name the word itself.
const OWN_FEATURES: usize = 4;
/// Training hides those features this often, so that the model also finds the names that it has never seen.
const HIDDEN_SHARE: f64 = 0.5;
const EPOCHS: u64 = 6;
const LEARNING_RATE: f32 = 0.08;

/// The buckets of one sentence's features.
pub struct Features {
    of_sentence: Vec<u32>,
    of_words: Vec<[u32; WORD_FEATURES]>,
}

impl Features {
    pub fn of(words: &[Word]) -> Self {
        let hash = |text: &str| xxh3_64(text.as_bytes());
        let lower_case = Vec::from_iter(words.iter().map(|word| word.text.to_lowercase()));
        let lowers = Vec::from_iter(lower_case.iter().map(|text| hash(text)));
        let shapes = Vec::from_iter(words.iter().map(|word| shape(word.text)));
        let of_word = |at: usize| {
            let near = |values: &[u64], step| *values.get(at.wrapping_add_signed(step)).unwrap_or(&0);
            let (word, shape, bytes) =
                (|step| near(&lowers, step), |step| near(&shapes, step), lower_case[at].as_bytes());
            let parts: [[u64; 2]; WORD_FEATURES] = [
                [word(0), 0],
                [hash(words[at].text), 0],
                [xxh3_64(&bytes[..bytes.len().min(3)]), shape(0)],
                [xxh3_64(&bytes[bytes.len().saturating_sub(3)..]), shape(0)],
                [shape(0), 0],
                [shape(0), shape(-1)],
                [shape(0), shape(1)],
                [word(-1), 0],
                [word(1), 0],
                [word(-2), word(-1)],
                [word(1), word(2)],
                [word(-1), shape(0)],
                [word(1), shape(0)],
                [word(-2), shape(0)],
                [word(2), shape(0)],
            ];
            std::array::from_fn(|feature| bucket(feature, parts[feature]))
        };
        let mut of_sentence = Vec::from_iter(lowers.iter().map(|word| bucket(WORD_FEATURES, [*word, 0])));
        of_sentence.sort_unstable();
        of_sentence.dedup();
        Features { of_sentence, of_words: (0..words.len()).map(of_word).collect() }
    }

    /// Returns the value of each of the sentence's own features, which keeps a long sentence from outweighing a word.
    fn sentence_value(&self) -> f32 {
        (4.0 / self.of_sentence.len().max(4) as f32).sqrt()
    }
}

fn bucket(feature: usize, [first, second]: [u64; 2]) -> u32 {
    let hash = xxh3_64([feature as u64, first, second].map(u64::to_le_bytes).as_flattened());
    (hash >> (u64::BITS - BUCKET_BITS)) as u32
}

/// Packs the first few runs of capitals, small letters, digits and marks of `text` into a number. A run of one
/// character differs from a longer one.
fn shape(text: &str) -> u64 {
    let class = |letter: char| match letter {
        _ if letter.is_uppercase() => b'A',
        _ if letter.is_alphabetic() => b'a',
        _ if letter.is_numeric() => b'0',
        _ => letter as u8,
    };
    let (mut packed, mut last) = (0, [0; 2]);
    for class in text.chars().map(class) {
        if last != [class; 2] && packed < 1 << 40 {
            packed = packed << 8 | u64::from(class);
        }
        last = [last[1], class];
    }
    packed
}

/// A sentence to learn from, with the words of each of its mentions.
pub struct Example {
    pub features: Features,
    pub mentions: Vec<Range<usize>>,
}

pub struct Filter {
    weights: Vec<f32>,
}

impl Filter {
    /// Trains by logistic regression with AdaGrad. Each mention's best word should score high, and the best word of a
    /// sentence with no mention low.
    pub fn train(mut examples: Vec<&Example>, seed: u64) -> Self {
        let mut filter = Filter { weights: vec![0.0; 1 << BUCKET_BITS] };
        let mut squares = vec![0.01f32; 1 << BUCKET_BITS];
        for epoch in 0..EPOCHS {
            let generator = &mut seed::generator(seed, "filter", epoch);
            examples.shuffle(generator);
            for Example { features, mentions } in &examples {
                let whole = mentions.is_empty().then_some(0..features.of_words.len());
                for words in mentions.iter().cloned().chain(whole) {
                    let skipped = if generator.random_bool(HIDDEN_SHARE) { OWN_FEATURES } else { 0 };
                    let (word, score) = filter.best_word(features, words, skipped);
                    let error = 1.0 / (1.0 + (-score).exp()) - f32::from(!mentions.is_empty());
                    let of_word = features.of_words[word][skipped..].iter().map(|bucket| (*bucket as usize, error));
                    let shared = error * features.sentence_value();
                    for (bucket, gradient) in
                        of_word.chain(features.of_sentence.iter().map(|own| (*own as usize, shared)))
                    {
                        squares[bucket] += gradient * gradient;
                        filter.weights[bucket] -= LEARNING_RATE * gradient / squares[bucket].sqrt();
                    }
                }
            }
        }
        Filter::of_bytes(&filter.bytes())
    }

    /// Returns the log-odds that the sentence has a mention.
    pub fn score(&self, features: &Features) -> f32 {
        self.best_word(features, 0..features.of_words.len(), 0).1
    }

    /// Returns the best of `words` and its score, without each word's first `skipped` features.
    fn best_word(&self, features: &Features, words: Range<usize>, skipped: usize) -> (usize, f32) {
        let sum = |buckets: &[u32]| buckets.iter().map(|bucket| self.weights[*bucket as usize]).sum::<f32>();
        let scores = words.map(|word| (word, sum(&features.of_words[word][skipped..])));
        let (word, score) = scores.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, f32::MIN));
        (word, score + features.sentence_value() * sum(&features.of_sentence))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        files::write(&folder.join(FILE), self.bytes())
    }

    pub fn load(folder: &Path) -> Result<Self> {
        let bytes = fs_err::read(folder.join(FILE))?;
        ensure!(bytes.len() == 1 << BUCKET_BITS, "{} is damaged; restore it", folder.join(FILE).display());
        Ok(Filter::of_bytes(&bytes))
    }

    fn bytes(&self) -> Vec<u8> {
        self.weights.iter().map(|weight| (weight * SCALE).round() as i8 as u8).collect()
    }

    fn of_bytes(bytes: &[u8]) -> Self {
        Filter { weights: bytes.iter().map(|byte| f32::from(*byte as i8) / SCALE).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn features(text: &str) -> Features {
        Features::of(&Vec::from_iter(text.split(' ').map(|text| Word { text, in_code: false })))
    }

    #[test]
    fn an_unseen_name_is_found_by_its_context_and_the_file_holds_the_same_model() {
        let example = |text: String, mentions| Example { features: features(&text), mentions };
        let with = (0..40).map(|at| example(format!("We ran Tool{at} software on them ."), Vec::from_iter(Some(2..3))));
        let without = (0..200).map(|at| example(format!("We ran Gel{at} for an hour ."), Vec::new()));
        let (examples, folder) = (Vec::from_iter(with.chain(without)), tempfile::tempdir().unwrap());
        let filter = Filter::train(examples.iter().collect(), 1);
        assert!(filter.score(&features("They ran Zed9 software twice .")) > 0.0);
        assert!(filter.score(&features("They ran Zed9 for an hour .")) < 0.0);
        filter.save(folder.path()).unwrap();
        assert_eq!(Filter::load(folder.path()).unwrap().weights, filter.weights);
    }
}
