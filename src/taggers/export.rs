//! Exports a tagger as a complete model that transformers can load.

use std::path::Path;

use anyhow::{Result, ensure};

use super::TokenClassifier;
use super::folder::{TaggerKind, TaggerMetadata};
use crate::nn::{Fusion, Runtime};

/// Writes the tagger in `from` to the new folder `to`, in f32 and with any adapter merged.
pub fn export(from: &Path, to: &Path) -> Result<()> {
    let metadata = TaggerMetadata::read(from)?;
    let config = metadata.config;
    let unknown_parts = [
        (!matches!(metadata.kind, TaggerKind::TokenClassifier), "is made of several models"),
        (config.crf, "has a CRF"),
        (config.plain_head || config.halves, "has another head"),
        (config.word_shapes, "reads word shapes"),
    ];
    for (has_it, part) in unknown_parts {
        ensure!(!has_it, "this tagger {part}, so transformers would give other tags; export `base` or a plain one");
    }
    let is_new = !to.exists() || fs_err::read_dir(to)?.next().is_none();
    ensure!(is_new, "{} already holds files; give a new folder", to.display());
    let tagger = TokenClassifier::load(from, &metadata, &Fusion::default(), Runtime::default())?;
    ensure!(tagger.backbone.subwords().is_some(), "this tagger is a BiLSTM, which transformers has no class for");
    fs_err::create_dir_all(to)?;
    tagger.save(to)?;
    let card = from.join("README.md");
    Ok(card.exists().then(|| fs_err::copy(&card, to.join("README.md"))).transpose().map(drop)?)
}
