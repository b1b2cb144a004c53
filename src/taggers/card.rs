//! A tagger folder's model card.

use std::path::Path;

use anyhow::Result;

use crate::job::{files, hub};
use crate::score::Report;
use crate::sources::labelled::LabelledCorpus;

pub struct ModelCard<'a> {
    pub title: &'a str,
    /// How the model works, in a sentence or two.
    pub method: &'a str,
    /// As the job names it.
    pub encoder: &'a str,
    pub random_weights: bool,
    pub train: &'a LabelledCorpus,
    pub scores: &'a [(&'a str, Report)],
}

impl ModelCard<'_> {
    pub fn write(&self, folder: &Path) -> Result<()> {
        let origin = match self.encoder {
            _ if self.random_weights => "random weights".to_owned(),
            name if name.starts_with('@') => format!("the encoder of its job's `{}` stage", &name[1..]),
            name if hub::is_hub_name(name) => format!("`{name}`"),
            _ => "an encoder in a local folder".to_owned(),
        };
        let mut card = format!(
            "---\npipeline_tag: token-classification\n---\n\n# {}\n\n{}\n\n\
             Trained by stackmill {} from {origin}, on {} labelled sentences. `labels.txt` lists its labels, and \
             `manifest.json` has its settings and the fingerprints of its data.\n\n    \
             stackmill tag INPUT --model THIS_FOLDER --out tagged\n",
            self.title,
            self.method,
            env!("CARGO_PKG_VERSION"),
            self.train.tags().len(),
        );
        if self.train.is_stack_overflow_layout() {
            card += "\nIts training file has the layout and the 20 types of the StackOverflow NER corpus (Tabassum, \
                     Maddela, Xu and Ritter, ACL 2020; MIT licence). If it is that corpus, credit them and their annotators.\n";
        }
        card.extend(
            self.scores.iter().map(|(split, report)| format!("\n## Scores on {split}\n\n```\n{report}\n```\n")),
        );
        files::write(&folder.join("README.md"), card)
    }
}
