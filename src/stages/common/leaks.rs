//! What a model has seen of the data that it is scored on, and what its scores must then say.

use std::collections::BTreeMap;
use std::path::Path;

use super::Input;
use crate::job::{Outcome, files};
use crate::score::Overlap;

/// Beside the files of SOMD's splits, it says which are not the corpus's own.
pub const SPLIT_NOTES_FILE: &str = "notes.txt";

pub fn is_trained(input: &Input) -> bool {
    input.role.split(' ').next() == Some("train")
}

pub fn is_scored(input: &Input) -> bool {
    ["dev", "github", "test"].contains(&input.role.as_str())
}

/// Whether an earlier version's `somd_split` cut the file from the training data, for want of test labels.
pub fn is_stand_in(test: &Path) -> bool {
    files::read_text(&test.with_file_name(SPLIT_NOTES_FILE)).is_ok_and(|notes| notes.contains("has no test labels, so"))
}

#[derive(Default)]
pub struct Leaks {
    /// By split, for those of which training has any sentence.
    pub overlaps: BTreeMap<String, Overlap>,
    /// By split, what the shipped tagger that it starts from has learnt of it.
    pub shipped: BTreeMap<String, String>,
    /// The labelled threads in the unlabelled text that it descends from.
    pub threads: usize,
    pub test_is_stand_in: bool,
}

impl Leaks {
    /// Whether a score on `split` would say nothing of new text.
    pub fn spoil(&self, split: &str) -> bool {
        split == "test" && self.test_is_stand_in || self.overlaps.get(split).is_some_and(Overlap::is_most)
    }

    /// What to say beside the scores on `split`, or on all splits.
    pub fn notes(&self, split: Option<&str>) -> Vec<String> {
        let concerns = |name: &str| split.is_none_or(|split| split == name);
        let mut notes = Vec::new();
        for (name, overlap) in self.overlaps.iter().filter(|(name, _)| concerns(name)) {
            notes.push(match overlap.is_most() {
                true => format!("{name} gives no valid score, as {overlap}"),
                false => format!("in {name}, {overlap}"),
            });
        }
        let shipped = self.shipped.iter().filter(|(name, _)| concerns(name));
        notes.extend(shipped.map(|(name, learnt)| format!("in {name}, {learnt}")));
        if self.test_is_stand_in && concerns("test") {
            notes.push("test gives no valid score, as it was cut from the training file".to_owned());
        }
        if self.threads > 0 {
            let kept = self.threads;
            notes.push(format!(
                "the model's corpus holds {kept} of the labelled threads, so its scores may be too high"
            ));
        }
        notes
    }

    /// `summary`, and then each note that it lacks.
    pub fn noted(&self, summary: &str) -> String {
        let lacking = self.notes(None).into_iter().filter(|note| !summary.contains(note));
        lacking.fold(summary.to_owned(), |summary, note| format!("{summary}\nNote: {note}"))
    }

    pub fn add_to(&self, outcome: &mut Outcome) {
        outcome.summary = self.noted(&outcome.summary);
        let shared = self.overlaps.iter().map(|(name, own)| (format!("{name}_sentences_in_train"), own.sentences[0]));
        let threads = (self.threads > 0).then(|| ("labelled_threads_in_corpus".to_owned(), self.threads as u64));
        outcome.counts.extend(shared.chain(threads));
    }
}
