//! An ensemble labels each word by the weighted mean of several token classifiers' scores.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::decode::Decoder;
use super::folder::{TaggerKind, TaggerMetadata};
use super::{Prediction, Tagger, TaggerConfig, TeacherOutput, TokenClassifier};
use crate::nn::{Fusion, Runtime};
use crate::text::Post;

/// The first member is stored in the tagger folder itself, and its configuration decides how the mean is decoded.
pub struct Ensemble {
    members: Vec<TokenClassifier>,
    weights: Vec<f32>,
}

fn partner_folder(number: usize) -> String {
    format!("partner-{number}")
}

impl Ensemble {
    pub fn check_weights(weights: &[f32], members: usize) -> Result<()> {
        let fit = weights.len() == members && weights.iter().all(|weight| (1e-6..=1e6).contains(weight));
        ensure!(fit, "weights must have a number above 0 for each of the {members} members");
        Ok(())
    }

    /// Loads the classifiers in `folders` as the members of a new, uncalibrated ensemble.
    pub fn of(folders: &[&Path], weights: &[f32], min_probability: Option<f64>, runtime: Runtime) -> Result<Self> {
        let mut first = Ensemble::member(folders.first().context("an ensemble needs members")?, runtime)?;
        first.config = TaggerConfig { min_probability, calibration: None, ..first.config };
        Ensemble::with_partners(first, folders[1..].iter().copied(), weights, runtime)
    }

    pub(super) fn alone(member: TokenClassifier) -> Self {
        Ensemble { members: vec![member], weights: vec![1.0] }
    }

    pub(super) fn open(folder: &Path, metadata: &TaggerMetadata, weights: &[f32], runtime: Runtime) -> Result<Self> {
        let first = TokenClassifier::load(folder, metadata, &Fusion::default(), runtime)?;
        Ensemble::with_partners(
            first,
            (1..weights.len()).map(|number| folder.join(partner_folder(number))),
            weights,
            runtime,
        )
    }

    pub(super) fn first(&self) -> &TokenClassifier {
        &self.members[0]
    }

    pub(super) fn set_min_probability(&mut self, least: Option<f64>) {
        self.members[0].config.min_probability = least;
    }

    /// Adds the members of `other`. An error names `folder`, which `other` was loaded from.
    pub(super) fn join(&mut self, other: Ensemble, folder: &Path) -> Result<()> {
        let (fits, shown) = (other.labels() == self.labels(), folder.display());
        ensure!(fits, "{shown} has other labels than the first member; train all on the same types");
        self.members.extend(other.members);
        self.weights.extend(other.weights);
        Ok(())
    }

    fn member(folder: &Path, runtime: Runtime) -> Result<TokenClassifier> {
        let metadata = TaggerMetadata::read(folder)?;
        let is_plain = matches!(metadata.kind, TaggerKind::TokenClassifier);
        ensure!(is_plain, "{} is not a plain token classifier; give a folder that finetune wrote", folder.display());
        TokenClassifier::load(folder, &metadata, &Fusion::default(), runtime)
    }

    fn with_partners(
        first: TokenClassifier,
        partners: impl Iterator<Item = impl AsRef<Path>>,
        weights: &[f32],
        runtime: Runtime,
    ) -> Result<Self> {
        let mut ensemble = Ensemble::alone(first);
        for folder in partners {
            ensemble.join(Ensemble::alone(Ensemble::member(folder.as_ref(), runtime)?), folder.as_ref())?;
        }
        Ensemble::check_weights(weights, ensemble.members.len())?;
        Ok(Ensemble { weights: weights.to_vec(), ..ensemble })
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        self.save_with_submodels(TaggerKind::Ensemble { weights: self.weights.clone() }, Vec::new(), folder)
    }

    /// Saves the partners in subfolders, and then the first member with [`TokenClassifier::save_with_submodels`].
    pub(super) fn save_with_submodels(&self, kind: TaggerKind, mut models: Vec<String>, folder: &Path) -> Result<()> {
        for (name, partner) in (1..).map(partner_folder).zip(&self.members[1..]) {
            fs_err::create_dir_all(folder.join(&name))?;
            partner.save(&folder.join(&name))?;
            models.push(name);
        }
        self.first().save_with_submodels(kind, &models, folder)
    }

    /// Returns a row of mean label scores for each word of `posts`.
    pub(super) fn word_scores(&self, posts: &[Post]) -> Result<Vec<f32>> {
        self.mean(|member| member.word_scores(posts, &vec![Vec::new(); posts.len()]))
    }

    pub(super) fn transitions(&self) -> Result<Option<Vec<f32>>> {
        let transitions = self.mean(|member| Ok(member.transitions().unwrap_or_default()))?;
        Ok((!transitions.is_empty()).then_some(transitions))
    }

    fn decoder(&self) -> Result<Decoder> {
        Ok(Decoder::of(self.labels(), self.transitions()?.as_deref(), self.first().config))
    }

    /// Returns the weighted mean of `of` over the members. An empty vector counts as zeros.
    fn mean(&self, of: impl Fn(&TokenClassifier) -> Result<Vec<f32>>) -> Result<Vec<f32>> {
        let (mut mean, total) = (Vec::new(), self.weights.iter().sum::<f32>());
        for (member, weight) in self.members.iter().zip(&self.weights) {
            let own = of(member)?;
            mean.resize(mean.len().max(own.len()), 0.0);
            mean.iter_mut().zip(own).for_each(|(mean, own)| *mean += own * weight / total);
        }
        Ok(mean)
    }
}

impl Tagger for Ensemble {
    fn labels(&self) -> &[String] {
        self.members[0].labels()
    }

    fn tag(&self, posts: &[Post]) -> Result<Vec<Vec<Prediction>>> {
        Ok(self.decoder()?.decode_posts(posts, &self.word_scores(posts)?))
    }

    fn teach(&self, posts: &[Post]) -> Result<Vec<TeacherOutput>> {
        Ok(self.decoder()?.teach_posts(posts, &self.word_scores(posts)?))
    }
}
