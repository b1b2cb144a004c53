//! A tagger's scores by type, and which types it confuses.

use std::path::Path;

use anyhow::Result;

use super::html::{escaped, figure, table};
use crate::score::{NO_MENTION, Report, Scores};

pub fn of(folder: &Path) -> Result<String> {
    let mut figures = String::new();
    for split in ["dev", "github", "test"] {
        if let Some(report) = Report::read(folder, split)? {
            let notes: String = report.notes.iter().map(|note| format!("<p>{}</p>", escaped(note))).collect();
            figures += &figure(&format!("Scores on {split}"), &(by_type(&report) + &notes));
            figures += &figure(&format!("On {split}: gold types (rows) by predicted types"), &heat_map(&report));
        }
    }
    Ok(figures)
}

fn by_type(report: &Report) -> String {
    let types = report.types.iter().map(|(name, scores)| (name.as_str(), scores));
    let row = |(name, scores): (&str, &Scores)| {
        let [precision, recall, f1] = [scores.precision, scores.recall, scores.f1].map(|score| format!("{score:.2}"));
        [name.to_owned(), precision, recall, f1, scores.support.to_string()]
    };
    let all = types.chain([("weighted", &report.weighted), ("micro", &report.micro)]);
    table(&["Type", "Precision", "Recall", "F1", "Support"], all.map(row))
}

/// A cell is as dark as its share of its row.
fn heat_map(report: &Report) -> String {
    let names: Vec<&str> = report.types.keys().map(String::as_str).chain([NO_MENTION]).collect();
    let head: String = names.iter().map(|name| format!("<th><span>{}</span></th>", escaped(name))).collect();
    let row = |gold: &&str| {
        let counts =
            Vec::from_iter(names.iter().map(|name| report.confusion.get(*gold).and_then(|row| row.get(*name))));
        let total: usize = counts.iter().copied().flatten().sum();
        let cell = |count: &Option<&usize>| match count {
            Some(count) => format!("<td style=\"--share:{:.2}\">{count}</td>", **count as f64 / total as f64),
            None => "<td></td>".to_owned(),
        };
        format!("<tr><th>{}</th>{}</tr>", escaped(gold), counts.iter().map(cell).collect::<String>())
    };
    format!("<table class=\"heat\"><tr><th></th>{head}</tr>{}</table>", names.iter().map(row).collect::<String>())
}
