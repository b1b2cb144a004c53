//! Between a labelled corpus's tags and a tagger's labels.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::Tagger;
use crate::job::files;
use crate::score::{Rule, spans};
use crate::sources::labelled::LabelledCorpus;

/// `O`, and then `B-` and `I-` for each type in `tags`, by name.
pub fn label_set(tags: &[Vec<String>]) -> Vec<String> {
    let kinds: BTreeSet<&str> =
        tags.iter().flat_map(|tags| spans(tags, Rule::Conlleval)).map(|span| span.kind).collect();
    let labels = kinds.into_iter().flat_map(|kind| [format!("B-{kind}"), format!("I-{kind}")]);
    ["O".to_owned()].into_iter().chain(labels).collect()
}

/// A sentence's tags as indices into their [`label_set`]. A mention that opens with `I-` gets its `B-`.
pub(super) fn label_indices(tags: &[String], labels: &[String]) -> Vec<u32> {
    let mut indices = vec![0; tags.len()];
    for span in spans(tags, Rule::Conlleval) {
        let opening = labels.iter().position(|label| label.strip_prefix("B-") == Some(span.kind));
        let opening = opening.expect("the labels were made from these tags") as u32;
        indices[span.start] = opening;
        indices[span.start + 1..span.end].fill(opening + 1);
    }
    indices
}

/// The tagger's tags for each sentence of `corpus`. It sees the words and their markup, and never the gold tags.
pub fn predict(tagger: &dyn Tagger, corpus: &LabelledCorpus) -> Result<Vec<Vec<String>>> {
    let posts = corpus.posts();
    let mut tags =
        tagger.tag(&posts)?.into_iter().flatten().map(|prediction| tagger.labels()[prediction.label].clone());
    Ok(posts.iter().flatten().map(|sentence| tags.by_ref().take(sentence.len()).collect()).collect())
}

/// One sentence a line, its tags separated by spaces.
pub fn write_predictions(path: &Path, predicted: &[Vec<String>]) -> Result<()> {
    files::write(path, predicted.iter().map(|tags| tags.join(" ") + "\n").collect::<String>())
}
