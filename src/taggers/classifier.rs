//! The plain token classifier: a head on each word's first piece.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::decode::Decoder;
use super::folder::{Description, Kind};
use super::windows::{Window, windows};
use super::{Prediction, Tagger};
use crate::lexical::Subwords;
use crate::nn::ops::softmax;
use crate::nn::{Batch, Config, Encoder, Head, Params, runs_within};
use crate::text::Post;
use crate::train::Loss;

/// Enough rows for fast products, and few enough for activations to stay in cache.
const INFERENCE_PIECES: usize = 1024;

pub struct TokenClassifier {
    params: Params,
    encoder: Encoder,
    head: Head,
    subwords: Subwords,
    labels: Vec<String>,
    window: usize,
}

/// Where a classifier's training starts.
pub struct ClassifierStart<'a> {
    pub encoder: &'a Path,
    pub random_weights: bool,
    pub dropout: Option<f64>,
    pub window: usize,
    pub seed: u64,
}

impl TokenClassifier {
    pub fn start(start: &ClassifierStart, labels: Vec<String>) -> Result<Self> {
        let mut config = Config::read(start.encoder)?;
        config.set_labels(&labels);
        start.dropout.inspect(|rate| config.set_dropout(*rate));
        let classifier = TokenClassifier::declare(start.encoder, config, labels, start.window)?;
        if start.random_weights {
            classifier.params.initialize(start.seed);
        } else {
            classifier.params.load_pretrained(start.encoder, classifier.encoder.config.family, start.seed)?;
        }
        Ok(classifier)
    }

    pub(super) fn load(folder: &Path, labels: Vec<String>, window: usize) -> Result<Self> {
        let classifier = TokenClassifier::declare(folder, Config::read(folder)?, labels, window)?;
        classifier.params.load(folder, classifier.encoder.config.family)?;
        Ok(classifier)
    }

    fn declare(folder: &Path, config: Config, labels: Vec<String>, window: usize) -> Result<Self> {
        let subwords = Subwords::load(folder)?;
        let fits = config.check_tokenizer(subwords.len()).and(config.check_length("window", window));
        fits.with_context(|| folder.display().to_string())?;
        let mut params = Params::default();
        let encoder = Encoder::declare(config, &mut params);
        let head = Head::token_classes(&encoder, &mut params, labels.len());
        Ok(TokenClassifier { params, encoder, head, subwords, labels, window })
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        self.params.save(folder)?;
        self.encoder.config.save(folder, "ForTokenClassification")?;
        self.subwords.save(folder)?;
        Description::new(Kind::TokenClassifier, self.window).save(folder, &self.labels)
    }

    pub fn params(&self) -> &Params {
        &self.params
    }

    pub fn scale_head_rate(&mut self, factor: f32) {
        self.params.scale_rate(Head::CLASSIFIER, factor);
    }

    pub fn freeze_word_embeddings(&self) {
        self.encoder.word_embeddings.freeze();
    }

    pub(super) fn windows(&self, posts: &[Post]) -> Result<Vec<Window>> {
        let by_post: Result<Vec<_>> = posts.par_iter().map(|post| windows(post, &self.subwords, self.window)).collect();
        Ok(by_post?.into_iter().flatten().collect())
    }

    /// `windows` come with their dropout seeds, and `targets` has a label for each of their words.
    pub(super) fn loss<'w>(&self, windows: impl Iterator<Item = (&'w Window, u64)>, targets: Vec<u32>) -> Result<Loss> {
        let (batch, words) = fill(Batch::for_training(), windows);
        Ok(Loss { count: targets.len(), sum: self.head.loss(&self.encoder.forward(&batch)?, &batch, words, targets)? })
    }

    /// A row for each word of `windows`.
    fn probabilities(&self, windows: &[Window]) -> Result<Vec<f32>> {
        let (batch, words) = fill(Batch::for_inference(), windows.iter().map(|window| (window, 0)));
        let mut rows = self.head.logits(&self.encoder.forward(&batch)?, &batch, words)?.flatten_all()?.to_vec1()?;
        for row in rows.chunks_exact_mut(self.labels.len()) {
            ensure!(
                softmax(row, 1.0).is_finite(),
                "the model's scores are not finite; train it with a lower learning_rate"
            );
        }
        Ok(rows)
    }
}

/// Gives the batch, and the piece at which each word starts.
fn fill<'w>(mut batch: Batch, windows: impl Iterator<Item = (&'w Window, u64)>) -> (Arc<Batch>, Vec<usize>) {
    let mut words = Vec::new();
    for (window, dropout_seed) in windows {
        let start = batch.push(&window.ids, window.ids.len(), dropout_seed);
        words.extend(window.word_starts.iter().map(|at| start + at));
    }
    (Arc::new(batch), words)
}

impl Tagger for TokenClassifier {
    fn labels(&self) -> &[String] {
        &self.labels
    }

    fn tag(&self, posts: &[Post]) -> Result<Vec<Vec<Prediction>>> {
        let windows = self.windows(posts)?;
        let batches = runs_within(&windows, INFERENCE_PIECES, |window| window.ids.len());
        let rows = batches.into_par_iter().map(|batch| self.probabilities(batch)).collect::<Result<Vec<_>>>()?.concat();
        let (decoder, mut rest) = (Decoder::new(&self.labels), &rows[..]);
        let mut decode = |words: usize| {
            decoder.decode(rest.split_off(..words * self.labels.len()).expect("each word lies in one window"))
        };
        Ok(posts.iter().map(|post| post.iter().flat_map(|sentence| decode(sentence.len())).collect()).collect())
    }
}
