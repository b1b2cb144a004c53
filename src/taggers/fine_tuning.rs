//! The task that trains a token classifier plans its batches, and computes their loss.

use anyhow::Result;
use rand::Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::classifier::TrainingExample;
use super::labelled::label_indices;
use super::soft_labels::{self, SoftLabel};
use super::windows::Window;
use super::{LabelledPost, Tagger, TokenClassifier, without_markup};
use crate::job::seed;
use crate::nn::runs_within;
use crate::score::{Rule, score};
use crate::train::{Loss, Metrics, Task};

/// The settings that decide which examples each training step gets.
#[derive(Clone, Copy)]
pub struct SamplerConfig {
    pub epochs: u64,
    pub batch_pieces: usize,
    /// The share of the posts that an epoch shows as plain text.
    pub markup_dropout: f64,
    /// The share of the pieces that an epoch replaces with the mask piece.
    pub piece_dropout: f64,
    pub seed: u64,
}

pub struct FineTuning<'a> {
    pub classifier: &'a TokenClassifier,
    dev: &'a [LabelledPost<'a>],
    /// Each post's windows with markup and without. The second list is empty if it is never used or equals the first.
    examples: Vec<[Vec<Example>; 2]>,
    steps: Vec<Vec<Sample>>,
    sampler: SamplerConfig,
}

/// A window with its targets, before any pieces are masked.
pub(super) struct Example {
    pub window: Window,
    pub targets: Vec<u32>,
    pub soft_labels: Vec<SoftLabel>,
}

/// A reference to one example, with the seed of its masking and dropout.
#[derive(Clone, Copy)]
pub struct Sample {
    post: usize,
    is_plain: bool,
    window: usize,
    pieces: usize,
    seed: u64,
}

impl<'a> FineTuning<'a> {
    /// Plans the training on `train`. `dev` may be empty.
    pub fn new(
        classifier: &'a TokenClassifier,
        train: &[LabelledPost],
        dev: &'a [LabelledPost<'a>],
        sampler: SamplerConfig,
    ) -> Result<Self> {
        let both_ways = |post: &LabelledPost| {
            let marked = classifier.windows(&post.sentences, &post.features)?;
            let differs = post.words().any(|word| word.in_code) || post.features != post.plain_features;
            let plain = differs.then(|| classifier.windows(&without_markup(&post.sentences), &post.plain_features));
            let plain = plain.transpose()?.unwrap_or_default();
            Ok([marked, plain].map(|windows| with_targets(windows, post, classifier.labels())))
        };
        let examples = train.par_iter().map(both_ways).collect::<Result<Vec<_>>>()?;
        let epochs = Vec::from_iter((0..sampler.epochs).map(|epoch| epoch_posts(train, sampler.seed, epoch)));
        Ok(FineTuning { dev, ..FineTuning::plan(classifier, examples, &epochs, sampler) })
    }

    /// Plans a training in which each epoch has its own posts, without markup or features.
    pub fn of_epochs<'w>(
        classifier: &'a TokenClassifier,
        epochs: impl Iterator<Item = Vec<LabelledPost<'w>>>,
        sampler: SamplerConfig,
    ) -> Result<Self> {
        let (mut examples, mut indices) = (Vec::new(), Vec::new());
        for posts in epochs {
            indices.push((examples.len()..examples.len() + posts.len()).collect());
            let own = posts
                .par_iter()
                .map(|post| Ok(with_targets(classifier.windows(&post.sentences, &[])?, post, classifier.labels())));
            examples.extend(own.collect::<Result<Vec<_>>>()?);
        }
        Ok(FineTuning::of_examples(classifier, examples, &indices, sampler))
    }

    /// Plans a training on groups of `examples`. `epochs` lists the groups that each epoch uses.
    pub(super) fn of_examples(
        classifier: &'a TokenClassifier,
        examples: Vec<Vec<Example>>,
        epochs: &[Vec<usize>],
        sampler: SamplerConfig,
    ) -> Self {
        let examples = examples.into_iter().map(|group| [group, Vec::new()]).collect();
        FineTuning::plan(classifier, examples, epochs, SamplerConfig { markup_dropout: 0.0, ..sampler })
    }

    fn plan(
        classifier: &'a TokenClassifier,
        examples: Vec<[Vec<Example>; 2]>,
        epochs: &[Vec<usize>],
        sampler: SamplerConfig,
    ) -> Self {
        let mut steps = Vec::new();
        for (epoch, posts) in (0..).zip(epochs) {
            let (generator, mut samples) = (&mut seed::generator(sampler.seed, "epoch", epoch), Vec::new());
            for &post in posts {
                let is_plain = generator.random::<f64>() < sampler.markup_dropout && !examples[post][1].is_empty();
                for (window, example) in examples[post][usize::from(is_plain)].iter().enumerate() {
                    samples.push(Sample {
                        post,
                        is_plain,
                        window,
                        pieces: example.window.ids.len(),
                        seed: generator.random(),
                    });
                }
            }
            samples.shuffle(generator);
            steps.extend(runs_within(&samples, sampler.batch_pieces, Self::pieces).into_iter().map(<[_]>::to_vec));
        }
        FineTuning { classifier, dev: &[], examples, steps, sampler }
    }

    pub fn steps(&self) -> u64 {
        self.steps.len() as u64
    }

    fn training_example(&self, sample: &Sample) -> TrainingExample<'_> {
        let Example { window, targets, soft_labels } =
            &self.examples[sample.post][usize::from(sample.is_plain)][sample.window];
        let (mut window, mut generator) = (window.clone(), seed::generator(sample.seed, "hidden pieces", 0));
        for id in &mut window.ids[1..sample.pieces - 1] {
            if generator.random::<f64>() < self.sampler.piece_dropout {
                *id = self.classifier.backbone.mask();
            }
        }
        TrainingExample { window, targets, soft_labels, dropout_seed: sample.seed }
    }
}

/// Returns the index of each post, repeated as often as its weight says.
fn epoch_posts(posts: &[LabelledPost], seed: u64, epoch: u64) -> Vec<usize> {
    let mut generator = seed::generator(seed, "weights", epoch);
    let mut repeats = |weight: f64| weight as usize + usize::from(generator.random::<f64>() < weight.fract());
    posts.iter().enumerate().flat_map(|(at, post)| std::iter::repeat_n(at, repeats(post.weight))).collect()
}

pub(super) fn with_targets(windows: Vec<Window>, post: &LabelledPost, labels: &[String]) -> Vec<Example> {
    let (mut targets, mut end) = (post.tags.iter().flat_map(|tags| label_indices(tags, labels)), 0);
    let example = |window: Window| {
        let words = end..end + window.word_starts.len();
        end = words.end;
        let soft_labels = soft_labels::renumbered(&post.soft_labels, words.clone(), 0).collect();
        Example { targets: targets.by_ref().take(words.len()).collect(), soft_labels, window }
    };
    windows.into_iter().map(example).collect()
}

impl Task for FineTuning<'_> {
    type Sample = Sample;

    fn samples(&self, done: u64) -> Vec<Sample> {
        self.steps[done as usize].clone()
    }

    fn pieces(sample: &Sample) -> usize {
        sample.pieces
    }

    fn loss(&self, samples: &[Sample]) -> Loss {
        self.classifier.loss(&samples.iter().map(|sample| self.training_example(sample)).collect::<Vec<_>>())
    }

    fn evaluation_steps(&self) -> u64 {
        self.steps().div_ceil(self.sampler.epochs)
    }

    fn evaluate(&self) -> Result<Metrics> {
        if self.dev.is_empty() {
            return Ok(Vec::new());
        }
        let predicted = super::predict_with_features(self.classifier, self.dev)?;
        Ok(vec![("dev_f1", score(&super::gold_tags(self.dev), &predicted, Rule::Conlleval)?.micro.f1)])
    }
}
