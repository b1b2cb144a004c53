//! `sample` writes out the small dump, the English text and the labelled corpora that are built into the executable.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{GlobalSettings, Input, Run, Stage};
use crate::job::{Counts, Outcome, files, fingerprint};

const FILES: [(&str, &[u8]); 12] = [
    ("README.md", include_bytes!("../../corpus/sample/README.md")),
    ("Posts.xml", include_bytes!("../../corpus/sample/Posts.xml")),
    ("english/prose.txt", include_bytes!("../../corpus/sample/english/prose.txt")),
    ("so-ner/train.txt", include_bytes!("../../corpus/sample/so-ner/train.txt")),
    ("so-ner/dev.txt", include_bytes!("../../corpus/sample/so-ner/dev.txt")),
    ("so-ner/test.txt", include_bytes!("../../corpus/sample/so-ner/test.txt")),
    ("somd/subtask1_train.data.txt", include_bytes!("../../corpus/sample/somd/subtask1_train.data.txt")),
    ("somd/subtask1_train.labels.txt", include_bytes!("../../corpus/sample/somd/subtask1_train.labels.txt")),
    ("somd/subtask1_train.articles.tsv", include_bytes!("../../corpus/sample/somd/subtask1_train.articles.tsv")),
    ("somd/subtask1_test.data.txt", include_bytes!("../../corpus/sample/somd/subtask1_test.data.txt")),
    ("somd/subtask1_test.labels.txt", include_bytes!("../../corpus/sample/somd/subtask1_test.labels.txt")),
    ("somd/subtask1_test.articles.tsv", include_bytes!("../../corpus/sample/somd/subtask1_test.articles.tsv")),
];

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    /// This is not a setting. It is in the recipe so that the outputs of one sample are not taken for those of another.
    #[serde(skip_deserializing, default = "fingerprint_of_files")]
    fingerprint: String,
}

fn fingerprint_of_files() -> String {
    let each = FILES.map(|(name, bytes)| format!("{name} {}", fingerprint::of_bytes(bytes)));
    fingerprint::of_bytes(each.join("\n").as_bytes())
}

impl Stage for Sample {
    fn inputs(&self, _: &GlobalSettings) -> Vec<Input> {
        Vec::new()
    }

    fn run(&self, run: &Run) -> Result<Outcome> {
        for (name, bytes) in FILES {
            let path = run.folder().join(name);
            path.parent().map(fs_err::create_dir_all).transpose()?;
            files::write(&path, bytes)?;
        }
        Ok(Outcome { counts: Counts::from([("files".to_owned(), FILES.len() as u64)]), ..Outcome::default() })
    }
}
