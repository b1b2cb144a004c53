//! Several token classifiers that label each word by a weighted mean of their scores.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::decode::Decoder;
use super::folder::{Description, Kind};
use super::{Prediction, Tagger, TokenClassifier};
use crate::nn::Fusion;
use crate::text::Post;

/// The first member lies in the tagger folder itself, and its design says how all of them decode.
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

    pub fn of(folders: &[&Path], weights: &[f32], min_probability: Option<f64>) -> Result<Self> {
        let mut first = Ensemble::member(folders.first().context("an ensemble needs members")?)?;
        first.design.min_probability = min_probability;
        Ensemble::joining(first, folders[1..].iter().copied(), weights)
    }

    pub(super) fn open(folder: &Path, description: &Description, weights: &[f32]) -> Result<Self> {
        let first = TokenClassifier::load(folder, description, &Fusion::default())?;
        Ensemble::joining(first, (1..weights.len()).map(|number| folder.join(partner_folder(number))), weights)
    }

    fn member(folder: &Path) -> Result<TokenClassifier> {
        let description = Description::read(folder)?;
        let is_plain = matches!(description.kind, Kind::TokenClassifier);
        ensure!(is_plain, "{} is not a plain token classifier; give a folder that finetune wrote", folder.display());
        TokenClassifier::load(folder, &description, &Fusion::default())
    }

    fn joining(
        first: TokenClassifier,
        partners: impl Iterator<Item = impl AsRef<Path>>,
        weights: &[f32],
    ) -> Result<Self> {
        let mut members = vec![first];
        for folder in partners {
            let (partner, shown) = (Ensemble::member(folder.as_ref())?, folder.as_ref().display());
            let fits = partner.labels == members[0].labels;
            ensure!(fits, "{shown} has other labels than the first member; train all on the same types");
            members.push(partner);
        }
        Ensemble::check_weights(weights, members.len())?;
        Ok(Ensemble { members, weights: weights.to_vec() })
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let names: Vec<String> = (1..self.members.len()).map(partner_folder).collect();
        for (name, partner) in names.iter().zip(&self.members[1..]) {
            fs_err::create_dir_all(folder.join(name))?;
            partner.save(&folder.join(name))?;
        }
        self.members[0].save_beside(Kind::Ensemble { weights: self.weights.clone() }, &names, folder)
    }

    /// A member that gives no numbers counts as zeros.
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
        let scores = self.mean(|member| member.word_scores(posts, &vec![Vec::new(); posts.len()]))?;
        let transitions = self.mean(|member| Ok(member.transitions().unwrap_or_default()))?;
        let transitions = (!transitions.is_empty()).then_some(&transitions[..]);
        Ok(Decoder::new(self.labels(), transitions, self.members[0].design.min_probability)
            .decode_posts(posts, &scores))
    }
}
