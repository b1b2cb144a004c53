//! The tagger folder: what says which tagger it holds, and the checks that its parts match.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{SHORTEST_WINDOW, Tagger, TokenClassifier};
use crate::job::files;

const FORMAT_VERSION: u32 = 1;
const DESCRIPTION_FILE: &str = "tagger.json";
const LABELS_FILE: &str = "labels.txt";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Kind {
    TokenClassifier,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Description {
    format_version: u32,
    kind: Kind,
    window: usize,
}

impl Description {
    pub fn new(kind: Kind, window: usize) -> Self {
        Description { format_version: FORMAT_VERSION, kind, window }
    }

    /// Call it last: a folder without its description does not load.
    pub fn save(&self, folder: &Path, labels: &[String]) -> Result<()> {
        files::write(&folder.join(LABELS_FILE), labels.join("\n") + "\n")?;
        files::write_json(&folder.join(DESCRIPTION_FILE), self)
    }
}

pub fn load(folder: &Path) -> Result<Box<dyn Tagger>> {
    let labels = read_labels(folder)?;
    let path = folder.join(DESCRIPTION_FILE);
    let Description { kind, window, .. } = files::read_versioned(&path, FORMAT_VERSION)?;
    ensure!(window >= SHORTEST_WINDOW, "{}: window must be at least {SHORTEST_WINDOW}", path.display());
    match kind {
        Kind::TokenClassifier => Ok(Box::new(TokenClassifier::load(folder, labels, window)?)),
    }
}

/// The labels, which `config.json` repeats for transformers.
fn read_labels(folder: &Path) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Classes {
        id2label: BTreeMap<usize, String>,
    }
    let (path, shown) = (folder.join(LABELS_FILE), folder.display());
    ensure!(path.exists(), "{shown} is not a tagger, as it has no {LABELS_FILE}; give a folder that `finetune` wrote");
    let labels: Vec<String> = files::read_text(&path)?.split_whitespace().map(String::from).collect();
    let classes = files::read_json::<Classes>(&folder.join("config.json"))?.id2label;
    let remedy = "restore the files that were saved together";
    ensure!(
        classes.len() == labels.len() && !labels.is_empty(),
        "{shown}: the model has {} classes, and {LABELS_FILE} has {} labels; {remedy}",
        classes.len(),
        labels.len()
    );
    for (class, label) in classes.values().zip(&labels) {
        ensure!(class == label, "{shown}: {LABELS_FILE} has {label} where config.json has {class}; {remedy}");
    }
    Ok(labels)
}
