//! What a run kept and dropped, in numbers and in words.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use crate::job::{Counts, Outcome, Progress, Workspace};
use crate::tables;

const MOST_REPORTED_ROWS: usize = 20;
const NAMED_ENTITIES: usize = 8;
/// Past this many distinct entities the rarer half is forgotten, so that memory stays flat.
const MOST_COUNTED_ENTITIES: usize = 200_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    counts: Counts,
    /// The place and the fault of the first bad rows.
    bad_rows: Vec<String>,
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

/// `tagged` is the workspace, if it has entities.
pub fn outcome(Tally { mut counts, bad_rows }: Tally, tagged: Option<&Workspace>) -> Result<Outcome> {
    let kept = ["documents", "sentences", "tokens", "snippets"].into_iter().chain(tagged.map(|_| "entities"));
    let kept = kept.map(|name| format!("{} {name}", HumanCount(*counts.entry(name.to_owned()).or_default())));
    let mut summary = kept.collect::<Vec<_>>().join(", ");
    let drops = counts.iter().filter_map(|(name, count)| {
        Some(format!("{} {}", HumanCount(*count), name.strip_prefix("dropped_")?.replace('_', " ")))
    });
    let commonest = tagged.map(commonest_entities).transpose()?.unwrap_or_default();
    let lists = [
        ("; dropped: ", drops.collect()),
        ("\n  first bad row: ", bad_rows.into_iter().take(1).collect()),
        ("\n  commonest: ", commonest),
    ];
    for (heading, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
        summary = summary + heading + &items.join(", ");
    }
    Ok(Outcome { counts, summary, ..Default::default() })
}

fn commonest_entities(workspace: &Workspace) -> Result<Vec<String>> {
    fn most_common(counts: &mut HashMap<String, u64>, amount: usize) -> Vec<(String, u64)> {
        let mut entities: Vec<_> = counts.drain().collect();
        entities.sort_unstable_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0)));
        entities.truncate(amount);
        entities
    }
    let mut counts = HashMap::new();
    tables::for_each_entity(workspace.folder(), workspace.shard(), |kind, text| {
        *counts.entry(format!("{text:.60} ({kind})")).or_default() += 1;
        if counts.len() > MOST_COUNTED_ENTITIES {
            counts = most_common(&mut counts, MOST_COUNTED_ENTITIES / 2).into_iter().collect();
        }
    })?;
    let named = most_common(&mut counts, NAMED_ENTITIES).into_iter();
    Ok(named.map(|(entity, count)| format!("{entity} {}", HumanCount(count))).collect())
}
