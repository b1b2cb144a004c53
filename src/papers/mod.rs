//! The papers' tables, with a job's own figures beside theirs.

mod catalogue;
mod counts;

use anyhow::Result;
use indicatif::HumanCount;

use self::catalogue::{Catalogue, Row, Table};
use self::counts::Counts;
use crate::pipeline::{FinishedStage, LeakCache, Runner};
use crate::report::ReportTable;
use crate::score::Report;

const NOT_RUN: &str = "not run";
/// The stages that say how much text and how large a model lie behind the figures.
const FOUNDATIONS: [&str; 4] = ["corpus", "pretrain", "glove", "elmo"];

/// A stage of the job, under these `KEY=VALUE`s.
#[derive(PartialEq)]
pub struct Experiment {
    pub stage: String,
    pub assignments: Vec<String>,
}

pub struct Comparison<'a> {
    catalogue: Catalogue,
    /// Gives the job under some `KEY=VALUE`s.
    runner: &'a dyn Fn(&[String]) -> Result<Runner>,
    base: Runner,
    cache: LeakCache,
}

impl<'a> Comparison<'a> {
    pub fn of(runner: &'a dyn Fn(&[String]) -> Result<Runner>) -> Result<Self> {
        Ok(Comparison { catalogue: Catalogue::built_in(), base: runner(&[])?, runner, cache: LeakCache::default() })
    }

    /// What the rows that have not run need, the job's own stages first.
    pub fn missing(&self) -> Result<Vec<Experiment>> {
        let mut missing = Vec::new();
        for experiment in
            self.catalogue.tables.iter().flat_map(|table| &table.rows).flat_map(|row| self.experiment(row))
        {
            if !missing.contains(&experiment) && self.finished(&experiment)?.is_none() {
                missing.push(experiment);
            }
        }
        missing.sort_by_key(|experiment| !experiment.assignments.is_empty());
        Ok(missing)
    }

    pub fn sheets(&self) -> Result<Vec<ReportTable>> {
        let sheet = |table: &Table| {
            let (heads, rows) = table.counts.map_or_else(|| self.scores(table), |counts| self.counts(table, counts))?;
            Ok(ReportTable { title: table.title.clone(), note: table.note.clone(), heads, rows })
        };
        [self.foundations()]
            .into_iter()
            .chain(self.leaks().transpose())
            .chain(self.catalogue.tables.iter().map(sheet))
            .collect()
    }

    /// Or else why the row has no figures of ours.
    fn experiment(&self, row: &Row) -> Result<Experiment, String> {
        let stage = row.stage.clone().ok_or("only quoted")?;
        let assignments = self.catalogue.assignments(row, self.base.job.table_inputs());
        Ok(Experiment { stage, assignments: assignments.map_err(|key| format!("{NOT_RUN}; needs tables.{key}"))? })
    }

    fn finished(&self, experiment: &Experiment) -> Result<Option<FinishedStage>> {
        (self.runner)(&experiment.assignments)?.finished(&experiment.stage)
    }

    fn foundations(&self) -> Result<ReportTable> {
        let row = |stage: &&str| {
            let described =
                self.base.finished(stage)?.map_or(NOT_RUN.to_owned(), |FinishedStage { manifest, .. }| {
                    let size = manifest
                        .outcome
                        .counts
                        .get("parameters")
                        .map(|count| format!("{} parameters; ", HumanCount(*count)));
                    size.unwrap_or_default() + manifest.outcome.summary.lines().next().unwrap_or_default()
                });
            Ok(vec![format!("@{stage}"), described])
        };
        Ok(ReportTable {
            title: format!("Corpus and embeddings of the job {}", self.base.job.name()),
            note: "SoftNER's authors had 152 million sentences, BERT-base, and ELMo at its full size.".to_owned(),
            heads: ["Stage", "Size"].map(String::from).into(),
            rows: FOUNDATIONS.iter().map(row).collect::<Result<_>>()?,
        })
    }

    /// None if no finished stage has seen any of what it was scored on.
    fn leaks(&self) -> Result<Option<ReportTable>> {
        let mut rows = Vec::new();
        for stage in self.base.finished_stages() {
            let notes = self.base.leaks(stage, &self.cache)?.notes(None);
            rows.extend(notes.into_iter().map(|note| vec![format!("@{stage}"), note]));
        }
        let (title, heads) = ("What training saw of the scored data".to_owned(), ["Stage", "Note"].map(String::from));
        Ok((!rows.is_empty()).then(|| ReportTable { title, note: String::new(), heads: heads.into(), rows }))
    }

    fn scores(&self, table: &Table) -> Result<(Vec<String>, Vec<Vec<String>>)> {
        let cells = |row: &Row| {
            let (backbone, ours) = self.ours(table, row)?;
            let figures =
                [&ours, &row.paper].map(|own| (0..3).map(|at| own.get(at).map(|score| format!("{score:.2}"))));
            let figures = figures.into_iter().flatten().map(Option::unwrap_or_default);
            Ok([row.name.clone(), backbone].into_iter().chain(figures).collect())
        };
        let heads = ["", "Backbone", "P", "R", "F1", "Paper's P", "Paper's R", "Paper's F1"];
        Ok((heads.map(String::from).into(), table.rows.iter().map(cells).collect::<Result<_>>()?))
    }

    /// The backbone and the three scores, or else why there are none.
    fn ours(&self, table: &Table, row: &Row) -> Result<(String, Vec<f64>)> {
        let experiment = match self.experiment(row) {
            Ok(experiment) => experiment,
            Err(reason) => return Ok((reason, Vec::new())),
        };
        let runner = (self.runner)(&experiment.assignments)?;
        let Some(FinishedStage { folder, manifest, mut backbone }) = runner.finished(&experiment.stage)? else {
            return Ok((NOT_RUN.to_owned(), Vec::new()));
        };
        let (leaks, pattern) =
            (runner.leaks(&experiment.stage, &self.cache)?, row.figures.as_ref().unwrap_or(&table.figures));
        // The recognizer's figures name no split, and are of dev.
        let named = ["test", "github"].into_iter().find(|split| pattern.contains(split));
        let split = table.by_type_on.as_deref().or(named).unwrap_or("dev");
        if leaks.spoil(split) {
            return Ok((format!("not scored; {split} lies in the training data"), Vec::new()));
        }
        if leaks.threads > 0 {
            backbone += if backbone.is_empty() { "its" } else { "; its" };
            backbone += " corpus holds labelled threads";
        }
        let scores = match &table.by_type_on {
            Some(split) => Report::read(&folder, split)?.map(|report| {
                let scores = report.types.get(&row.name).copied().unwrap_or_default();
                vec![scores.precision, scores.recall, scores.f1]
            }),
            None => {
                let result = |figure| manifest.outcome.results.get(&pattern.replace('*', figure)).copied();
                ["precision", "recall", "f1"].into_iter().map(result).collect()
            }
        };
        let unscored = || (format!("not scored; see {}.score_on", manifest.recipe.stage), Vec::new());
        Ok(scores.map_or_else(unscored, |scores| (backbone, scores)))
    }

    fn counts(&self, table: &Table, counts: Counts) -> Result<(Vec<String>, Vec<Vec<String>>)> {
        let columns = counts.read(&self.base)?;
        let shown = |figure: f64| {
            if figure.fract() == 0.0 { HumanCount(figure as u64).to_string() } else { format!("{figure:.2}") }
        };
        let cells = |row: &Row| {
            let ours = columns
                .iter()
                .map(|posts| posts.as_ref().map_or("no data".to_owned(), |own| shown(counts.of(&row.name, own))));
            [row.name.clone()].into_iter().chain(ours).chain(row.paper.iter().copied().map(shown)).collect()
        };
        let (ours, theirs) =
            (counts.columns().iter(), counts.columns().iter().map(|name| format!("Paper's {}", name.to_lowercase())));
        let heads = [String::new()].into_iter().chain(ours.map(|name| (*name).to_owned())).chain(theirs);
        Ok((heads.collect(), table.rows.iter().map(cells).collect()))
    }
}
