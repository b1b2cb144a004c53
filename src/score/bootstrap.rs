//! The bootstrap estimates how far a score would move on another sample of documents.

use anyhow::Result;
use rand::Rng;
use rayon::prelude::*;

use super::report::{CountsByType, count_matches};
use super::{Report, Rule};
use crate::job::seed;

const DRAWS: usize = 2000;

/// Returns the middle 95% of the weighted F1 over samples of the documents, drawn with replacement. `lengths` has each
/// document's number of sentences, since mentions in one document succeed and fail together.
pub fn weighted_f1_interval(
    gold: &[Vec<String>],
    predicted: &[Vec<String>],
    lengths: impl IntoIterator<Item = usize>,
    rule: Rule,
) -> Result<[f64; 2]> {
    let (mut documents, mut end) = (Vec::new(), 0);
    for length in lengths {
        end += length;
        documents.push(count_matches(&gold[end - length..end], &predicted[end - length..end], rule)?);
    }
    let draw = |index: usize| {
        let (mut generator, mut sample) = (seed::generator(0, "bootstrap", index as u64), CountsByType::new());
        for _ in 0..documents.len() {
            for (kind, counts) in &documents[generator.random_range(0..documents.len())] {
                sample.entry(kind).or_default().add(counts);
            }
        }
        Report::of(&sample, rule).weighted.f1
    };
    let mut scores: Vec<f64> = (0..DRAWS).into_par_iter().map(draw).collect();
    scores.sort_by(f64::total_cmp);
    Ok([scores[DRAWS / 40], scores[DRAWS - 1 - DRAWS / 40]])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_the_binomial_one_and_widens_when_documents_fail_whole() {
        // Each mention is found or moved, so F1 is the share of right sentences: 80%, with a standard error of 2.
        let tags = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
        let gold = vec![tags("B-A O"); 400];
        let predicted: Vec<_> = (0..400).map(|at| tags(if at < 320 { "B-A O" } else { "O B-A" })).collect();
        let interval =
            |length| weighted_f1_interval(&gold, &predicted, vec![length; 400 / length], Rule::Strict).unwrap();
        let ([low, high], [grouped_low, grouped_high]) = (interval(1), interval(4));
        assert!((low - 76.1).abs() < 0.6 && (high - 83.9).abs() < 0.6, "{low} {high}");
        assert!((grouped_high - grouped_low - 15.7).abs() < 1.5, "{grouped_low} {grouped_high}");
    }
}
