//! SoftNER: the encoder, the code recognizer and the segmenter, joined by attention under a CRF.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::folder::{TaggerKind, TaggerMetadata};
use super::folds::WordFlags;
use super::{Prediction, Recognizer, Segmenter, Tagger, TokenClassifier, one_hot};
use crate::nn::{Feature, Fusion, Runtime};
use crate::text::Post;

const RECOGNIZER_FOLDER: &str = "recognizer";
const SEGMENTER_FOLDER: &str = "segmenter";
const LARGEST_ATTENTION: usize = 4096;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SoftnerParts {
    pub recognizer: bool,
    pub segmenter: bool,
    /// The size of each direction of the GRU. Without it the embeddings lie side by side.
    pub attention: Option<usize>,
}

impl SoftnerParts {
    pub fn fusion(self) -> Result<Fusion> {
        let fits = self.attention.is_none_or(|size| (1..=LARGEST_ATTENTION).contains(&size));
        ensure!(fits, "the attention's size must be from 1 to {LARGEST_ATTENTION}");
        let count = usize::from(self.recognizer) + usize::from(self.segmenter);
        Ok(Fusion { features: vec![Feature { width: 2, size: None }; count], attention: self.attention })
    }
}

/// The auxiliary models, whose yes or no for each word becomes an embedding.
pub struct AuxiliaryModels {
    pub recognizer: Option<Recognizer>,
    pub segmenter: Option<Segmenter>,
}

impl AuxiliaryModels {
    /// For each adviser, the recognizer first, its flags for each post.
    pub fn flags(&self, posts: &[Post]) -> Result<Vec<Vec<WordFlags>>> {
        let code = self.recognizer.as_ref().map(|recognizer| recognizer.flags(posts));
        code.into_iter().chain(self.segmenter.as_ref().map(|segmenter| segmenter.flags(posts))).collect()
    }

    /// The classifier's features for each of `posts` posts, from what [`AuxiliaryModels::flags`] gives.
    pub fn features(posts: usize, flags: &[Vec<WordFlags>]) -> Vec<Vec<f32>> {
        let of_post = |post: usize| {
            let words = flags.first().map_or(0, |adviser| adviser[post].len());
            (0..words).flat_map(|word| flags.iter().flat_map(move |adviser| one_hot(adviser[post][word]))).collect()
        };
        (0..posts).map(of_post).collect()
    }
}

pub struct Softner {
    pub classifier: TokenClassifier,
    pub auxiliary: AuxiliaryModels,
    pub parts: SoftnerParts,
}

impl Softner {
    pub(super) fn open(
        folder: &Path,
        description: &TaggerMetadata,
        parts: SoftnerParts,
        runtime: Runtime,
    ) -> Result<Self> {
        let auxiliary = AuxiliaryModels {
            recognizer: parts
                .recognizer
                .then(|| Recognizer::load(&folder.join(RECOGNIZER_FOLDER), runtime))
                .transpose()?,
            segmenter: parts.segmenter.then(|| Segmenter::load(&folder.join(SEGMENTER_FOLDER), runtime)).transpose()?,
        };
        Ok(Softner {
            classifier: TokenClassifier::load(folder, description, &parts.fusion()?, runtime)?,
            auxiliary,
            parts,
        })
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let mut names = Vec::new();
        let mut add_folder = |name: &str| -> Result<_> {
            names.push(name.to_owned());
            fs_err::create_dir_all(folder.join(name))?;
            Ok(folder.join(name))
        };
        if let Some(recognizer) = &self.auxiliary.recognizer {
            recognizer.save(&add_folder(RECOGNIZER_FOLDER)?)?;
        }
        if let Some(segmenter) = &self.auxiliary.segmenter {
            segmenter.save(&add_folder(SEGMENTER_FOLDER)?)?;
        }
        self.classifier.save_beside(TaggerKind::Softner { parts: self.parts }, &names, folder)
    }
}

impl Tagger for Softner {
    fn labels(&self) -> &[String] {
        self.classifier.labels()
    }

    fn tag(&self, posts: &[Post]) -> Result<Vec<Vec<Prediction>>> {
        self.classifier.tag_with(posts, &AuxiliaryModels::features(posts.len(), &self.auxiliary.flags(posts)?))
    }
}
