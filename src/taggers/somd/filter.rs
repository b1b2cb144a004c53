//! The first stage estimates how likely a sentence is to mention software.

use anyhow::Result;
use rayon::prelude::*;

use crate::taggers::fine_tuning::Example;
use crate::taggers::sequence::read_at;
use crate::taggers::windows::Window;
use crate::taggers::{FineTuning, LabelledPost, SamplerConfig, SequenceClassifier};
use crate::text::Word;

pub struct SentenceFilter(pub SequenceClassifier);

impl SentenceFilter {
    pub const CLASSES: [&str; 2] = ["without_mention", "with_mention"];

    /// Returns each sentence's probability of having a mention. A sentence that is classified in several windows, or at
    /// each word, gets the highest of those probabilities.
    pub fn probabilities(&self, sentences: &[&[Word]]) -> Result<Vec<f32>> {
        let read = |words: &&[Word]| Ok(self.windows(words)?.into_iter().map(|window| self.as_read(window)).collect());
        let windows = sentences.par_iter().map(read).collect::<Result<Vec<Vec<_>>>>()?;
        let counts: Vec<usize> =
            windows.iter().map(|own| own.iter().map(|window| window.word_starts.len()).sum()).collect();
        let sequences: Vec<_> = windows.into_iter().flatten().collect();
        let mut classes = self.0.probabilities(&sequences)?.into_iter();
        Ok(counts
            .into_iter()
            .map(|count| classes.by_ref().take(count).map(|both| both[1]).fold(0.0, f32::max))
            .collect())
    }

    /// Plans the training. Each of `sentences` is a post of one sentence, and `epochs` lists those of each epoch.
    pub fn task(
        &self,
        sentences: &[LabelledPost],
        epochs: &[Vec<usize>],
        sampler: SamplerConfig,
    ) -> Result<FineTuning<'_>> {
        let examples = |sentence: &LabelledPost| {
            let mut flags = sentence.entity_flags().into_iter();
            let example = |window: Window| {
                let mut targets: Vec<u32> = flags.by_ref().take(window.word_starts.len()).map(u32::from).collect();
                if !self.0.0.config.read_at_words {
                    targets = vec![targets.contains(&1).into()];
                }
                Example { window: self.as_read(window), targets, soft_labels: Vec::new() }
            };
            Ok(self.windows(&sentence.sentences[0])?.into_iter().map(example).collect())
        };
        let examples = sentences.par_iter().map(examples).collect::<Result<_>>()?;
        Ok(FineTuning::of_examples(&self.0.0, examples, epochs, sampler))
    }

    fn as_read(&self, window: Window) -> Window {
        if self.0.0.config.read_at_words { window } else { read_at(window.ids, 0) }
    }

    fn windows(&self, words: &[Word]) -> Result<Vec<Window>> {
        self.0.0.windows(&vec![words.to_vec()], &[])
    }
}
