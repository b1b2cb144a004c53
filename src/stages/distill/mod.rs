//! `distill`: a small student that learns from the gold data and from a teacher's labels.

mod labels;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use labels::Block;
pub use labels::Labels;

use super::tuning::{ModelTable, Tuning};
use super::{Input, Run, Shared, Stage};
use crate::job::{Outcome, files};
use crate::nn::Fusion;
use crate::taggers::{self, ClassifierStart, FineTuning, LabelledPost, TokenClassifier};

pub type Distill = Tuning<Model>;

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    layers: Option<usize>,
    pieces: Option<usize>,
    /// How often an epoch shows each gold post.
    gold_repeats: usize,
    crf: bool,
    int8_weights: bool,
}

impl Default for Model {
    fn default() -> Self {
        Model { layers: None, pieces: None, gold_repeats: 1, crf: false, int8_weights: true }
    }
}

impl ModelTable for Model {}

impl Stage for Distill {
    fn check(&self) -> Result<()> {
        ensure!((1..=100).contains(&self.model.gold_repeats), "model.gold_repeats must be from 1 to 100");
        self.check_shared()
    }

    fn inputs(&self, shared: &Shared) -> Vec<Input> {
        self.shared_inputs(shared).into_iter().chain([Input::new("labels", "@distill_labels")]).collect()
    }

    fn is_seeded(&self) -> bool {
        true
    }

    fn run(&self, run: &Run) -> Result<Outcome> {
        let (corpora, blocks, model) = (self.read(run)?, Block::read_all(run.input("labels"))?, &self.model);
        let (gold, dev) = (LabelledPost::all(&corpora.train), corpora.dev_posts());
        let mut train: Vec<_> = blocks.iter().flat_map(Block::labelled).collect();
        let (labels, taught) = (taggers::label_set(corpora.train.tags()), taggers::gold_tags(&train));
        let foreign: Vec<_> = taggers::label_set(&taught).into_iter().filter(|label| !labels.contains(label)).collect();
        ensure!(foreign.is_empty(), "the teacher gave {foreign:?}, which train lacks; set train to the teacher's data");
        train.extend(std::iter::repeat_n(gold, model.gold_repeats).flatten());

        let shrunk = files::interim_folder(run.folder()).join("encoder");
        taggers::shrink(run.input("encoder"), &shrunk, model.layers, model.pieces, &train)?;
        let start = ClassifierStart { encoder: &shrunk, ..self.start(run) };
        let mut student = TokenClassifier::start(&start, labels, self.design(true, model.crf), &Fusion::default())?;
        self.fit(&FineTuning::new(&student, &train, &dev, self.curriculum(run))?, "distill", run.folder())?;
        student.saves_int8 = model.int8_weights;
        student.save(run.folder())?;

        let scores = corpora.score_saved(run.folder())?;
        let mut method = format!(
            "It is a token classifier that also learned from {} model-labelled sentences: posts of its job's corpus, \
             tagged by a larger model. Those posts keep their authors' licence, CC BY-SA on Stack Exchange.",
            taught.len()
        );
        if model.int8_weights {
            method += " Its matrices are stored as 8-bit integers with scales, which transformers cannot load.";
        }
        self.write_card(run, "Distilled tagger", &method, &corpora, &scores)?;
        Ok(self.outcome(&corpora, "", &scores))
    }
}
