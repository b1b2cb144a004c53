//! Builds the papers' tables, with a job's own figures beside theirs.

mod catalogue;
mod counts;

use anyhow::Result;
use indicatif::HumanCount;

use self::catalogue::{Catalogue, Row, Table};
use self::counts::CorpusStatistics;
use crate::pipeline::{FinishedStage, LeakCache, Runner};
use crate::report::ReportTable;
use crate::score::Report;

const NOT_RUN: &str = "not run";
/// These stages show how much text and how large a model lie behind the figures.
const BASE_STAGES: [&str; 4] = ["corpus", "pretrain", "glove", "elmo"];

/// An experiment is a stage of the job under some `KEY=VALUE` assignments.
#[derive(PartialEq)]
pub struct Experiment {
    pub stage: String,
    pub assignments: Vec<String>,
}

/// A comparison sets a job's results beside those of the papers.
pub struct Comparison<'a> {
    catalogue: Catalogue,
    /// This returns a runner for the job under some `KEY=VALUE` assignments.
    runner: &'a dyn Fn(&[String]) -> Result<Runner>,
    base: Runner,
    cache: LeakCache,
}

impl<'a> Comparison<'a> {
    pub fn of(runner: &'a dyn Fn(&[String]) -> Result<Runner>) -> Result<Self> {
        Ok(Comparison { catalogue: Catalogue::built_in(), base: runner(&[])?, runner, cache: LeakCache::default() })
    }

    /// Returns the experiments that have not run yet, with the job's own stages first.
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

    /// Returns the sizes of the job's corpus and models, any leaks, and then each of the papers' tables.
    pub fn report_tables(&self) -> Result<Vec<ReportTable>> {
        let fill = |table: &Table| {
            let (heads, rows) = table.counts.map_or_else(|| self.scores(table), |counts| self.counts(table, counts))?;
            Ok(ReportTable { title: table.title.clone(), note: table.note.clone(), heads, rows })
        };
        [self.base_stages()]
            .into_iter()
            .chain(self.leaks().transpose())
            .chain(self.catalogue.tables.iter().map(fill))
            .collect()
    }

    /// Returns the experiment behind `row`, or else the reason why the job has no figures for it.
    fn experiment(&self, row: &Row) -> Result<Experiment, String> {
        let stage = row.stage.clone().ok_or("only quoted")?;
        let assignments = self.catalogue.assignments(row, self.base.job.table_inputs());
        Ok(Experiment { stage, assignments: assignments.map_err(|key| format!("{NOT_RUN}; needs tables.{key}"))? })
    }

    fn finished(&self, experiment: &Experiment) -> Result<Option<FinishedStage>> {
        (self.runner)(&experiment.assignments)?.finished(&experiment.stage)
    }

    fn base_stages(&self) -> Result<ReportTable> {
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
            rows: BASE_STAGES.iter().map(row).collect::<Result<_>>()?,
        })
    }

    /// Returns a table of leaks, or `None` if no finished stage has seen any of the data that it was scored on.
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

    /// Returns the backbone with its precision, recall and F1, or else the reason why there are no scores.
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
        // The recognizer's figures name no split, and are measured on dev.
        let named = ["test", "github"].into_iter().find(|split| pattern.contains(split));
        let split = table.by_type_on.as_deref().or(named).unwrap_or("dev");
        if leaks.invalidates(split) {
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

    fn counts(&self, table: &Table, counts: CorpusStatistics) -> Result<(Vec<String>, Vec<Vec<String>>)> {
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
