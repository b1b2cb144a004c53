//! The legal sequences of BIO labels: the best of them, and the probabilities of their parts.

/// A label's score counts as at most this far below its word's best, so that no path's weight underflows.
const DEEPEST_SCORE: f32 = -100.0;

/// A path's weight is the exponential of its words' scores and its transitions' scores. An `I-` label may only follow
/// a label of its own type.
pub struct Lattice {
    labels: usize,
    /// A row for each label that a transition leaves, and a last one for the start of a sentence. Illegal ones are 0.
    weights: Vec<f64>,
}

impl Lattice {
    /// `transitions` has a row for each label and one for the start. Without it, all legal transitions are alike.
    pub fn new(labels: &[String], transitions: Option<&[f32]>) -> Self {
        let kind = |label: usize| labels.get(label)?.split_once('-').map(|(_, kind)| kind);
        let weight = |at: usize| {
            let (from, to) = (at / labels.len(), at % labels.len());
            match labels[to].starts_with("I-") && kind(from) != kind(to) {
                true => 0.0,
                false => transitions.map_or(1.0, |scores| f64::from(scores[at]).exp()),
            }
        };
        Lattice { labels: labels.len(), weights: (0..(labels.len() + 1) * labels.len()).map(weight).collect() }
    }

    pub fn labels(&self) -> usize {
        self.labels
    }

    pub fn may_open(&self, label: usize) -> bool {
        self.weight(self.labels, label) > 0.0
    }

    pub(super) fn weight(&self, from: usize, to: usize) -> f64 {
        self.leaving(from)[to]
    }

    fn leaving(&self, from: usize) -> &[f64] {
        &self.weights[from * self.labels..][..self.labels]
    }

    /// `scores` has a row for each word. With `is_cut` they start inside a sentence, so any label may come first.
    pub fn posterior(&self, scores: &[f32], is_cut: bool) -> Posterior<'_> {
        let labels = self.labels;
        let (mut emissions, mut forward, mut log_total) = (Vec::<f64>::new(), Vec::<f64>::new(), 0.0);
        for row in scores.chunks_exact(labels) {
            let mut reach = vec![0.0; labels];
            match forward.rchunks_exact(labels).next() {
                None if is_cut => reach.fill(1.0),
                None => reach.copy_from_slice(self.leaving(labels)),
                Some(before) => before.iter().enumerate().for_each(|(from, share)| {
                    reach.iter_mut().zip(self.leaving(from)).for_each(|(sum, weight)| *sum += share * weight);
                }),
            }
            let most = row.iter().copied().fold(f32::MIN, f32::max);
            let weights: Vec<_> =
                row.iter().map(|score| f64::from((score - most).clamp(DEEPEST_SCORE, 0.0)).exp()).collect();
            let total = dot(&reach, &weights);
            forward.extend(reach.iter().zip(&weights).map(|(reach, weight)| reach * weight / total));
            emissions.extend(weights.iter().map(|weight| weight / total));
            log_total += f64::from(most) + total.ln();
        }
        let (mut backward, mut onward) = (vec![1.0; scores.len()], emissions.clone());
        for at in (0..scores.len().saturating_sub(labels)).rev() {
            backward[at] = dot(self.leaving(at % labels), &onward[(at / labels + 1) * labels..][..labels]);
            onward[at] *= backward[at];
        }
        Posterior { lattice: self, is_cut, emissions, forward, backward, onward, log_total }
    }
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

/// The forward-backward algorithm's tables for one sentence, with a row for each word, scaled against underflow.
pub struct Posterior<'a> {
    lattice: &'a Lattice,
    is_cut: bool,
    emissions: Vec<f64>,
    forward: Vec<f64>,
    backward: Vec<f64>,
    /// The emissions times `backward`.
    onward: Vec<f64>,
    log_total: f64,
}

impl Posterior<'_> {
    pub fn words(&self) -> usize {
        self.forward.len() / self.lattice.labels
    }

    /// The log of the summed weights of all paths.
    pub fn log_total(&self) -> f64 {
        self.log_total
    }

    /// The probability that `word` has `label`.
    pub fn of(&self, word: usize, label: usize) -> f64 {
        let at = word * self.lattice.labels + label;
        self.forward[at] * self.backward[at]
    }

    /// The probability that the word after `word` has the label `to`, given that `word` has `from`.
    pub fn of_next(&self, word: usize, from: usize, to: usize) -> f64 {
        let labels = self.lattice.labels;
        let onward = self.onward.get((word + 1) * labels + to).unwrap_or(&0.0);
        self.lattice.weight(from, to) * onward / self.backward[word * labels + from]
    }

    pub(super) fn expected_transitions(&self) -> Vec<f32> {
        let labels = self.lattice.labels;
        let mut sums = vec![0.0; (labels + 1) * labels];
        if !self.is_cut {
            sums[labels * labels..].copy_from_slice(&self.onward[..labels]);
        }
        for (before, onward) in self.forward.chunks_exact(labels).zip(self.onward.chunks_exact(labels).skip(1)) {
            for (sums, share) in sums.chunks_exact_mut(labels).zip(before) {
                sums.iter_mut().zip(onward).for_each(|(sum, onward)| *sum += share * onward);
            }
        }
        sums.iter().zip(&self.lattice.weights).map(|(sum, weight)| (sum * weight) as f32).collect()
    }

    /// The likeliest labels of a whole sentence, by Viterbi's algorithm.
    pub fn best_path(&self) -> Vec<usize> {
        let (lattice, labels) = (self.lattice, self.lattice.labels);
        // The weight of the best path to each label and, before the first word, to the start.
        let mut best = vec![0.0; labels + 1];
        best[labels] = 1.0;
        let (mut came_from, mut last) = (Vec::with_capacity(self.emissions.len()), 0);
        for emissions in self.emissions.chunks_exact(labels) {
            let arrive = |to| largest((0..=labels).map(|from| best[from] * lattice.weight(from, to)));
            let (origins, weights): (Vec<usize>, Vec<f64>) = (0..labels).map(arrive).unzip();
            let weights = weights.iter().zip(emissions).map(|(weight, emission)| weight * emission);
            let most;
            (last, most) = largest(weights.clone());
            best = weights.map(|weight| weight / most).chain([0.0]).collect();
            came_from.extend(origins);
        }
        let mut path = vec![0; self.words()];
        for (label, origins) in path.iter_mut().zip(came_from.chunks_exact(labels)).rev() {
            (*label, last) = (last, origins[last]);
        }
        path
    }
}

/// The first place of the largest weight, and that weight.
fn largest(weights: impl Iterator<Item = f64>) -> (usize, f64) {
    weights.enumerate().fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best })
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::job::seed;

    #[test]
    fn all_agrees_with_brute_force_over_the_legal_paths() {
        let labels = ["O", "B-a", "I-a", "B-b", "I-b"].map(String::from);
        for case in 0..120 {
            let (generator, words) = (&mut seed::generator(1, "lattice", case), case as u32 % 6);
            let mut random = |count| (0..count).map(|_| generator.random_range(-4.0..4.0)).collect::<Vec<f32>>();
            let (scores, transitions) = (random(5 * words), random(30));
            let weigh = |path: Vec<usize>| {
                let steps = [5].iter().chain(&path).zip(&path);
                let is_legal = steps.clone().all(|(from, to)| ![2, 4].contains(to) || [to - 1, *to].contains(from));
                let each = steps.zip(scores.chunks(5)).map(|((from, to), row)| transitions[from * 5 + to] + row[*to]);
                is_legal.then(|| (path.clone(), each.map(f64::from).sum::<f64>().exp()))
            };
            let spell = |code: usize| (0..words).map(|at| code / 5usize.pow(at) % 5).collect();
            let paths: Vec<_> = (0..5usize.pow(words)).map(spell).filter_map(weigh).collect();
            let mass = |keep: &dyn Fn(&[usize]) -> bool| -> f64 {
                paths.iter().filter(|(path, _)| keep(path)).map(|(_, weight)| weight).sum()
            };
            let lattice = Lattice::new(&labels, Some(&transitions));
            let (found, total) = (lattice.posterior(&scores, false), mass(&|_| true));
            assert!((found.log_total() - total.ln()).abs() < 1e-5);
            assert_eq!(found.best_path(), paths.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0);
            for (word, label) in (0..scores.len()).map(|at| (at / 5, at % 5)) {
                assert!((found.of(word, label) - mass(&|path| path[word] == label) / total).abs() < 1e-5);
                let both = mass(&|path| path[word..].starts_with(&[label, 2])) / total;
                assert!((found.of(word, label) * found.of_next(word, label, 2) - both).abs() < 1e-5);
            }
        }
    }

    #[test]
    fn a_long_sentence_of_extreme_scores_stays_finite_and_legal() {
        let lattice = Lattice::new(&["O", "B-a", "I-a"].map(String::from), None);
        let found = lattice.posterior(&[-9e3, -8e3, 9e3, 9e3, -9e3, -9e3].repeat(5000), false);
        assert!(found.log_total().is_finite() && (0..10_000).all(|word| found.of(word, 0).is_finite()));
        let path = found.best_path();
        assert!(path[0] != 2 && path.contains(&2) && path.windows(2).all(|pair| pair != [0, 2]));
    }
}
