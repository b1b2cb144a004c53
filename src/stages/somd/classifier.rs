//! `somd_classifier`: the classifier of a mention's type.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Split;
use crate::job::Outcome;
use crate::nn::Fusion;
use crate::stages::tuning::{ModelTable, Tuning};
use crate::stages::{Input, Run, Shared, Stage};
use crate::taggers::somd::{Mention, Ranking, TypeClassifier, Variety};
use crate::taggers::{Design, LabelledPost, SequenceClassifier, TokenClassifier};

pub type Classifier = Tuning<Model>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    halves: bool,
    read_at_mention: bool,
    variety: Variety,
}

impl ModelTable for Model {
    const IS_SCORED: bool = false;
}

impl Stage for Classifier {
    fn check(&self) -> Result<()> {
        TypeClassifier::check_window(self.design(false, false).window)?;
        self.model.variety.check()?;
        self.check_shared()
    }

    fn inputs(&self, _: &Shared) -> Vec<Input> {
        vec![Split::input(), self.encoder_input()]
    }

    fn is_seeded(&self) -> bool {
        true
    }

    fn run(&self, run: &Run) -> Result<Outcome> {
        let (train, Model { halves, read_at_mention, variety }) = (Split::train(run)?, &self.model);
        let articles = LabelledPost::all(&train);
        let types = BTreeSet::from_iter(Mention::all_in(&articles).1).into_iter().map(String::from).collect();
        let design = Design { halves: *halves, read_at_words: *read_at_mention, ..self.design(false, false) };
        let network = TokenClassifier::start(&self.start(run), types, design, &Fusion::default())?;
        let classifier = TypeClassifier(SequenceClassifier(network));
        let curriculum = self.curriculum(run);
        let chosen = vec![Ranking::unmined(train.tags()).positives; curriculum.epochs as usize];
        let epochs = variety.epochs(&articles, &chosen, false, run.seed);
        self.fit(&classifier.task(&epochs, curriculum)?, "somd_classifier", run.folder())?;
        classifier.0.save(run.folder())?;
        Ok(self.unscored_outcome(&train))
    }
}
