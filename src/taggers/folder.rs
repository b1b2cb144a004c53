//! The tagger folder: what says which tagger it holds, and the checks that its parts match.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::backbone::Backbone;
use super::feature_crf::FeatureCrf;
use super::somd::{Somd, SomdParts};
use super::{
    Ensemble, Segmenter, SegmenterFeatures, Softner, SoftnerParts, Tagger, TaggerConfig, TokenClassifier, label_set,
};
use crate::job::settings::UnknownKey;
use crate::job::{files, fingerprint};
use crate::nn::{CONFIG_FILE, Runtime};

const FORMAT_VERSION: u32 = 2;
const DESCRIPTION_FILE: &str = "tagger.json";
const LABELS_FILE: &str = "labels.txt";
const REMEDY: &str = "restore the files that were saved together";

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(super) enum TaggerKind {
    TokenClassifier,
    FeatureCrf,
    Ensemble {
        weights: Vec<f32>,
    },
    Segmenter {
        features: SegmenterFeatures,
    },
    Softner {
        parts: SoftnerParts,
    },
    Somd {
        parts: SomdParts,
    },
    /// A part of SOMD's tagger, whose labels are classes and not BIO tags.
    SequenceClassifier,
}

#[derive(Serialize, Deserialize)]
pub(super) struct TaggerMetadata {
    format_version: u32,
    #[serde(flatten)]
    pub kind: TaggerKind,
    #[serde(flatten)]
    pub tagger_config: TaggerConfig,
    /// The fingerprint of what turns words into ids.
    vocabulary: String,
    fingerprints: Fingerprints,
    #[serde(skip)]
    pub labels: Vec<String>,
}

impl TaggerMetadata {
    pub fn new(kind: TaggerKind, tagger_config: TaggerConfig, labels: &[String], vocabulary: String) -> Self {
        let (fingerprints, labels) = (Fingerprints::default(), labels.to_vec());
        TaggerMetadata { format_version: FORMAT_VERSION, kind, tagger_config, vocabulary, fingerprints, labels }
    }

    /// Call it last: a folder without its description does not load.
    pub fn save(mut self, folder: &Path, parts: &[&str]) -> Result<()> {
        self.fingerprints = Fingerprints::of(folder, parts)?;
        files::write(&folder.join(LABELS_FILE), self.labels.join("\n") + "\n")?;
        self.rewrite(folder)
    }

    /// Writes only the description itself, of a folder whose other files are as it says.
    pub fn rewrite(&self, folder: &Path) -> Result<()> {
        files::write_json(&folder.join(DESCRIPTION_FILE), self)
    }

    pub fn lies_in(folder: &Path) -> bool {
        folder.join(DESCRIPTION_FILE).exists()
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let (labels, path) = (read_labels(folder)?, folder.join(DESCRIPTION_FILE));
        ensure!(path.exists(), "{} is missing; {REMEDY}", path.display());
        let description: TaggerMetadata = files::read_versioned(&path, FORMAT_VERSION)?;
        let keys = refuse_unknown_keys(&files::read_json(&path)?, &serde_json::to_value(&description)?);
        keys.and(description.tagger_config.check()).with_context(|| path.display().to_string())?;
        if !matches!(description.kind, TaggerKind::SequenceClassifier) {
            check_bio(folder, &labels)?;
        }
        description.fingerprints.check(folder)?;
        Ok(TaggerMetadata { labels, ..description })
    }

    pub fn check_vocabulary(&self, folder: &Path, backbone: &dyn Backbone) -> Result<()> {
        let fault = match backbone.subwords() {
            Some(_) => "tokenizer.json has other pieces or rules",
            None => "words.txt has other words",
        };
        ensure!(
            backbone.vocabulary()? == self.vocabulary,
            "{}: {fault} than the model learned; {REMEDY}",
            folder.display()
        );
        Ok(())
    }
}

/// `known` is what was read of `given`. serde cannot refuse unknown keys in a struct with flattened parts.
fn refuse_unknown_keys(given: &Value, known: &Value) -> Result<()> {
    let (Value::Object(given), Value::Object(known)) = (given, known) else { return Ok(()) };
    given.iter().try_for_each(|(key, value)| match known.get(key) {
        Some(read) => refuse_unknown_keys(value, read),
        None => Err(UnknownKey::new(key, key, &Vec::from_iter(known.keys().map(String::as_str))).into()),
    })
}

/// Of the files and folders in a model's folder that were trained to work together.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Fingerprints(BTreeMap<String, String>);

impl Fingerprints {
    pub fn of(folder: &Path, parts: &[&str]) -> Result<Self> {
        let print = |part: &&str| Ok((part.to_string(), fingerprint::checksum(&folder.join(part))?));
        Ok(Fingerprints(parts.iter().map(print).collect::<Result<_>>()?))
    }

    pub fn check(&self, folder: &Path) -> Result<()> {
        for (path, saved) in self.0.iter().map(|(part, saved)| (folder.join(part), saved)) {
            ensure!(path.exists(), "{} is missing; {REMEDY}", path.display());
            // stackmill 0.1.0 only sampled a large file.
            let matches = fingerprint::checksum(&path)? == *saved || fingerprint::of_path(&path)? == *saved;
            ensure!(matches, "{} is not the one that this model was trained with; {REMEDY}", path.display());
        }
        Ok(())
    }
}

pub fn load(folder: &Path, runtime: Runtime) -> Result<Box<dyn Tagger>> {
    open(folder, &TaggerMetadata::read(folder)?, runtime)
}

/// Whether `folder` holds a tagger whose encoder expects word shapes as its token types. Refuses a damaged tagger.
pub fn reads_word_shapes(folder: &Path) -> Result<bool> {
    Ok(TaggerMetadata::lies_in(folder) && TaggerMetadata::read(folder)?.tagger_config.word_shapes)
}

pub(super) fn open(folder: &Path, description: &TaggerMetadata, runtime: Runtime) -> Result<Box<dyn Tagger>> {
    Ok(match description.kind {
        TaggerKind::TokenClassifier => Box::new(TokenClassifier::load_to_tag(folder, description, runtime)?),
        TaggerKind::FeatureCrf => Box::new(FeatureCrf::open(folder, description)?),
        TaggerKind::Ensemble { ref weights } => Box::new(Ensemble::open(folder, description, weights, runtime)?),
        TaggerKind::Segmenter { features } => Box::new(Segmenter::open(folder, description, features, runtime)?),
        TaggerKind::Softner { parts } => Box::new(Softner::open(folder, description, parts, runtime)?),
        TaggerKind::Somd { parts } => Box::new(Somd::open(folder, description, parts, runtime)?),
        TaggerKind::SequenceClassifier => {
            bail!("{} is only a part of a tagger; give the folder that somd wrote", folder.display())
        }
    })
}

/// The labels, which `config.json` repeats for transformers.
fn read_labels(folder: &Path) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Classes {
        id2label: BTreeMap<usize, String>,
    }
    let (path, shown) = (folder.join(LABELS_FILE), folder.display());
    ensure!(
        path.exists(),
        "{shown} is not a tagger, as it has no {LABELS_FILE}; give a folder that a tagger's stage, such as finetune, wrote"
    );
    let labels: Vec<String> = files::read_text(&path)?.split_ascii_whitespace().map(String::from).collect();
    let classes = files::read_json::<Classes>(&folder.join(CONFIG_FILE))?.id2label;
    ensure!(
        classes.len() == labels.len(),
        "{shown}: the model has {} classes, and {LABELS_FILE} has {} labels; {REMEDY}",
        classes.len(),
        labels.len()
    );
    for (class, label) in classes.values().zip(&labels) {
        ensure!(class == label, "{shown}: {LABELS_FILE} has {label} where config.json has {class}; {REMEDY}");
    }
    ensure!(!labels.is_empty(), "{shown}: {LABELS_FILE} is empty; {REMEDY}");
    Ok(labels)
}

/// Types may be renamed, as long as each keeps its pair of labels.
fn check_bio(folder: &Path, labels: &[String]) -> Result<()> {
    let shown = folder.display();
    let is_pair = |pair: &[String]| label_set(&[pair.to_vec()])[1..] == *pair;
    let is_bio = labels.split_first().is_some_and(|(first, rest)| first == "O" && rest.chunks(2).all(is_pair));
    ensure!(is_bio, "{shown}: {LABELS_FILE} must list O, and then B- and I- for each type; {REMEDY}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn every_byte_of_a_large_part_counts_and_a_sampled_fingerprint_still_holds() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, path) = (folder.path(), folder.path().join("weights"));
        let file = std::fs::File::create(&path).unwrap();
        file.set_len(300 << 20).unwrap();
        let whole = Fingerprints::of(folder, &["weights"]).unwrap();
        let sampled = Fingerprints([("weights".to_owned(), fingerprint::of_path(&path).unwrap())].into());
        whole.check(folder).unwrap();
        file.write_all_at(b"x", 1 << 20).unwrap();
        assert!(whole.check(folder).is_err() && sampled.check(folder).is_ok());
    }
}
