//! Writes the model card of a tagger folder.

use std::fmt::Display;
use std::path::Path;

use anyhow::Result;

use crate::job::{files, hub};
use crate::sources::labelled::{LabelledCorpus, Layout};

/// The contents of a tagger's `README.md`.
pub struct ModelCard<'a, R> {
    pub title: &'a str,
    /// A sentence or two on how the model works.
    pub method: &'a str,
    pub origin: ModelOrigin<'a>,
    pub train: &'a LabelledCorpus,
    /// The name and the report of each scored split.
    pub scores: &'a [(&'a str, R)],
}

/// The model that a tagger's training started from.
pub enum ModelOrigin<'a> {
    Scratch,
    /// An encoder, by the name that the job gives it.
    Encoder(&'a str),
    /// The tagger combines models that other stages trained.
    Parts,
}

impl<R: Display> ModelCard<'_, R> {
    pub fn write(&self, folder: &Path) -> Result<()> {
        let origin = match self.origin {
            ModelOrigin::Parts => "the encoders that its parts' stages name".to_owned(),
            ModelOrigin::Scratch => "scratch".to_owned(),
            ModelOrigin::Encoder(name) if name.starts_with('@') => {
                format!("the encoder of its job's `{}` stage", &name[1..])
            }
            ModelOrigin::Encoder(name) if hub::is_hub_name(name) => format!("`{name}`"),
            ModelOrigin::Encoder(_) => "a local encoder".to_owned(),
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
        card += match self.train.layout() {
            Layout::Conll => "",
            Layout::StackOverflow => {
                "\nIts training file has the layout and the 20 types of the StackOverflow NER corpus (Tabassum, \
                 Maddela, Xu and Ritter, ACL 2020; MIT licence). If it is that corpus, credit them and their annotators.\n"
            }
            Layout::Somd => {
                "\nIts training files have the layout and the types of SOMD 2024, which comes from SoMeSci (Schindler, \
                 Bensmann, Dietze and Krüger, CIKM 2021; CC BY 4.0). If they are that corpus, credit them and their annotators.\n"
            }
        };
        card.extend(
            self.scores.iter().map(|(split, report)| format!("\n## Scores on {split}\n\n```\n{report}\n```\n")),
        );
        files::write(&folder.join("README.md"), card)
    }
}
