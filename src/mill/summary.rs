//! What a run kept and dropped, in numbers and in words.

use anyhow::Result;
use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use crate::job::{Counts, Outcome, Progress, Workspace};
use crate::tables::{self, Table};

const MOST_REPORTED_ROWS: usize = 20;
const NAMED_ENTITIES: usize = 8;

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    counts: Counts,
    /// The place and the fault of the first bad rows.
    pub bad_rows: Vec<String>,
}

impl Tally {
    pub fn count(&mut self, name: &str, amount: usize) {
        match self.counts.get_mut(name) {
            Some(count) => *count += amount as u64,
            None => drop(self.counts.insert(name.to_owned(), amount as u64)),
        }
    }

    pub fn count_bad_row(&mut self, report: String) {
        self.count("dropped_bad_row", 1);
        self.bad_rows.push(report);
        self.bad_rows.truncate(MOST_REPORTED_ROWS);
    }

    pub fn add(&mut self, other: Tally) {
        for (name, amount) in other.counts {
            *self.counts.entry(name).or_default() += amount;
        }
        self.bad_rows.extend(other.bad_rows);
        self.bad_rows.truncate(MOST_REPORTED_ROWS);
    }

    pub fn add_and_report(&mut self, other: Tally, progress: &Progress) {
        let reported = self.bad_rows.len();
        self.add(other);
        self.bad_rows[reported..].iter().for_each(|report| progress.note(&format!("skipped {report}")));
    }
}

/// `written` are the tables in the workspace.
pub fn outcome(Tally { mut counts, bad_rows }: Tally, workspace: &Workspace, written: &[Table]) -> Result<Outcome> {
    let (folder, shard) = (workspace.folder(), workspace.shard());
    let repeats = tables::repeated_ids(folder, Some(shard), counts.get("documents").copied().unwrap_or_default())?;
    counts.extend((repeats > 0).then(|| ("repeated_ids".to_owned(), repeats)));
    let of_model = written.iter().filter(|table| matches!(table, Table::Entities | Table::Embeddings));
    let kept = ["documents", "sentences", "tokens", "snippets"].into_iter().chain(of_model.map(|table| table.name()));
    let kept = kept.map(|name| format!("{} {name}", HumanCount(*counts.entry(name.to_owned()).or_default())));
    let mut summary = kept.collect::<Vec<_>>().join(", ");
    let drops = counts.iter().filter_map(|(name, count)| {
        Some(format!("{} {}", HumanCount(*count), name.strip_prefix("dropped_")?.replace('_', " ")))
    });
    let oddities = ["null_texts", "empty_texts", "repeated_ids"].into_iter();
    let oddities =
        oddities.filter_map(|name| Some(format!("{} {}", HumanCount(*counts.get(name)?), name.replace('_', " "))));
    let commonest = tables::commonest_entities(folder, Some(shard), NAMED_ENTITIES)?.into_iter();
    let commonest = commonest.map(|((text, kind), count)| format!("{text} ({kind}) {}", HumanCount(count))).collect();
    let lists = [
        ("; kept with: ", oddities.collect::<Vec<_>>()),
        ("; dropped: ", drops.collect()),
        ("\n  first bad row: ", bad_rows.into_iter().take(1).collect()),
        ("\n  commonest: ", commonest),
    ];
    for (heading, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
        summary = summary + heading + &items.join(", ");
    }
    Ok(Outcome { counts, summary, ..Default::default() })
}
