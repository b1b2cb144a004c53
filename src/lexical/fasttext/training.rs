//! In each epoch, texts stream from one reader to all threads. Checkpoints are saved between epochs.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Result, ensure};
use indicatif::HumanCount;
use rayon::prelude::*;

use super::format::{Model, Weights};
use super::skipgram::{self, Dictionary, Loss, Skipgram};
use super::subwords::SubwordRows;
use super::{FILES, MODEL_FILE, VectorSettings};
use crate::job::{Progress, seed};
use crate::lexical::checkpoint::Checkpoint;
use crate::lexical::shared_rows::{BYTES_PER_LOCK, uniform};
use crate::lexical::{CountedWords, WordCounter};
use crate::text::{Analyzer, Markup};

const BYTES_PER_TASK: usize = 1 << 14;
/// The queue holds enough tasks to last while the reader decodes its next batch.
const QUEUED_TASKS: usize = 256;
/// This covers a word's text, its entries in the dictionary, and the rows of its n-grams.
const BYTES_PER_WORD: u64 = 384;

/// A function that passes all texts to its argument in batches, in the same order on each call.
type Texts<'a> = &'a (dyn Fn(&mut dyn FnMut(&[&str]) -> Result<()>) -> Result<()> + Sync);

pub struct VectorTrainer<'a> {
    pub settings: &'a VectorSettings,
    pub texts: Texts<'a>,
    pub folder: &'a Path,
    pub seed: u64,
    /// The memory budget in bytes.
    pub memory: u64,
}

pub struct TrainedVectors {
    /// The word counts. Their `commonest` are the words that have vectors of their own.
    pub counted: CountedWords,
    /// The mean loss of the last epoch.
    pub loss: f64,
}

/// The state that the threads share through all epochs.
struct TrainingState<'a> {
    dictionary: Dictionary<'a>,
    /// The number of occurrences of the dictionary's words in all epochs. `done` counts those trained on so far.
    total: u64,
    done: AtomicU64,
    progress: Progress,
}

impl VectorTrainer<'_> {
    /// Writes what [`super::SubwordVectors::load`] reads. It resumes from the folder's checkpoint if there is one.
    pub fn train(&self) -> Result<TrainedVectors> {
        let &VectorSettings { epochs, buckets, min_ngram, max_ngram, subsampling, .. } = self.settings;
        self.check_memory(0)?;
        let counted = self.count_words()?;
        let (words, tokens) = (&counted.commonest[..], counted.words);
        self.check_memory(words.len() as u64)?;
        let subwords = SubwordRows { words: words.len() as u32, buckets, min_ngram, max_ngram };
        let (checkpoint, mut weights) = (Checkpoint::of(self.folder), self.initial_weights(subwords));
        let resumed = u32::try_from(checkpoint.restore(&mut [&mut weights.input, &mut weights.output])?)?;

        let per_epoch: u64 = words.iter().map(|(_, count)| count).sum();
        let (total, done) = (per_epoch * u64::from(epochs), per_epoch * u64::from(resumed));
        let progress = Progress::new("fasttext", "words", Some(total));
        if resumed > 0 {
            progress.resume_at(done);
            progress.note(&format!("going on after epoch {resumed}"));
        }
        let dictionary = Dictionary::new(words, tokens, subwords, subsampling)?;
        let state = TrainingState { dictionary, total, done: done.into(), progress };
        let (mut loss, mut last_saved) = (0.0, Instant::now());
        for epoch in resumed + 1..=epochs {
            loss = self.train_epoch(epoch, &state, &mut weights)?;
            state.progress.set_message(format!("loss {loss:.3}"));
            let is_finite = weights.input.par_iter().chain(&weights.output).all(|value| value.is_finite());
            ensure!(is_finite, "training diverged in epoch {epoch}; lower fasttext.learning_rate");
            if epoch == epochs {
                Model { settings: self.settings, words, tokens, weights: &weights }
                    .write(&self.folder.join(MODEL_FILE))?;
            } else if last_saved.elapsed().as_secs() >= self.settings.checkpoint_seconds {
                checkpoint.save(epoch.into(), &[&weights.input, &weights.output])?;
                last_saved = Instant::now();
            }
        }
        FILES.write_index(self.folder)?;
        drop(state);
        Ok(TrainedVectors { counted, loss })
    }

    fn check_memory(&self, words: u64) -> Result<()> {
        let VectorSettings { dimension, buckets, .. } = *self.settings;
        let row = u64::from(dimension) * size_of::<f32>() as u64 + BYTES_PER_LOCK;
        let needed = (u64::from(buckets) + 2 * words) * row + words * BYTES_PER_WORD;
        let of_words = if words > 0 { format!(" and {} words", HumanCount(words)) } else { String::new() };
        ensure!(
            needed <= self.memory,
            "{} buckets{of_words} of dimension {dimension} need --memory {}M or more; \
             give that, or lower fasttext.buckets, max_words or dimension",
            HumanCount(buckets.into()),
            needed.div_ceil(1 << 20)
        );
        Ok(())
    }

    fn count_words(&self) -> Result<CountedWords> {
        let progress = Progress::new("fasttext", "snippets counted", None);
        let mut counter = WordCounter::new(self.memory / 2, self.folder);
        (self.texts)(&mut |texts| counter.add_texts(texts).map(|()| progress.advance(texts.len() as u64)))?;
        let mut counted = counter.finish(self.settings.max_words as usize)?;
        ensure!(counted.words > 0, "the snippets have no words; give a dump with code blocks");
        let least = self.settings.min_count;
        counted.commonest.retain(|(_, count)| *count >= least.into());
        ensure!(
            !counted.commonest.is_empty(),
            "no word of the snippets occurs {least} times; lower fasttext.min_count"
        );
        Ok(counted)
    }

    fn initial_weights(&self, subwords: SubwordRows) -> Weights {
        let dimension = self.settings.dimension as usize;
        let input = uniform(subwords.len() * dimension, dimension as f32, self.seed, "fasttext weights");
        Weights { input, output: vec![0.0; subwords.words as usize * dimension] }
    }

    /// Trains one epoch, and returns its mean loss.
    fn train_epoch(&self, epoch: u32, state: &TrainingState, weights: &mut Weights) -> Result<f64> {
        let model = Skipgram::new(self.settings, &state.dictionary, weights);
        let epoch_seed = seed::derive(self.seed, "fasttext epoch", epoch.into());
        let train_task = |analyzer: &mut Analyzer, (index, texts): (usize, Vec<String>)| {
            let mut random = seed::generator(epoch_seed, "task", index as u64);
            let (mut loss, mut words) = (Loss::default(), 0);
            for text in texts {
                let analysis = analyzer.analyze(&text, Markup::None);
                let known = analysis.tokens.iter().filter_map(|token| state.dictionary.id(analysis.token_text(token)));
                let mut ids: Vec<u32> = known.collect();
                words += ids.len() as u64;
                let share_done = state.done.fetch_add(ids.len() as u64, Relaxed) as f64 / state.total as f64;
                state.dictionary.subsample(&mut ids, &mut random);
                let rate = self.settings.learning_rate * (1.0 - share_done);
                loss = loss + skipgram::train(&model, &ids, rate as f32, &mut random);
            }
            state.progress.advance(words);
            loss
        };
        let (sender, tasks) = mpsc::sync_channel(QUEUED_TASKS);
        std::thread::scope(|scope| {
            let reader = scope.spawn(|| self.send_tasks(sender));
            let losses = tasks.into_iter().enumerate().par_bridge().map_init(Analyzer::default, train_task);
            let loss = losses.reduce(Loss::default, std::ops::Add::add);
            reader.join().expect("the reader does not panic")?;
            Ok(loss.sum / loss.pairs.max(1) as f64)
        })
    }

    /// Groups the texts into tasks. Those do not depend on where batches end, and so not on how the corpus was sharded.
    fn send_tasks(&self, sender: mpsc::SyncSender<Vec<String>>) -> Result<()> {
        let (mut task, mut bytes) = (Vec::new(), 0);
        (self.texts)(&mut |texts| {
            for text in texts {
                task.push((*text).to_owned());
                bytes += text.len() + size_of::<String>();
                if bytes >= BYTES_PER_TASK {
                    sender.send(std::mem::take(&mut task))?;
                    bytes = 0;
                }
            }
            Ok(())
        })?;
        Ok(sender.send(task)?)
    }
}
