//! `finetune`: a token classifier on any encoder, and its scores.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::stage::{Input, Run, Shared, Stage};
use crate::job::Outcome;
use crate::nn::Config;
use crate::score::{Rule, score};
use crate::sources::labelled::LabelledCorpus;
use crate::taggers::{self, ClassifierStart, FineTuning, ModelCard, TokenClassifier};
use crate::train::{Schedule, Trainer, TrainingSettings};

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Finetune {
    #[serde(skip_serializing)]
    encoder: String,
    #[serde(skip_serializing)]
    train: Option<String>,
    #[serde(skip_serializing)]
    dev: Option<String>,
    #[serde(skip_serializing)]
    test: Option<String>,
    score_on: Vec<Split>,
    /// Takes only the encoder's shape and tokenizer, as a baseline for pretraining.
    random_weights: bool,
    freeze_word_embeddings: bool,
    dropout: Option<f64>,
    epochs: u64,
    batch_pieces: usize,
    window: usize,
    learning_rate: f64,
    head_learning_rate: f64,
    warmup: f64,
    training: TrainingSettings,
}

impl Default for Finetune {
    fn default() -> Self {
        Finetune {
            encoder: "@pretrain".to_owned(),
            train: None,
            dev: None,
            test: None,
            score_on: vec![Split::Dev, Split::Test],
            random_weights: false,
            freeze_word_embeddings: true,
            dropout: None,
            epochs: 4,
            batch_pieces: 512,
            window: 192,
            learning_rate: 2e-4,
            head_learning_rate: 1e-3,
            warmup: 0.06,
            training: TrainingSettings::default(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Split {
    Dev,
    Test,
}

impl Stage for Finetune {
    fn check(&self) -> Result<()> {
        ensure!(self.epochs > 0 && self.batch_pieces > 0, "epochs and batch_pieces must be at least 1");
        ensure!(self.window >= taggers::SHORTEST_WINDOW, "window must be at least {}", taggers::SHORTEST_WINDOW);
        ensure!(self.head_learning_rate > 0.0, "head_learning_rate must be above 0");
        Config::check_dropout(self.dropout)?;
        Schedule::check(self.learning_rate, self.warmup)?;
        self.training.check()
    }

    fn inputs(&self, shared: &Shared) -> Vec<Input> {
        let splits = [("train", &self.train)].into_iter().chain(self.scored_splits());
        let labelled = splits.map(|(name, path)| shared.data_input(name, path, &format!("so-ner/{name}.txt")));
        labelled.chain([Input::model("encoder", &self.encoder)]).collect()
    }

    fn is_seeded(&self) -> bool {
        true
    }

    fn run(&self, run: &Run) -> Result<Outcome> {
        let train = LabelledCorpus::read(run.input("train"))?;
        let read = |(name, _)| Ok((name, LabelledCorpus::read(run.input(name))?));
        let scored: Vec<(&str, LabelledCorpus)> = self.scored_splits().map(read).collect::<Result<_>>()?;
        let start = ClassifierStart {
            encoder: run.input("encoder"),
            random_weights: self.random_weights,
            dropout: self.dropout,
            window: self.window,
            seed: run.seed,
        };
        let mut classifier = TokenClassifier::start(&start, taggers::label_set(train.tags()))?;
        classifier.scale_head_rate((self.head_learning_rate / self.learning_rate) as f32);
        if self.freeze_word_embeddings {
            classifier.freeze_word_embeddings();
        }
        let dev = scored.iter().find(|(name, _)| *name == "dev").map(|(_, corpus)| corpus);
        let task = FineTuning::new(&classifier, &train, dev, self.epochs, self.batch_pieces, run.seed)?;
        let schedule = Schedule { steps: task.steps(), warmup: self.warmup, peak_rate: self.learning_rate };
        Trainer::new(&task, classifier.params(), &self.training, schedule).run("finetune", run.folder())?;
        classifier.save(run.folder())?;

        let mut outcome = Outcome::default();
        let sentences = train.tags().len();
        outcome.counts.extend([("train_sentences".to_owned(), sentences as u64), ("steps".to_owned(), task.steps())]);
        let mut scores = Vec::new();
        for (name, corpus) in &scored {
            let predicted = taggers::predict(&classifier, corpus)?;
            taggers::write_predictions(&run.folder().join(format!("{name}.tags")), &predicted)?;
            let report = score(corpus.tags(), &predicted, Rule::Conlleval)?;
            let figures =
                [("precision", report.micro.precision), ("recall", report.micro.recall), ("f1", report.micro.f1)];
            outcome.results.extend(figures.map(|(figure, value)| (format!("{name}_{figure}"), value)));
            scores.push((*name, report));
        }
        ModelCard { encoder: &self.encoder, random_weights: self.random_weights, train: &train, scores: &scores }
            .write(run.folder())?;
        outcome.summary = format!("{} epochs on {sentences} sentences", self.epochs);
        outcome.summary.extend(scores.iter().map(|(name, report)| format!("; {name} F1 {:.2}", report.micro.f1)));
        outcome.summary.extend(scores.last().map(|(name, report)| format!("\n\nOn {name}:\n{report}")));
        Ok(outcome)
    }
}

impl Finetune {
    fn scored_splits(&self) -> impl Iterator<Item = (&'static str, &Option<String>)> {
        let splits = [(Split::Dev, "dev", &self.dev), (Split::Test, "test", &self.test)];
        splits.into_iter().filter(|(split, ..)| self.score_on.contains(split)).map(|(_, name, path)| (name, path))
    }
}
