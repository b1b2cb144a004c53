//! `somd_tagger` and `somd_extractor`: token classifiers on sampled sentences, with the types and without.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Split;
use crate::job::Outcome;
use crate::nn::Fusion;
use crate::stages::stage::{Input, Run, Shared, Stage};
use crate::stages::tuning::{ModelTable, Tuning};
use crate::taggers::somd::{Negatives, Ranking, Somd, regroup};
use crate::taggers::{self, Design, FineTuning, LabelledPost, TokenClassifier};

pub type Extractor = Tuning<Model>;

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct TypedExtractor(Extractor);

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    negatives: Negatives,
    context: bool,
    crf: bool,
    halves: bool,
}

impl ModelTable for Model {
    const IS_SCORED: bool = false;
}

impl Stage for Extractor {
    fn check(&self) -> Result<()> {
        self.model.negatives.check()?;
        self.check_shared()
    }

    fn inputs(&self, _: &Shared) -> Vec<Input> {
        let ranking = (self.model.negatives.hard > 0.0).then(|| Input::new("ranking", "@somd_filter"));
        [Split::input(), self.encoder_input()].into_iter().chain(ranking).collect()
    }

    fn is_seeded(&self) -> bool {
        true
    }

    fn run(&self, run: &Run) -> Result<Outcome> {
        self.learn(run, "somd_extractor", false)
    }
}

impl Stage for TypedExtractor {
    fn check(&self) -> Result<()> {
        self.0.check()
    }

    fn inputs(&self, shared: &Shared) -> Vec<Input> {
        self.0.inputs(shared)
    }

    fn is_seeded(&self) -> bool {
        true
    }

    fn run(&self, run: &Run) -> Result<Outcome> {
        self.0.learn(run, "somd_tagger", true)
    }
}

impl Extractor {
    fn learn(&self, run: &Run, name: &str, keeps_types: bool) -> Result<Outcome> {
        let (train, model, curriculum) = (Split::train(run)?, &self.model, self.curriculum(run));
        let mut articles = LabelledPost::all(&train);
        if !keeps_types {
            articles.iter_mut().for_each(|article| article.merge_types(Somd::UNTYPED));
        }
        let ranking = match run.optional_input("ranking") {
            Some(folder) => Ranking::read(folder, train.tags())?,
            None => Ranking::unmined(train.tags()),
        };
        let labels = taggers::label_set(&taggers::gold_tags(&articles));
        let design = Design { halves: model.halves, ..self.design(false, model.crf) };
        let extractor = TokenClassifier::start(&self.start(run), labels, design, &Fusion::default())?;
        let epochs = model.negatives.epochs(&ranking, curriculum).into_iter();
        let task = FineTuning::of_epochs(
            &extractor,
            epochs.map(|chosen| regroup(&articles, chosen, model.context)),
            curriculum,
        )?;
        self.fit(&task, name, run.folder())?;
        Somd::alone(extractor, model.context).save(run.folder())?;
        Ok(self.unscored_outcome(&train))
    }
}
