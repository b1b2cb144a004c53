//! Shows a tagger's scores by type, and which types it confuses.

use std::path::Path;

use anyhow::Result;
use maud::{Markup, html};

use super::html::{figure, table};
use crate::score::{NO_MENTION, Report, Scores};

pub fn of(folder: &Path) -> Result<Markup> {
    Ok(html! {
        @for split in ["dev", "github", "test"] {
            @if let Some(report) = Report::read(folder, split)? {
                @let scores = html! { (by_type(&report)) @for note in &report.notes { p { (note) } } };
                (figure(&format!("Scores on {split}"), scores))
                (figure(&format!("On {split}: gold types (rows) by predicted types"), heat_map(&report)))
            }
        }
    })
}

fn by_type(report: &Report) -> Markup {
    let types = report.types.iter().map(|(name, scores)| (name.as_str(), scores));
    let row = |(name, scores): (&str, &Scores)| {
        let [precision, recall, f1] = [scores.precision, scores.recall, scores.f1].map(|score| format!("{score:.2}"));
        [name.to_owned(), precision, recall, f1, scores.support.to_string()]
    };
    let all = types.chain([("weighted", &report.weighted), ("micro", &report.micro)]);
    table(&["Type", "Precision", "Recall", "F1", "Support"], all.map(row))
}

/// Renders the confusion matrix. A cell is darker the larger its share of its row is.
fn heat_map(report: &Report) -> Markup {
    let names: Vec<&str> = report.types.keys().map(String::as_str).chain([NO_MENTION]).collect();
    let row = |gold: &str| {
        let counts = names.iter().map(|name| report.confusion.get(gold).and_then(|row| row.get(*name)).copied());
        let total: usize = counts.clone().flatten().sum();
        html! {
            th { (gold) }
            @for count in counts {
                @if let Some(count) = count {
                    td style=(format!("--share:{:.2}", count as f64 / total as f64)) { (count) }
                } @else {
                    td {}
                }
            }
        }
    };
    html! {
        table class="heat" {
            tr { th {} @for name in &names { th { span { (name) } } } }
            @for gold in &names { tr { (row(gold)) } }
        }
    }
}
