//! A sentence's labels from the probabilities of its legal label sequences.

use rayon::prelude::*;

use super::Prediction;
use crate::nn::{Lattice, Posterior};
use crate::text::Post;

pub struct Decoder {
    lattice: Lattice,
    /// Each `B-` label, with the `I-` label of its type.
    kinds: Vec<(usize, usize)>,
    min_probability: Option<f64>,
}

struct Mention {
    probability: f64,
    start: usize,
    end: usize,
    labels: (usize, usize),
}

impl Decoder {
    /// `labels` are laid out as [`super::label_set`] gives them.
    pub fn new(labels: &[String], transitions: Option<&[f32]>, min_probability: Option<f64>) -> Self {
        let kinds = (1..labels.len()).step_by(2).map(|opening| (opening, opening + 1)).collect();
        Decoder { lattice: Lattice::new(labels, transitions), kinds, min_probability }
    }

    /// `scores` has a row for each word of `posts`.
    pub fn decode_posts(&self, posts: &[Post], mut scores: &[f32]) -> Vec<Vec<Prediction>> {
        let mut take = |words: usize| scores.split_off(..words * self.lattice.labels()).expect("each word has a row");
        let posts: Vec<Vec<_>> =
            posts.iter().map(|post| post.iter().map(|words| take(words.len())).collect()).collect();
        posts.par_iter().map(|post| post.iter().flat_map(|scores| self.decode(scores)).collect()).collect()
    }

    /// `scores` has a row for each word.
    pub fn decode(&self, scores: &[f32]) -> Vec<Prediction> {
        let posterior = self.lattice.posterior(scores, false);
        let path = match self.min_probability {
            Some(least) => self.likely_mentions(&posterior, least),
            None => posterior.best_path(),
        };
        let predict = |(word, label)| Prediction { label, probability: posterior.of(word, label).min(1.0) as f32 };
        path.into_iter().enumerate().map(predict).collect()
    }

    /// Labels the mentions whose own probability is at least `least`; of two that overlap, the likelier.
    fn likely_mentions(&self, posterior: &Posterior, least: f64) -> Vec<usize> {
        let mut mentions = Vec::new();
        for (start, &labels) in
            (0..posterior.words()).flat_map(|start| self.kinds.iter().map(move |kind| (start, kind)))
        {
            let (mut last, mut label, mut so_far) = (start, labels.0, posterior.of(start, labels.0));
            while so_far >= least {
                let goes_on = so_far * posterior.of_next(last, label, labels.1);
                if so_far - goes_on >= least {
                    mentions.push(Mention { probability: so_far - goes_on, start, end: last + 1, labels });
                }
                (last, label, so_far) = (last + 1, labels.1, goes_on);
            }
        }
        mentions.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        let mut path = vec![0; posterior.words()];
        for Mention { start, end, labels: (opening, inside), .. } in mentions {
            if path[start..end].iter().all(|label| *label == 0) {
                path[start..end].fill(inside);
                path[start] = opening;
            }
        }
        path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(probabilities: &[[f32; 5]], least: Option<f64>) -> Vec<usize> {
        let labels = ["O", "B-a", "I-a", "B-b", "I-b"].map(String::from);
        let scores: Vec<f32> = probabilities.as_flattened().iter().map(|share| share.ln()).collect();
        Decoder::new(&labels, None, least).decode(&scores).iter().map(|found| found.label).collect()
    }

    #[test]
    fn a_mention_is_kept_by_its_own_probability() {
        let doubtful = [[0.3, 0.36, 0.0, 0.34, 0.0]];
        assert_eq!([None, Some(0.4), Some(0.3)].map(|least| decode(&doubtful, least)), [[1], [0], [1]]);
        let outside_is_likeliest = [[0.55, 0.0, 0.0, 0.45, 0.0]];
        assert_eq!([None, Some(0.4)].map(|least| decode(&outside_is_likeliest, least)), [[0], [3]]);
    }

    #[test]
    fn of_overlapping_mentions_the_likelier_wins_and_neighbours_stay_apart() {
        let (opens, may_go_on) = ([0.0, 1.0, 0.0, 0.0, 0.0], [0.4, 0.0, 0.6, 0.0, 0.0]);
        assert_eq!(decode(&[opens, opens, may_go_on], Some(0.3)), [1, 1, 2]);
        assert_eq!(decode(&[opens, opens, may_go_on], Some(0.7)), [1, 0, 0]);
    }
}
