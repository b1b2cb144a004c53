//! SoftNER joins the encoder, the code recognizer and the segmenter by attention, under a CRF.

use std::path::Path;

use anyhow::Result;

use super::folder::{TaggerKind, TaggerMetadata};
use super::labelled::one_hot;
use super::{Prediction, Recognizer, Segmenter, SoftnerParts, Tagger, TokenClassifier, WordFlags};
use crate::nn::Runtime;
use crate::text::Post;

const RECOGNIZER_FOLDER: &str = "recognizer";
const SEGMENTER_FOLDER: &str = "segmenter";

/// The auxiliary models, whose flag for each word becomes an embedding.
pub struct AuxiliaryModels {
    pub recognizer: Option<Recognizer>,
    pub segmenter: Option<Segmenter>,
}

impl AuxiliaryModels {
    /// Returns each model's flags for each post. The recognizer's come first.
    pub fn flags(&self, posts: &[Post]) -> Result<Vec<Vec<WordFlags>>> {
        let code = self.recognizer.as_ref().map(|recognizer| recognizer.flags(posts));
        code.into_iter().chain(self.segmenter.as_ref().map(|segmenter| segmenter.flags(posts))).collect()
    }

    /// Converts the result of [`AuxiliaryModels::flags`] to the classifier's features for each of `posts` posts.
    pub fn features(posts: usize, flags: &[Vec<WordFlags>]) -> Vec<Vec<f32>> {
        let of_post = |post: usize| {
            let words = flags.first().map_or(0, |model| model[post].len());
            (0..words).flat_map(|word| flags.iter().flat_map(move |model| one_hot(model[post][word]))).collect()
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
        metadata: &TaggerMetadata,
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
            classifier: TokenClassifier::load(folder, metadata, &parts.fusion()?, runtime)?,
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
        self.classifier.save_with_submodels(TaggerKind::Softner { parts: self.parts }, &names, folder)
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
