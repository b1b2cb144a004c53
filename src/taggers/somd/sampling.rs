//! Negative sampling chooses which of the many sentences without a mention each epoch uses.

use std::path::Path;

use anyhow::{Result, ensure};
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use crate::job::{files, seed};
use crate::taggers::{LabelledPost, SamplerConfig};

const FORMAT_VERSION: u32 = 1;
const RANKING_FILE: &str = "negatives.json";
/// The pool of hard negatives is this many times as large as an epoch's share of it, so that epochs differ.
const HARD_POOL_FACTOR: usize = 2;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Negatives {
    /// The number of sentences without a mention for each sentence with one. Without it, an epoch has them all.
    pub ratio: Option<f64>,
    /// The share of the negatives that is drawn from those to which a first filter gave the highest probability.
    pub hard: f64,
}

impl Negatives {
    pub fn check(&self) -> Result<()> {
        ensure!(self.ratio.is_none_or(|ratio| ratio >= 0.0), "model.negatives.ratio must not be negative");
        ensure!((0.0..=1.0).contains(&self.hard), "model.negatives.hard must be from 0 to 1");
        ensure!(self.hard == 0.0 || self.ratio.is_some(), "model.negatives.hard needs model.negatives.ratio");
        Ok(())
    }

    /// Returns the indices of each epoch's sentences, in the corpus's order.
    pub fn epochs(&self, ranking: &Ranking, sampler: SamplerConfig) -> Vec<Vec<usize>> {
        let Ranking { positives, negatives, .. } = ranking;
        let wanted = self.ratio.map_or(usize::MAX, |ratio| (ratio * positives.len() as f64) as usize);
        let wanted = wanted.min(negatives.len());
        let hard = (self.hard * wanted as f64) as usize;
        let (pool, rest) = negatives.split_at((HARD_POOL_FACTOR * hard).min(negatives.len() - (wanted - hard)));
        let epoch = |index| {
            let (generator, mut chosen) = (&mut seed::generator(sampler.seed, "negatives", index), positives.clone());
            chosen.extend(pool.choose_multiple(generator, hard));
            chosen.extend(rest.choose_multiple(generator, wanted - hard));
            chosen.sort_unstable();
            chosen
        };
        (0..sampler.epochs).map(epoch).collect()
    }
}

/// The training sentences with a mention and those without, by their index in the corpus.
#[derive(Serialize, Deserialize)]
pub struct Ranking {
    format_version: u32,
    pub positives: Vec<usize>,
    /// After mining, the hardest negatives come first.
    pub negatives: Vec<usize>,
}

impl Ranking {
    pub fn unmined(tags: &[Vec<String>]) -> Self {
        let (positives, negatives) = (0..tags.len()).partition(|at| has_mention(&tags[*at]));
        Ranking { format_version: FORMAT_VERSION, positives, negatives }
    }

    /// Sorts the negatives by a filter's probability for each of them, the highest first.
    pub fn sort_by(&mut self, probabilities: Vec<f32>) {
        let mut scored: Vec<_> = probabilities.into_iter().zip(self.negatives.drain(..)).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.negatives = scored.into_iter().map(|(_, sentence)| sentence).collect();
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(RANKING_FILE).exists()
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        files::write(&folder.join(RANKING_FILE), serde_json::to_vec(self)?)
    }

    pub fn read(folder: &Path, tags: &[Vec<String>]) -> Result<Self> {
        ensure!(Ranking::exists(folder), "somd_filter mined no negatives; set its model.negatives.hard above 0");
        let path = folder.join(RANKING_FILE);
        let (ranking, own) = (files::read_versioned::<Ranking>(&path, FORMAT_VERSION)?, Ranking::unmined(tags));
        let mut negatives = ranking.negatives.clone();
        negatives.sort_unstable();
        let fits = ranking.positives == own.positives && negatives == own.negatives;
        ensure!(fits, "{} was made from other sentences; remove that folder", path.display());
        Ok(ranking)
    }
}

pub fn has_mention(tags: &[String]) -> bool {
    tags.iter().any(|tag| tag != "O")
}

/// Makes posts of the sentences at the ascending indices `chosen`. With `context`, those of one post stay together.
pub fn regroup<'a>(
    posts: &[LabelledPost<'a>],
    chosen: impl IntoIterator<Item = usize>,
    context: bool,
) -> Vec<LabelledPost<'a>> {
    let places: Vec<_> =
        posts.iter().enumerate().flat_map(|(post, own)| (0..own.tags.len()).map(move |at| (post, at))).collect();
    let chosen: Vec<_> = chosen.into_iter().map(|sentence| places[sentence]).collect();
    let gathered = |group: &[(usize, usize)]| {
        let own = group.iter().map(|&(post, at)| (posts[post].sentences[at].clone(), posts[post].tags[at].clone()));
        let (sentences, tags) = own.unzip();
        LabelledPost { sentences, tags, ..Default::default() }
    };
    chosen.chunk_by(|a, b| context && a.0 == b.0).map(gathered).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_epoch_has_every_positive_and_fresh_negatives_in_the_given_shares() {
        let tags: Vec<_> = (0..1000).map(|at| vec![if at < 50 { "B-x" } else { "O" }.to_owned()]).collect();
        let mut ranking = Ranking::unmined(&tags);
        ranking.sort_by((0..950).map(|at| at as f32).collect());
        let sampler = SamplerConfig { epochs: 2, batch_pieces: 1, markup_dropout: 0.0, piece_dropout: 0.0, seed: 1 };
        let epochs = |ratio, hard| Negatives { ratio, hard }.epochs(&ranking, sampler);
        let sampled = epochs(Some(2.0), 0.25);
        for epoch in &sampled {
            assert!(epoch.len() == 150 && epoch[49] == 49 && epoch.is_sorted_by(|a, b| a < b));
            assert_eq!(epoch.iter().filter(|at| **at >= 950).count(), 25);
        }
        assert_ne!(sampled[0], sampled[1]);
        for all in [epochs(None, 0.0), epochs(Some(1e9), 0.7)] {
            assert_eq!(all[1], Vec::from_iter(0..1000));
        }
    }
}
