//! The likeliest labels of a sentence in which each `I-` continues a mention of its own type.

use super::Prediction;

pub struct Decoder {
    /// For each `I-` label, the `B-` label of its type. Other labels may follow any.
    openers: Vec<Option<usize>>,
}

impl Decoder {
    pub fn new(labels: &[String]) -> Self {
        let opener = |label: &String| {
            let opening = format!("B-{}", label.strip_prefix("I-")?);
            labels.iter().position(|other| *other == opening)
        };
        Decoder { openers: labels.iter().map(opener).collect() }
    }

    /// `probabilities` has a row of the labels' probabilities for each word.
    pub fn decode(&self, probabilities: &[f32]) -> Vec<Prediction> {
        let count = self.openers.len();
        let likeliest = |scores: &[f64]| (0..count).rev().max_by(|a, b| scores[*a].total_cmp(&scores[*b])).unwrap_or(0);
        // The likelihood of the best path to each label, scaled so that the best of all is 1.
        let (mut scores, mut next) = (vec![0.0; count], vec![0.0; count]);
        let mut came_from = Vec::with_capacity(probabilities.len());
        let mut best = 0;
        for row in probabilities.chunks_exact(count) {
            for (label, opener) in self.openers.iter().enumerate() {
                let (from, score) = match *opener {
                    Some(opener) if scores[opener] >= scores[label] => (opener, scores[opener]),
                    Some(_) => (label, scores[label]),
                    None => (best, 1.0),
                };
                came_from.push(from);
                next[label] = score * f64::from(row[label]);
            }
            best = likeliest(&next);
            scores.iter_mut().zip(&next).for_each(|(score, likelihood)| *score = likelihood / next[best]);
        }
        let mut predictions = Vec::with_capacity(probabilities.len() / count);
        for (row, came_from) in probabilities.chunks_exact(count).zip(came_from.chunks_exact(count)).rev() {
            predictions.push(Prediction { label: best, probability: row[best] });
            best = came_from[best];
        }
        predictions.reverse();
        predictions
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::job::seed;

    #[test]
    fn finds_the_best_legal_path_that_brute_force_finds() {
        let labels = ["O", "B-a", "I-a", "B-b", "I-b"].map(String::from);
        let is_legal = |path: &Vec<usize>| {
            let follows = |at: usize| at > 0 && labels[path[at - 1]].get(2..) == labels[path[at]].get(2..);
            (0..path.len()).all(|at| !labels[path[at]].starts_with("I-") || follows(at))
        };
        for case in 0..200 {
            let (generator, words) = (&mut seed::generator(1, "decode", case), case as u32 % 6);
            let table: Vec<f32> = (0..5 * words).map(|_| generator.random_range(0.01..1.0)).collect();
            let likelihood = |path: &Vec<usize>| {
                path.iter().zip(table.chunks(5)).map(|(label, row)| f64::from(row[*label])).product::<f64>()
            };
            let paths =
                (0..5usize.pow(words)).map(|code| (0..words).map(|at| code / 5usize.pow(at) % 5).collect::<Vec<_>>());
            let best = paths.filter(is_legal).max_by(|a, b| likelihood(a).total_cmp(&likelihood(b))).unwrap();
            assert_eq!(Vec::from_iter(Decoder::new(&labels).decode(&table).iter().map(|found| found.label)), best);
        }
    }
}
