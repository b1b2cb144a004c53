//! Reads `tables.toml`, which holds the figures that the papers print and the variation of a job that gives each row.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::counts::CorpusStatistics;
use crate::stages::TableInputs;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalogue {
    variations: BTreeMap<String, Vec<String>>,
    pub tables: Vec<Table>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub title: String,
    #[serde(default)]
    pub note: String,
    /// A table about a corpus says here what it counts.
    pub counts: Option<CorpusStatistics>,
    /// This names the results in a stage's manifest, with `*` for precision, recall or f1.
    #[serde(default)]
    pub figures: String,
    /// If set, the table has a row for each type, with its scores on this split.
    pub by_type_on: Option<String>,
    pub rows: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub name: String,
    pub stage: Option<String>,
    #[serde(default)]
    vary: Vec<String>,
    /// This overrides the table's `figures`.
    pub figures: Option<String>,
    #[serde(default)]
    pub paper: Vec<f64>,
}

impl Catalogue {
    pub fn built_in() -> Self {
        toml::from_str(include_str!("tables.toml")).expect("the catalogue is valid")
    }

    /// Returns the `KEY=VALUE` assignments that vary a job for `row`, or else the key under `tables` that the job
    /// lacks.
    pub fn assignments(&self, row: &Row, inputs: &TableInputs) -> Result<Vec<String>, String> {
        let inputs = serde_json::json!(inputs);
        let filled = |assignment: &String| {
            let Some((key, name)) = assignment.split_once("={") else { return Ok(assignment.clone()) };
            match &inputs[name.trim_end_matches('}')] {
                Value::String(text) if !text.is_empty() => Ok(format!("{key}={}", toml::Value::from(text.as_str()))),
                _ => Err(name.trim_end_matches('}').to_owned()),
            }
        };
        row.vary.iter().flat_map(|name| &self.variations[name]).map(filled).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pipeline::Job;

    #[test]
    fn every_row_is_a_variation_that_each_job_takes() {
        let catalogue = Catalogue::built_in();
        let given = ["bert_cased", "bert_uncased", "scibert", "xlm_r", "glove", "github"];
        let given = given.map(|name| format!("tables.{name}='it is \"2024\"'"));
        for name in ["demo", "cpu", "best", "fast", "paper"] {
            let job = Job::load(name, &given).unwrap();
            for row in catalogue.tables.iter().flat_map(|table| &table.rows) {
                let varied = Job::varied(name, &given, &catalogue.assignments(row, job.table_inputs()).unwrap());
                assert!(varied.is_ok(), "{name}, {}: {:#}", row.name, varied.err().unwrap());
            }
        }
    }

    #[test]
    fn each_quoted_f1_of_softner_follows_from_its_precision_and_recall() {
        let catalogue = Catalogue::built_in();
        let tables =
            catalogue.tables.iter().filter(|table| table.counts.is_none() && table.title.starts_with("SoftNER"));
        for Row { name, paper, .. } in tables.flat_map(|table| &table.rows) {
            assert!((2.0 * paper[0] * paper[1] / (paper[0] + paper[1]) - paper[2]).abs() < 0.04, "{name}: {paper:?}");
        }
    }
}
