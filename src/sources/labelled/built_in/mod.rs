//! Holds the data of the two published corpora that their downloads lack, or that a job needs without them.
//! `README.md` beside this file has their credit.

use crate::job::fingerprint;

pub const SOMD_TEST_LABELS: &str = include_str!("subtask1_test.labels.txt");
pub const SOMD_TEST_CAVEAT: &str = "the test labels were rebuilt from SoMeSci (Schindler, Bensmann, Dietze and Krüger; \
                                  CC BY 4.0), and have not been compared with SOMD's official ones";

/// Returns the question ids of the StackOverflow NER corpus.
pub fn labelled_threads() -> impl Iterator<Item = u64> {
    include_str!("threads.txt").lines().map(|id| id.parse().expect("each line is an id"))
}

/// The labels and the articles that go with one of SOMD's published files of text.
#[derive(Clone, Copy)]
pub struct SomdSplit {
    /// The fingerprint of its sentences' lengths, which is the same however the file was saved.
    lengths: &'static str,
    pub labels: Option<&'static str>,
    pub articles: &'static str,
}

const SOMD_SPLITS: [SomdSplit; 2] = [
    SomdSplit {
        lengths: "bfee4f4e6809526fd25b26da3b7b71b7",
        labels: None,
        articles: include_str!("subtask1_train.articles.tsv"),
    },
    SomdSplit {
        lengths: "fe9f42167654483f71be2fc91a9d4160",
        labels: Some(SOMD_TEST_LABELS),
        articles: include_str!("subtask1_test.articles.tsv"),
    },
];

impl SomdSplit {
    /// Returns the split whose sentences have these numbers of tokens.
    pub fn of(lengths: impl Iterator<Item = usize>) -> Option<Self> {
        let digest = fingerprint::of_bytes(lengths.map(|length| format!("{length}\n")).collect::<String>().as_bytes());
        SOMD_SPLITS.into_iter().find(|split| split.lengths == digest)
    }
}
