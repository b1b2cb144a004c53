//! Measures how well a tagger's scores predict which of its mentions are right.

use std::fmt;

use serde::Serialize;

/// The scores from 0 to 1 are cut into this many equal bins.
const BINS: usize = 10;
const THRESHOLDS: [f32; 4] = [0.0, 0.5, 0.7, 0.9];

#[derive(Debug, Serialize)]
pub struct Reliability {
    /// The mean, over the mentions, of the gap between their bin's mean score and its share of right ones.
    pub expected_calibration_error: f64,
    pub cuts: Vec<ScoresAtThreshold>,
}

/// The precision and recall, in percent, of the mentions whose score is at least `least_score`.
#[derive(Debug, Serialize)]
pub struct ScoresAtThreshold {
    pub least_score: f32,
    pub precision: f64,
    pub recall: f64,
}

impl Reliability {
    /// Takes each predicted mention's score and whether it is right. `gold` is the number of gold mentions.
    pub fn of(mentions: &[(f32, bool)], gold: usize) -> Self {
        let mut gaps = [0.0; BINS];
        for &(score, is_right) in mentions {
            gaps[((score * BINS as f32) as usize).min(BINS - 1)] += f64::from(score) - f64::from(is_right);
        }
        let cut = |least_score| {
            let kept = Vec::from_iter(mentions.iter().filter(|(score, _)| *score >= least_score));
            let right = 100.0 * kept.iter().filter(|(_, is_right)| *is_right).count() as f64;
            ScoresAtThreshold {
                least_score,
                precision: right / kept.len().max(1) as f64,
                recall: right / gold.max(1) as f64,
            }
        };
        let error = gaps.iter().map(|gap| gap.abs()).sum::<f64>() / mentions.len().max(1) as f64;
        Reliability { expected_calibration_error: error, cuts: THRESHOLDS.map(cut).into() }
    }
}

impl fmt::Display for Reliability {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "score at least  precision  recall")?;
        for ScoresAtThreshold { least_score, precision, recall } in &self.cuts {
            writeln!(out, "{least_score:14.1}  {precision:9.2}  {recall:6.2}")?;
        }
        write!(out, "Expected calibration error, in {BINS} bins: {:.3}", self.expected_calibration_error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_of_opposite_sign_cancel_only_inside_a_bin() {
        let found = Reliability::of(&[(0.55, true), (0.55, false), (0.55, true), (1.0, false)], 8);
        assert!((found.expected_calibration_error - (0.35 + 1.0) / 4.0).abs() < 1e-6);
        let scores = Vec::from_iter(found.cuts.iter().map(|cut| (cut.precision, cut.recall)));
        assert_eq!(scores, [(50.0, 25.0), (50.0, 25.0), (0.0, 0.0), (0.0, 0.0)]);
    }
}
