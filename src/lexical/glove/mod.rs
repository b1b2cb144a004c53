//! GloVe (Pennington et al., 2014) fits word vectors whose products match the logs of co-occurrence counts.

mod model;
mod pairs;
mod settings;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use indicatif::HumanCount;
use rayon::prelude::*;

use self::model::Model;
use self::pairs::{Pair, PairCounter};
pub use self::settings::GloveSettings;
use super::WordCorpus;
use super::checkpoint::Checkpoint;
use super::checksummed::ChecksummedFiles;
use crate::job::{Progress, files, seed};
use crate::sources::vectors;

const PAIRS_FILE: &str = "pairs.bin";
const PAIRS: ChecksummedFiles<1> = ChecksummedFiles { index: "pairs.json", format_version: 1, names: [PAIRS_FILE] };
/// A stored pair has two ids and a count, each in four little-endian bytes.
const PAIR_BYTES: usize = 12;
const PAIRS_PER_READ: usize = 1 << 18;
/// This covers a word's text, its count and its entry in the table of ids.
const BYTES_PER_WORD: u64 = 96;

pub struct GloveTrainer<'a> {
    pub settings: &'a GloveSettings,
    /// The corpus, which must be opened with the settings' limits on words.
    pub corpus: &'a WordCorpus,
    pub folder: &'a Path,
    pub seed: u64,
    /// The memory budget in bytes.
    pub memory: u64,
}

pub struct TrainedGlove {
    pub words: u64,
    /// The number of occurrences of those words.
    pub tokens: u64,
    pub pairs: u64,
    /// How often the counts went to disk in this run.
    pub spills: u64,
    /// The mean loss of the last epoch.
    pub loss: f64,
}

impl GloveTrainer<'_> {
    /// Trains and writes the vectors. It resumes from the folder's counts and checkpoint if it has them.
    pub fn train(&self) -> Result<TrainedGlove> {
        let &GloveSettings { dimension, epochs, min_count, .. } = self.settings;
        let (words, interim) = (self.corpus.commonest(), files::interim_folder(self.folder));
        ensure!(!words.is_empty(), "no word of the corpus occurs {min_count} times; lower glove.min_count");
        let for_words = words.len() as u64 * BYTES_PER_WORD;
        let needed = for_words + Model::bytes(words.len(), dimension);
        ensure!(
            needed <= self.memory,
            "{} words of dimension {dimension} need --memory {}M or more; give that, or lower glove.max_words or dimension",
            HumanCount(words.len() as u64),
            needed.div_ceil(1 << 20)
        );
        fs_err::create_dir_all(&interim)?;
        let is_counted = interim.join(PAIRS.index).exists();
        let spills = if is_counted { 0 } else { self.count_pairs(words, self.memory - for_words)? };
        let pairs = (PAIRS.map(&interim)?[0].len() / PAIR_BYTES) as u64;
        ensure!(pairs > 0, "no sentence has two words that occur {min_count} times; lower glove.min_count");

        let checkpoint = Checkpoint::of(self.folder);
        let mut model = Model::new(words.len(), dimension, self.seed);
        let resumed = checkpoint.restore(&mut [&mut model.values])?;
        let progress = Progress::new("glove", "pairs", Some(pairs * epochs));
        if resumed > 0 {
            progress.resume_at(pairs * resumed);
            progress.note(&format!("going on after epoch {resumed}"));
        }
        let (mut loss, mut last_saved) = (0.0, Instant::now());
        for epoch in resumed + 1..=epochs {
            loss = self.train_epoch(&mut model, words.len(), &progress)? / pairs as f64;
            ensure!(loss.is_finite(), "training diverged in epoch {epoch}; lower glove.learning_rate");
            progress.set_message(format!("loss {loss:.4}"));
            if epoch < epochs && last_saved.elapsed().as_secs() >= self.settings.checkpoint_seconds {
                checkpoint.save(epoch, &[&model.values])?;
                last_saved = Instant::now();
            }
        }
        vectors::write(&self.folder.join(vectors::FILE), words.len(), |id| (&words[id].0, model.vector(id)))?;
        let tokens = words.iter().map(|(_, count)| count).sum();
        Ok(TrainedGlove { words: words.len() as u64, tokens, pairs, spills, loss })
    }

    fn pairs_path(&self) -> PathBuf {
        files::interim_folder(self.folder).join(PAIRS_FILE)
    }

    /// Writes the co-occurrence counts, and returns the number of spills. As in the original GloVe, rare words are
    /// removed before distances are measured.
    fn count_pairs(&self, words: &[(Box<str>, u64)], memory: u64) -> Result<u64> {
        let ids: HashMap<&[u8], u32> = words.iter().map(|(word, _)| word.as_bytes()).zip(0..).collect();
        let (order, spill_path) = (seed::derive(self.seed, "pairs", 0), self.pairs_path().with_file_name("spill"));
        let mut counter = PairCounter::new(self.settings.window, order, memory, spill_path);
        let progress = Progress::new("glove", "sentences counted", Some(self.corpus.sentences()));
        self.corpus.for_each_batch(|lines| {
            let known =
                |line: &Vec<u8>| line.split(|byte| *byte == b' ').filter_map(|word| ids.get(word).copied()).collect();
            lines.par_iter().map(known).collect::<Vec<Vec<u32>>>().iter().try_for_each(|own| counter.add(own))?;
            progress.advance(lines.len() as u64);
            Ok(())
        })?;
        let spills = files::write_with(&self.pairs_path(), |file| {
            counter.finish(|Pair { words: [first, second], count }| {
                Ok(file.write_all([first, second, count.to_bits()].map(u32::to_le_bytes).as_flattened())?)
            })
        })?;
        PAIRS.write_index(&files::interim_folder(self.folder))?;
        Ok(spills)
    }

    /// Trains one epoch, and returns its summed loss.
    fn train_epoch(&self, model: &mut Model, words: usize, progress: &Progress) -> Result<f64> {
        let (learner, mut file) = (model.learner(self.settings), fs_err::File::open(self.pairs_path())?);
        let (mut bytes, mut loss) = (Vec::new(), 0.0);
        while (&mut file).take((PAIRS_PER_READ * PAIR_BYTES) as u64).read_to_end(&mut bytes)? > 0 {
            let pair = |[first, second, count]: &[[u8; 4]; 3]| Pair {
                words: [*first, *second].map(u32::from_le_bytes),
                count: f32::from_le_bytes(*count),
            };
            let pairs: Vec<Pair> = bytes.as_chunks().0.as_chunks().0.par_iter().map(pair).collect();
            let is_valid =
                pairs.iter().all(|pair| (pair.words[0].max(pair.words[1]) as usize) < words && pair.count > 0.0);
            ensure!(is_valid, "{} is damaged; remove its folder to count again", self.pairs_path().display());
            loss += learner.learn(&pairs);
            progress.advance(pairs.len() as u64);
            bytes.clear();
        }
        Ok(loss)
    }
}
