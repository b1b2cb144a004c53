//! The token classifier's training task.

use anyhow::Result;
use rand::seq::SliceRandom;

use super::labelled::{label_indices, predict};
use super::windows::Window;
use super::{Tagger, TokenClassifier};
use crate::job::seed;
use crate::nn::runs_within;
use crate::score::{Rule, score};
use crate::sources::labelled::LabelledCorpus;
use crate::train::{Figures, Loss, Task};

pub struct FineTuning<'a> {
    classifier: &'a TokenClassifier,
    dev: Option<&'a LabelledCorpus>,
    /// Each window, with the labels of its words.
    examples: Vec<(Window, Vec<u32>)>,
    steps: Vec<Vec<Sample>>,
    epochs: u64,
}

#[derive(Clone, Copy)]
pub struct Sample {
    example: usize,
    pieces: usize,
    dropout_seed: u64,
}

impl<'a> FineTuning<'a> {
    pub fn new(
        classifier: &'a TokenClassifier,
        train: &LabelledCorpus,
        dev: Option<&'a LabelledCorpus>,
        epochs: u64,
        batch_pieces: usize,
        seed: u64,
    ) -> Result<Self> {
        let mut labels = train.tags().iter().flat_map(|tags| label_indices(tags, classifier.labels()));
        let with_labels = |window: Window| {
            let targets = labels.by_ref().take(window.word_starts.len()).collect();
            (window, targets)
        };
        let examples: Vec<_> = classifier.windows(&train.posts())?.into_iter().map(with_labels).collect();
        let mut steps = Vec::new();
        for epoch in 0..epochs {
            let sample = |(example, (window, _)): (usize, &(Window, _))| {
                let dropout_seed = seed::derive(seed, "dropout", epoch * examples.len() as u64 + example as u64);
                Sample { example, pieces: window.ids.len(), dropout_seed }
            };
            let mut samples: Vec<Sample> = examples.iter().enumerate().map(sample).collect();
            samples.shuffle(&mut seed::generator(seed, "order", epoch));
            steps.extend(runs_within(&samples, batch_pieces, Self::pieces).into_iter().map(<[_]>::to_vec));
        }
        Ok(FineTuning { classifier, dev, examples, steps, epochs })
    }

    pub fn steps(&self) -> u64 {
        self.steps.len() as u64
    }
}

impl Task for FineTuning<'_> {
    type Sample = Sample;

    fn samples(&self, done: u64) -> Vec<Sample> {
        self.steps[done as usize].clone()
    }

    fn pieces(sample: &Sample) -> usize {
        sample.pieces
    }

    fn loss(&self, samples: &[Sample]) -> Result<Loss> {
        let windows = samples.iter().map(|sample| (&self.examples[sample.example].0, sample.dropout_seed));
        self.classifier
            .loss(windows, samples.iter().flat_map(|sample| &self.examples[sample.example].1).copied().collect())
    }

    fn evaluation_steps(&self) -> u64 {
        self.steps().div_ceil(self.epochs)
    }

    fn evaluate(&self) -> Result<Figures> {
        let Some(dev) = self.dev else { return Ok(Vec::new()) };
        Ok(vec![("dev_f1", score(dev.tags(), &predict(self.classifier, dev)?, Rule::Conlleval)?.micro.f1)])
    }
}
