//! Gaussian binning (Maddela and Xu, 2018) represents a number by its shares in a few evenly spaced bins.

use serde::{Deserialize, Serialize};

/// A bin's standard deviation, in bin widths.
const SPREAD: f32 = 0.5;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct GaussianBins {
    least: f32,
    most: f32,
}

impl GaussianBins {
    pub const COUNT: usize = 10;

    pub fn covering(values: impl IntoIterator<Item = f32>) -> Self {
        let ends = values.into_iter().map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (least, most) = ends.unwrap_or_default();
        GaussianBins { least, most }
    }

    /// Returns the value's share in each bin. They add up to 1. A value outside the range counts as its nearer end.
    pub fn shares(self, value: f32) -> [f32; Self::COUNT] {
        let place = ((value - self.least) / (self.most - self.least).max(1e-6)).clamp(0.0, 1.0) * Self::COUNT as f32;
        let weights = std::array::from_fn(|bin| (-0.5 * ((place - bin as f32 - 0.5) / SPREAD).powi(2).min(60.0)).exp());
        weights.map(|weight| weight / weights.iter().sum::<f32>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_add_up_and_peak_at_the_values_bin() {
        let bins = GaussianBins::covering([3.0, -10.0, 10.0]);
        for (value, peak) in [(-1e30, 0), (-9.0, 0), (-0.5, 4), (0.5, 5), (10.0, 9), (f32::INFINITY, 9)] {
            let shares = bins.shares(value);
            assert!((shares.iter().sum::<f32>() - 1.0).abs() < 1e-6);
            assert!(shares.iter().all(|share| *share <= shares[peak]), "{value}: {shares:?}");
        }
        let between = bins.shares(0.0);
        assert!(between[4] == between[5] && between[4] > 0.45);
        assert!(GaussianBins::covering([2.0]).shares(2.0).iter().all(|share| share.is_finite()));
    }
}
