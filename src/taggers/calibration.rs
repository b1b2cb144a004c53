//! Platt scaling turns a mention's probability into a score that estimates how often such mentions are right.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// With fewer mentions than this, a fit would be mostly noise.
pub(super) const MIN_MENTIONS: usize = 200;
/// Probabilities are kept this far from 0 and 1, where f32 has no digits left.
const MARGIN: f64 = 1e-6;
/// The weight of a prior that pulls the fit towards the identity, so that it stays finite if no mention is wrong.
const PRIOR: f64 = 1.0;
const STEPS: usize = 100;

/// A linear map from the log-odds of the model's probability to the log-odds of the score.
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

    /// Fits a logistic regression by Newton's method, given each mention's probability and whether it is right. Returns
    /// `None` if there are too few mentions, or if the slope is not positive.
    pub(super) fn fit(mentions: &[(f32, bool)]) -> Option<Self> {
        // Starting from a flat line keeps the steps from overshooting.
        let mut line = Calibration { slope: 0.0, intercept: 0.0 };
        for _ in 0..STEPS {
            let (mut slope_gradient, mut intercept_gradient) = (PRIOR * (line.slope - 1.0), PRIOR * line.intercept);
            let (mut slopes, mut mixed, mut intercepts) = (PRIOR, 0.0, PRIOR);
            for &(probability, is_right) in mentions {
                let (odds, score) = (log_odds(probability.into()), line.apply(probability.into()));
                let (error, variance) = (score - f64::from(is_right), score * (1.0 - score));
                (slope_gradient, intercept_gradient) = (slope_gradient + error * odds, intercept_gradient + error);
                (slopes, mixed) = (slopes + variance * odds * odds, mixed + variance * odds);
                intercepts += variance;
            }
            let determinant = slopes * intercepts - mixed * mixed;
            line.slope -= (intercepts * slope_gradient - mixed * intercept_gradient) / determinant;
            line.intercept -= (slopes * intercept_gradient - mixed * slope_gradient) / determinant;
        }
        (mentions.len() >= MIN_MENTIONS && line.slope > 0.0).then_some(line)
    }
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
        let found = Calibration::fit(&[(1.0, true), (0.7, true)].repeat(MIN_MENTIONS)).unwrap();
        assert!((0.9..1.0).contains(&found.apply(0.7)));
    }
}
