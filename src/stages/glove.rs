//! `glove` trains GloVe vectors on the corpus's words.

use anyhow::Result;
use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use super::{GlobalSettings, Input, Run, Stage};
use crate::job::Outcome;
use crate::lexical::{GloveSettings, GloveTrainer, TrainedGlove, WordCorpus};

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Glove(GloveSettings);

impl Stage for Glove {
    fn check(&self) -> Result<()> {
        self.0.check()
    }

    fn inputs(&self, _: &GlobalSettings) -> Vec<Input> {
        vec![Input::new("words", "@words")]
    }

    fn is_seeded(&self) -> bool {
        true
    }

    fn run(&self, run: &Run) -> Result<Outcome> {
        let corpus = &WordCorpus::open(run.input("words"), self.0.min_count, self.0.max_words)?;
        let trainer =
            GloveTrainer { settings: &self.0, corpus, folder: run.folder(), seed: run.seed, memory: run.memory };
        let TrainedGlove { words, tokens, pairs, spills, loss } = trainer.train()?;
        let counts = [
            ("tokens", corpus.tokens()),
            ("known_words", words),
            ("pairs", pairs),
            ("spills", spills),
            ("dropped_rare_words", corpus.tokens().saturating_sub(tokens)),
        ];
        let ([words, tokens], dimension) = ([words, corpus.tokens()].map(HumanCount), self.0.dimension);
        let summary =
            format!("vectors of dimension {dimension} for {words} words, from {tokens} tokens; loss {loss:.4}");
        Ok(Outcome::new(summary, counts, [("loss", loss)]))
    }
}
