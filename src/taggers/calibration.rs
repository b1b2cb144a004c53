//! Platt scaling, which makes a mention's score the share of such mentions that are right.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::folder::{self, TaggerMetadata};
use super::{LabelledPost, Tagger, sentences};
use crate::nn::Runtime;
use crate::score::{Rule, spans};

/// With fewer mentions than this, a fit would be mostly noise.
const FEWEST_MENTIONS: usize = 200;
/// Probabilities are kept this far from 0 and 1, where f32 has no digits left.
const MARGIN: f64 = 1e-6;
/// The weight of a prior that pulls the fit towards changing nothing, so that it stays finite if no mention is wrong.
const PRIOR: f64 = 1.0;
const STEPS: usize = 100;

/// A straight line from the log-odds of the model's own probability to those of the score.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    slope: f64,
    intercept: f64,
}

fn log_odds(probability: f64) -> f64 {
    let bounded = probability.clamp(MARGIN, 1.0 - MARGIN);
    (bounded / (1.0 - bounded)).ln()
}

impl Calibration {
    pub(super) fn check(self) -> Result<()> {
        ensure!(self.slope > 0.0, "calibration.slope must be above 0");
        Ok(())
    }

    pub(super) fn apply(self, probability: f64) -> f64 {
        1.0 / (1.0 + (-self.slope * log_odds(probability) - self.intercept).exp())
    }

    /// Logistic regression by Newton's method. Each mention has its probability, and whether it is right.
    fn fit(mentions: &[(f32, bool)]) -> Option<Self> {
        // From a flat line, the steps cannot overshoot.
        let mut line = Calibration { slope: 0.0, intercept: 0.0 };
        for _ in 0..STEPS {
            let (mut to_slope, mut to_intercept) = (PRIOR * (line.slope - 1.0), PRIOR * line.intercept);
            let (mut slopes, mut mixed, mut intercepts) = (PRIOR, 0.0, PRIOR);
            for &(probability, is_right) in mentions {
                let (odds, score) = (log_odds(probability.into()), line.apply(probability.into()));
                let (error, variance) = (score - f64::from(is_right), score * (1.0 - score));
                (to_slope, to_intercept) = (to_slope + error * odds, to_intercept + error);
                (slopes, mixed) = (slopes + variance * odds * odds, mixed + variance * odds);
                intercepts += variance;
            }
            let determinant = slopes * intercepts - mixed * mixed;
            line.slope -= (intercepts * to_slope - mixed * to_intercept) / determinant;
            line.intercept -= (slopes * to_intercept - mixed * to_slope) / determinant;
        }
        (mentions.len() >= FEWEST_MENTIONS && line.slope > 0.0).then_some(line)
    }
}

/// The score of each mention that `tagger` finds in `posts`, and whether the gold tags have that mention.
pub fn scored_mentions(tagger: &dyn Tagger, posts: &[LabelledPost]) -> Result<Vec<(f32, bool)>> {
    let (predictions, mut mentions) = (tagger.tag(&sentences(posts))?.concat(), Vec::new());
    let mut rest = &predictions[..];
    for gold in posts.iter().flat_map(|post| &post.tags) {
        let own = rest.split_off(..gold.len()).expect("there is a prediction for each word");
        let tags = Vec::from_iter(own.iter().map(|word| tagger.labels()[word.label].as_str()));
        let gold =
            BTreeSet::from_iter(spans(gold, Rule::Conlleval).iter().map(|span| (span.start, span.end, span.kind)));
        for span in spans(&tags, Rule::Conlleval) {
            mentions.push((own[span.start].probability, gold.contains(&(span.start, span.end, span.kind))));
        }
    }
    Ok(mentions)
}

/// Fits the scores of the tagger in `folder` to posts that it has not learnt from, if they have enough mentions.
pub fn calibrate(folder: &Path, held_out: &[LabelledPost], runtime: Runtime) -> Result<()> {
    if held_out.iter().flat_map(|post| &post.tags).map(|tags| spans(tags, Rule::Conlleval).len()).sum::<usize>()
        < FEWEST_MENTIONS
    {
        return Ok(());
    }
    let mut description = TaggerMetadata::read(folder)?;
    description.tagger_config.calibration = None;
    description.tagger_config.calibration =
        Calibration::fit(&scored_mentions(&*folder::open(folder, &description, runtime)?, held_out)?);
    description.rewrite(folder)
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::job::seed;

    #[test]
    fn the_fit_finds_the_line_that_made_the_data() {
        for (case, (slope, intercept)) in (0..).zip([(0.4, -0.7), (1.0, 0.0), (1.6, 0.5)]) {
            let (truth, mut generator) = (Calibration { slope, intercept }, seed::generator(1, "calibration", case));
            let mut mention = |_| {
                let probability = 1.0 / (1.0 + generator.random_range(-9.0..2.0f64).exp());
                (probability as f32, generator.random::<f64>() < truth.apply(probability))
            };
            let found = Calibration::fit(&Vec::from_iter((0..20_000).map(&mut mention))).unwrap();
            assert!((found.slope - slope).abs() < 0.08 && (found.intercept - intercept).abs() < 0.08, "{found:?}");
        }
    }

    #[test]
    fn few_mentions_give_no_fit_and_faultless_ones_a_finite_one() {
        assert!(Calibration::fit(&[(0.9, true), (0.6, false)]).is_none());
        let found = Calibration::fit(&[(1.0, true), (0.7, true)].repeat(FEWEST_MENTIONS)).unwrap();
        assert!((0.9..1.0).contains(&found.apply(0.7)));
    }
}
