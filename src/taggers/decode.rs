//! Decodes a sentence's labels from the probabilities of its legal label sequences.

use rayon::prelude::*;

use super::soft_labels::{self, TeacherOutput};
use super::{Calibration, Prediction, TaggerConfig};
use crate::nn::{Lattice, Posterior};
use crate::text::Post;

pub struct Decoder {
    lattice: Lattice,
    /// Pairs each `B-` label with the `I-` label of its type.
    kinds: Vec<(usize, usize)>,
    min_probability: Option<f64>,
    calibration: Option<Calibration>,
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
        Decoder { lattice: Lattice::new(labels, transitions), kinds, min_probability, calibration: None }
    }

    pub fn of(labels: &[String], transitions: Option<&[f32]>, config: TaggerConfig) -> Self {
        Decoder { calibration: config.calibration, ..Decoder::new(labels, transitions, config.min_probability) }
    }

    /// `scores` has a row for each word of `posts`.
    pub fn decode_posts(&self, posts: &[Post], scores: &[f32]) -> Vec<Vec<Prediction>> {
        let posts = self.by_sentence(posts, scores);
        posts.par_iter().map(|post| post.iter().flat_map(|scores| self.decode(scores)).collect()).collect()
    }

    /// Decodes as [`Self::decode_posts`] does, and adds soft labels for the words whose label is uncertain.
    pub fn teach_posts(&self, posts: &[Post], scores: &[f32]) -> Vec<TeacherOutput> {
        let teach = |post: &Vec<&[f32]>| {
            let mut output = TeacherOutput::default();
            for posterior in post.iter().map(|scores| self.lattice.posterior(scores, false)) {
                for (word, label) in self.path(&posterior).into_iter().enumerate() {
                    let probabilities = (0..self.lattice.labels()).map(|label| posterior.of(word, label) as f32);
                    if posterior.of(word, label) < soft_labels::CERTAIN {
                        output.soft_labels.extend(soft_labels::of_word(output.labels.len(), probabilities));
                    }
                    output.labels.push(label);
                }
            }
            output
        };
        self.by_sentence(posts, scores).par_iter().map(teach).collect()
    }

    fn by_sentence<'s>(&self, posts: &[Post], mut scores: &'s [f32]) -> Vec<Vec<&'s [f32]>> {
        let mut take = |words: usize| scores.split_off(..words * self.lattice.labels()).expect("each word has a row");
        posts.iter().map(|post| post.iter().map(|words| take(words.len())).collect()).collect()
    }

    /// `scores` has a row for each word.
    pub fn decode(&self, scores: &[f32]) -> Vec<Prediction> {
        let posterior = self.lattice.posterior(scores, false);
        let (path, mut predictions) = (self.path(&posterior), Vec::with_capacity(posterior.words()));
        let is_inside = |label: usize| label > 0 && label.is_multiple_of(2);
        // Each run is a whole mention, or one word outside any.
        for run in path.chunk_by(|_, next| is_inside(*next)) {
            let probability = self.probability(&posterior, predictions.len(), run) as f32;
            predictions.extend(run.iter().map(|&label| Prediction { label, probability }));
        }
        predictions
    }

    fn path(&self, posterior: &Posterior) -> Vec<usize> {
        match self.min_probability {
            Some(least) => self.likely_mentions(posterior, least),
            None => posterior.best_path(),
        }
    }

    /// Returns the probability that the words from `start` on have `labels` and, for a mention, that it ends there.
    fn probability(&self, posterior: &Posterior, start: usize, labels: &[usize]) -> f64 {
        let (first, last) = (posterior.of(start, labels[0]), labels.len() - 1);
        if labels[0] == 0 {
            return first.min(1.0);
        }
        let steps = (start..).zip(labels.windows(2)).map(|(word, pair)| posterior.of_next(word, pair[0], pair[1]));
        let ends = 1.0 - posterior.of_next(start + last, labels[last], labels[0] + 1);
        let own = (first * steps.product::<f64>() * ends).clamp(0.0, 1.0);
        self.calibration.map_or(own, |calibration| calibration.apply(own))
    }

    /// Labels the mentions whose own probability is at least `least`. Of two that overlap, the likelier wins.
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
    fn each_word_of_a_mention_has_the_probability_of_its_span_and_type() {
        let labels = ["O", "B-a", "I-a"].map(String::from);
        let scores = [0.0, 1.0, 0.0, 0.2, 0.0, 0.8, 0.75, 0.0, 0.25].map(f32::ln);
        let found = Decoder::new(&labels, None, None).decode(&scores);
        assert_eq!(Vec::from_iter(found.iter().map(|word| word.label)), [1, 2, 0]);
        // The legal paths weigh 0.15 (B O O), 0.6 (B I O) and 0.2 (B I I).
        assert!(found[..2].iter().all(|word| (word.probability - 0.6 / 0.95).abs() < 1e-5), "{found:?}");
    }

    #[test]
    fn of_overlapping_mentions_the_likelier_wins_and_neighbours_stay_apart() {
        let (opens, may_go_on) = ([0.0, 1.0, 0.0, 0.0, 0.0], [0.4, 0.0, 0.6, 0.0, 0.0]);
        assert_eq!(decode(&[opens, opens, may_go_on], Some(0.3)), [1, 1, 2]);
        assert_eq!(decode(&[opens, opens, may_go_on], Some(0.7)), [1, 0, 0]);
    }
}
