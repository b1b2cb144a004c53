//! `finetune`, `partner` and the two BiLSTM-CRFs: a token classifier on any encoder, and its scores.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::tuning::{Lesson, ModelTable, Tuning};
use super::{Input, Run, Shared, Stage};
use crate::job::Outcome;
use crate::nn::Fusion;
use crate::taggers::LabelledPost;

const METHOD: &str = "It labels each word, and reads inline code in backticks.";

pub type Finetune = Tuning<Model>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    crf: bool,
}

impl ModelTable for Model {}

impl Stage for Finetune {
    fn check(&self) -> Result<()> {
        self.check_shared()
    }

    fn inputs(&self, shared: &Shared) -> Vec<Input> {
        self.shared_inputs(shared)
    }

    fn is_seeded(&self) -> bool {
        true
    }

    fn run(&self, run: &Run) -> Result<Outcome> {
        let corpora = self.read(run)?;
        let lesson = Lesson {
            name: run.stage,
            folder: run.folder(),
            design: self.design(true, self.model.crf),
            fusion: Fusion::default(),
            train: &LabelledPost::all(&corpora.train),
            dev: &corpora.dev_posts(),
        };
        self.train(run, lesson)?.save(run.folder())?;
        let scores = corpora.score_saved(run.folder())?;
        self.write_card(run, "Token classifier", METHOD, &corpora, &scores)?;
        Ok(self.outcome(&corpora, "", &scores))
    }
}
