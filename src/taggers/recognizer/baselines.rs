//! This is the token-frequency baseline of Table 5 in Tabassum et al. (2020).

use std::collections::BTreeMap;

/// A decision tree of one split, on how often a word occurs in the training sentences.
pub struct FrequencyThreshold {
    threshold: u64,
    /// The predictions for counts up to `threshold` and above it.
    answers: [bool; 2],
}

impl FrequencyThreshold {
    /// Takes each word's count and whether it is code, and finds the split with the fewest errors.
    pub fn fit(examples: impl IntoIterator<Item = (u64, bool)>) -> Self {
        let mut margins: BTreeMap<u64, i64> = BTreeMap::new();
        for (count, is_code) in examples {
            *margins.entry(count).or_default() += if is_code { 1 } else { -1 };
        }
        let total: i64 = margins.values().sum();
        let splits = margins.into_iter().scan(0, |below, (threshold, margin)| {
            *below += margin;
            Some((threshold, [*below, total - *below]))
        });
        let (threshold, margins) =
            splits.max_by_key(|(_, [below, above])| below.abs() + above.abs()).unwrap_or_default();
        FrequencyThreshold { threshold, answers: margins.map(|margin| margin > 0) }
    }

    pub fn is_code(&self, count: u64) -> bool {
        self.answers[usize::from(count > self.threshold)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_split_has_the_fewest_errors_in_either_direction() {
        for rare in [true, false] {
            let examples =
                [(1, rare), (1, rare), (1, !rare), (2, rare), (5, !rare), (9, !rare), (9, !rare), (20, rare)];
            let threshold = FrequencyThreshold::fit(examples);
            assert_eq!([0, 2, 3, 20].map(|count| threshold.is_code(count)), [rare, rare, !rare, !rare]);
        }
    }
}
