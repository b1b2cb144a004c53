//! `feature_crf` trains the feature CRF, and scores it.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::common::scoring::{self, LabelledFiles, Split};
use super::{GlobalSettings, Input, Run, Stage};
use crate::job::Outcome;
use crate::tables;
use crate::taggers::feature_crf::{CrfTraining, FeatureGroups, Gazetteer};
use crate::taggers::{LabelledPost, ModelCard, ModelOrigin, TaggerConfig};

const METHOD: &str = "A linear-chain CRF on features of each word, after Appendix A of Tabassum et al. (2020). \
                      `crf.json` has its groups of features, its gazetteers and its weights.";

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FeatureCrfStage {
    model: FeatureGroups,
    /// The tags of the questions in this folder of tables make a gazetteer. An empty value leaves it out.
    #[serde(skip_serializing)]
    tags: String,
    #[serde(skip_serializing)]
    train: Option<String>,
    #[serde(skip_serializing)]
    dev: Option<String>,
    #[serde(skip_serializing)]
    test: Option<String>,
    #[serde(skip_serializing)]
    github: Option<String>,
    score_on: Vec<Split>,
    l1: f64,
    l2: f64,
    iterations: u16,
    min_probability: Option<f64>,
}

impl Default for FeatureCrfStage {
    fn default() -> Self {
        FeatureCrfStage {
            model: FeatureGroups::default(),
            tags: "@corpus".to_owned(),
            train: None,
            dev: None,
            test: None,
            github: None,
            score_on: vec![Split::Dev, Split::Test],
            l1: 0.05,
            l2: 0.5,
            iterations: 100,
            min_probability: None,
        }
    }
}

impl FeatureCrfStage {
    fn files(&self) -> LabelledFiles<'_> {
        LabelledFiles { paths: [&self.train, &self.dev, &self.test, &self.github], score_on: &self.score_on }
    }
}

impl Stage for FeatureCrfStage {
    fn check(&self) -> Result<()> {
        ensure!(self.l1 >= 0.0 && self.l2 >= 0.0, "l1 and l2 must not be negative");
        ensure!(self.iterations > 0, "iterations must be at least 1");
        TaggerConfig::check_min_probability(self.min_probability)
    }

    fn inputs(&self, global: &GlobalSettings) -> Vec<Input> {
        let tags = (self.model.gazetteers && !self.tags.is_empty()).then(|| Input::new("tags", &self.tags));
        self.files().inputs(global).into_iter().chain(tags).collect()
    }

    fn run(&self, run: &Run) -> Result<Outcome> {
        let (corpora, tags) =
            (self.files().read(run)?, run.optional_input("tags").map(tables::tag_counts).transpose()?);
        let FeatureCrfStage { model: groups, l1, l2, iterations, min_probability, .. } = *self;
        let training = CrfTraining { groups, l1, l2, iterations, min_probability };
        let crf = training.fit(&LabelledPost::all(&corpora.train), Gazetteer::of_tags(tags.unwrap_or_default()))?;
        crf.save(run.folder())?;
        let (train, scores) = (&corpora.train, &corpora.score_saved(run.folder(), run.runtime)?);
        ModelCard { title: "Feature CRF", method: METHOD, origin: ModelOrigin::Scratch, train, scores }
            .write(run.folder())?;
        let (counts, sentences) = (crf.counts(), train.tags().len());
        let summary = format!("{} weights from {sentences} sentences", counts[0].1);
        let counts =
            counts.into_iter().chain([("train_sentences", sentences)]).map(|(name, count)| (name, count as u64));
        Ok(scoring::with_scores(Outcome::new(summary, counts, []), "", scores))
    }
}
