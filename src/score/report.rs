//! Computes precision, recall and F1 over exact spans.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Errors, Rule, Unseen, spans};
use crate::job::files;

const FORMAT_VERSION: u32 = 1;
/// In [`Report::confusion`], the type of a span that the other side does not have.
pub const NO_MENTION: &str = "(none)";

/// Precision, recall and F1, in percent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
    /// The number of gold entities.
    pub support: usize,
}

impl Scores {
    /// Scores a binary decision, given pairs of the gold answer and the predicted one.
    pub fn of_flags(pairs: impl IntoIterator<Item = (bool, bool)>) -> Self {
        let mut counts = MatchCounts::default();
        for (gold, predicted) in pairs {
            counts.gold += usize::from(gold);
            counts.predicted += usize::from(predicted);
            counts.correct += usize::from(gold && predicted);
        }
        counts.scores()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub rule: Rule,
    /// Every type in the gold or the predicted tags.
    pub types: BTreeMap<String, Scores>,
    pub micro: Scores,
    /// The mean over the types, weighted by their support.
    pub weighted: Scores,
    /// The number of spans by their gold type, and then by their predicted one.
    pub confusion: BTreeMap<String, BTreeMap<String, usize>>,
    #[serde(default)]
    pub errors: Errors,
    /// This is `None` if the training sentences are not known.
    pub unseen: Option<Unseen>,
    /// Caveats for a reader of the scores, such as an overlap with the training data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Default)]
pub(super) struct MatchCounts {
    correct: usize,
    predicted: usize,
    gold: usize,
}

/// The match counts of each entity type.
pub(super) type CountsByType<'a> = BTreeMap<&'a str, MatchCounts>;

impl MatchCounts {
    pub fn add(&mut self, other: &MatchCounts) {
        self.correct += other.correct;
        self.predicted += other.predicted;
        self.gold += other.gold;
    }

    fn scores(&self) -> Scores {
        let percent = |part: usize, whole: usize| 100.0 * part as f64 / whole.max(1) as f64;
        Scores {
            precision: percent(self.correct, self.predicted),
            recall: percent(self.correct, self.gold),
            f1: percent(2 * self.correct, self.predicted + self.gold),
            support: self.gold,
        }
    }
}

/// Scores sentences of BIO tags. An entity is correct if its type and both its ends are.
pub fn score(gold: &[Vec<String>], predicted: &[Vec<String>], rule: Rule) -> Result<Report> {
    let mut report = Report::of(&count_matches(gold, predicted, rule)?, rule);
    for (gold, predicted) in gold.iter().zip(predicted) {
        let (sides, mut kinds) = ([gold, predicted].map(|tags| spans(tags, rule)), BTreeMap::new());
        report.errors.add(&sides[0], &sides[1]);
        for (side, spans) in sides.iter().enumerate() {
            for span in spans {
                kinds.entry((span.start, span.end)).or_insert([NO_MENTION; 2])[side] = span.kind;
            }
        }
        for [gold, predicted] in kinds.into_values() {
            *report.confusion.entry(gold.to_owned()).or_default().entry(predicted.to_owned()).or_default() += 1;
        }
    }
    Ok(report)
}

pub(super) fn count_matches<'a>(
    gold: &'a [Vec<String>],
    predicted: &'a [Vec<String>],
    rule: Rule,
) -> Result<CountsByType<'a>> {
    ensure!(gold.len() == predicted.len(), "{} sentences were predicted for {} gold ones", predicted.len(), gold.len());
    let mut by_type = CountsByType::new();
    for (number, (gold, predicted)) in (1..).zip(gold.iter().zip(predicted)) {
        ensure!(
            gold.len() == predicted.len(),
            "sentence {number} has {} predicted tags for {} tokens",
            predicted.len(),
            gold.len()
        );
        let gold = spans(gold, rule);
        for span in &gold {
            by_type.entry(span.kind).or_default().gold += 1;
        }
        for span in spans(predicted, rule) {
            let counts = by_type.entry(span.kind).or_default();
            counts.predicted += 1;
            counts.correct += usize::from(gold.binary_search(&span).is_ok());
        }
    }
    Ok(by_type)
}

impl Report {
    pub(super) fn of(by_type: &CountsByType, rule: Rule) -> Self {
        let mut total = MatchCounts::default();
        by_type.values().for_each(|counts| total.add(counts));
        let types: BTreeMap<_, _> = by_type.iter().map(|(kind, counts)| (kind.to_string(), counts.scores())).collect();
        let mean = |field: fn(&Scores) -> f64| {
            types.values().fold(0.0, |sum, scores| sum + field(scores) * scores.support as f64)
                / total.gold.max(1) as f64
        };
        let weighted = Scores {
            precision: mean(|s| s.precision),
            recall: mean(|s| s.recall),
            f1: mean(|s| s.f1),
            support: total.gold,
        };
        let (confusion, errors) = Default::default();
        Report { rule, types, micro: total.scores(), weighted, confusion, errors, unseen: None, notes: Vec::new() }
    }

    fn path(folder: &Path, split: &str) -> PathBuf {
        folder.join(format!("{split}.scores.json"))
    }

    pub fn save(&self, folder: &Path, split: &str) -> Result<()> {
        let mut json = serde_json::to_value(self)?;
        json["format_version"] = FORMAT_VERSION.into();
        files::write_json(&Report::path(folder, split), &json)
    }

    /// Reads the report of `split`, or returns `None` if it was not scored.
    pub fn read(folder: &Path, split: &str) -> Result<Option<Self>> {
        let path = Report::path(folder, split);
        path.exists().then(|| files::read_versioned(&path, FORMAT_VERSION)).transpose()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let rows = self.types.iter().map(|(kind, scores)| (kind.as_str(), scores));
        let rows = rows.chain([("weighted", &self.weighted), ("micro", &self.micro)]);
        let width = rows.clone().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        writeln!(formatter, "Exact spans, {} rule", self.rule)?;
        write!(formatter, "{:width$}  precision  recall      F1  support", "type")?;
        for (name, Scores { precision, recall, f1, support }) in rows {
            write!(formatter, "\n{name:width$}  {precision:9.2}  {recall:6.2}  {f1:6.2}  {support:7}")?;
        }
        write!(formatter, "\n\n{}", self.errors)?;
        self.unseen.iter().try_for_each(|unseen| write!(formatter, "\n{unseen}"))?;
        self.notes.iter().try_for_each(|note| write!(formatter, "\nNote: {note}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tags(sentences: &[&str]) -> Vec<Vec<String>> {
        sentences.iter().map(|sentence| sentence.split(' ').map(String::from).collect()).collect()
    }

    #[test]
    fn the_table_has_each_type_and_both_means() {
        let gold = tags(&["B-A I-A O B-B", "B-A O B-A"]);
        let predicted = tags(&["B-A O O B-B", "B-A B-C O"]);
        let table = "Exact spans, conlleval rule\n\
            type      precision  recall      F1  support\n\
            A             50.00   33.33   40.00        3\n\
            B            100.00  100.00  100.00        1\n\
            C              0.00    0.00    0.00        0\n\
            weighted      62.50   50.00   55.00        4\n\
            micro         50.00   50.00   50.00        4\n\n\
            Errors: 1 of boundary, 0 of type, 1 missed, 1 spurious";
        assert_eq!(score(&gold, &predicted, Rule::Conlleval).unwrap().to_string(), table);
    }

    #[test]
    fn no_entities_score_zero() {
        let report = score(&tags(&["O"]), &tags(&["O"]), Rule::Strict).unwrap();
        assert_eq!((report.micro, report.weighted), Default::default());
    }

    #[test]
    fn other_lengths_are_refused() {
        let refusal = |predicted| score(&tags(&["O", "O O"]), &tags(predicted), Rule::Strict).unwrap_err().to_string();
        assert_eq!(refusal(&["O"]), "1 sentences were predicted for 2 gold ones");
        assert_eq!(refusal(&["O", "O"]), "sentence 2 has 1 predicted tags for 2 tokens");
    }
}
