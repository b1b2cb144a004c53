//! `somd` joins the parts that one of the paper's approaches needs into a tagger folder, and scores it.

mod classifier;
mod extractor;
mod filter;
mod split;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub use classifier::Classifier;
pub use extractor::{Extractor, TypedExtractor};
pub use filter::Filter;
pub use split::Split;

use super::{GlobalSettings, Input, Run, Stage};
use crate::job::Outcome;
use crate::score::Rule;
use crate::taggers::somd::{Somd, SomdParts, SomdReport, StageScore};
use crate::taggers::{self, ModelCard, ModelOrigin, TaggerConfig};

const METHOD: &str = "It finds software mentions in papers, after Thuy, Anh, Thin and Nguyen (SOMD 2024). \
                      `tagger.json` says whether a sentence filter comes before its extractor, and a type classifier \
                      after it.";

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SomdStage {
    approach: u8,
    /// This puts the filter in front of approach 1 too.
    filter: bool,
    threshold: f32,
    /// This overrides the extractor's own minimum.
    min_probability: Option<f64>,
    pool_names: bool,
    /// This lets `somd_tagger` find the mentions of approaches 2 and 3, in place of `somd_extractor`.
    typed_extractor: bool,
    extractor_share: f32,
    /// This averages the scores of `somd_tagger` with those of `somd_partner`.
    partner: bool,
    score_on: Vec<HeldOut>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum HeldOut {
    Dev,
    Test,
}

impl Default for SomdStage {
    fn default() -> Self {
        let score_on = vec![HeldOut::Dev, HeldOut::Test];
        SomdStage {
            approach: 3,
            filter: false,
            threshold: 0.5,
            min_probability: None,
            pool_names: false,
            typed_extractor: false,
            extractor_share: 0.0,
            partner: false,
            score_on,
        }
    }
}

impl Stage for SomdStage {
    fn check(&self) -> Result<()> {
        ensure!((1..=3).contains(&self.approach), "approach must be 1, 2 or 3");
        ensure!(self.approach > 1 || !self.pool_names, "pool_names needs the classifier of approach 2 or 3");
        let has_both = self.approach > 1 && self.typed_extractor;
        ensure!(has_both || self.extractor_share == 0.0, "extractor_share needs typed_extractor, and approach 2 or 3");
        ensure!(has_both || self.approach == 1 || !self.partner, "partner needs typed_extractor, or approach 1");
        TaggerConfig::check_min_probability(self.min_probability)?;
        SomdParts { threshold: Some(self.threshold), extractor_share: self.extractor_share, ..Default::default() }
            .check()
    }

    fn inputs(&self, _: &GlobalSettings) -> Vec<Input> {
        let is_typed = self.approach == 1 || self.typed_extractor;
        let extractor = Input::new("extractor", if is_typed { "@somd_tagger" } else { "@somd_extractor" });
        let filter = (self.approach == 3 || self.filter).then(|| Input::new("filter", "@somd_filter"));
        let classifier = (self.approach > 1).then(|| Input::new("classifier", "@somd_classifier"));
        let partner = self.partner.then(|| Input::new("partner", "@somd_partner"));
        [Split::input(), extractor].into_iter().chain(partner).chain(filter).chain(classifier).collect()
    }

    fn labelled_files(&self, _: &GlobalSettings) -> Vec<Input> {
        Split::files(&self.scored())
    }

    fn run(&self, run: &Run) -> Result<Outcome> {
        self.assemble(run)?.save(run.folder())?;
        let (tagger, mut outcome, mut scores) =
            (taggers::load(run.folder(), run.runtime)?, Outcome::default(), Vec::new());
        outcome.summary = format!("approach {}", self.approach);
        for name in self.scored() {
            let Some(gold) = Split::held_out(run, name)? else {
                outcome.summary += &format!("; {name} is not held out, and so not scored");
                continue;
            };
            let predicted = taggers::predict(&*tagger, &gold.posts())?;
            taggers::write_predictions(&run.folder().join(format!("{name}.tags")), &predicted)?;
            let mut report = SomdReport::new(&gold, &predicted, Rule::Conlleval, Some(&*tagger))?;
            report.report.notes = run.leaks.notes(Some(name)).into_iter().chain(gold.label_caveat()).collect();
            report.report.save(run.folder(), name)?;
            record(name, &report, &mut outcome);
            scores.push((name, report));
        }
        let notes = Split::notes(run)?;
        outcome.summary += &notes;
        outcome.summary.extend(scores.last().map(|(name, report)| format!("\n\nOn {name}:\n{report}")));
        let (title, train) = ("Software mention tagger", &Split::train(run)?);
        ModelCard { title, method: &format!("{METHOD}{notes}"), origin: ModelOrigin::Parts, train, scores: &scores }
            .write(run.folder())?;
        Ok(outcome)
    }
}

impl SomdStage {
    fn scored(&self) -> Vec<&'static str> {
        let splits = [(HeldOut::Dev, "dev"), (HeldOut::Test, "test")];
        splits.into_iter().filter(|(split, _)| self.score_on.contains(split)).map(|(_, name)| name).collect()
    }

    fn assemble(&self, run: &Run) -> Result<Somd> {
        let mut somd = Somd::load(run.input("extractor"), run.runtime)?;
        self.min_probability.inspect(|least| somd.set_min_probability(*least));
        if let Some(folder) = run.optional_input("partner") {
            somd = somd.with_partner(folder, run.runtime)?;
        }
        if let Some(folder) = run.optional_input("filter") {
            somd = somd.with_filter(folder, self.threshold, run.runtime)?;
        }
        if let Some(folder) = run.optional_input("classifier") {
            somd = somd.with_classifier(folder, self.pool_names, self.extractor_share, run.runtime)?;
        }
        Ok(somd)
    }
}

/// Adds the scores on `split` to the outcome.
fn record(split: &str, report: &SomdReport, outcome: &mut Outcome) {
    let (weighted, [low, high]) = (report.report.weighted, report.weighted_f1_interval);
    let figures = [
        ("precision", weighted.precision),
        ("recall", weighted.recall),
        ("f1", weighted.f1),
        ("f1_low", low),
        ("f1_high", high),
    ];
    outcome.results.extend(figures.map(|(figure, value)| (format!("{split}_weighted_{figure}"), value)));
    for StageScore { stage, scores, .. } in &report.stages_given_gold_input {
        let figures = [("precision", scores.precision), ("recall", scores.recall), ("f1", scores.f1)];
        outcome
            .results
            .extend(figures.map(|(figure, value)| (format!("{split}_{stage}_{figure}_given_gold_input"), value)));
    }
    outcome.summary += &format!("; {split} {}", report.headline());
}
