//! Estimates and applies the three discounts of modified Kneser-Ney (Chen and Goodman, 1998).

/// The amounts that are subtracted from a count of 0, 1, 2, and 3 or more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Discounts([f64; 4]);

impl Discounts {
    /// These discounts serve for text whose counts give no estimate, such as text without singletons.
    pub const FIXED: Discounts = Discounts([0.0, 0.5, 1.0, 1.5]);

    pub fn estimate(counts: impl Iterator<Item = u64>) -> Option<Self> {
        let mut seen = [0.0; 5];
        counts.filter(|count| *count < 5).for_each(|count| seen[count as usize] += 1.0);
        let scale = seen[1] / (seen[1] + 2.0 * seen[2]);
        let discount = |count: usize| {
            let amount = count as f64 - (count + 1) as f64 * scale * seen[count + 1] / seen[count];
            (amount > 0.0 && amount < count as f64).then_some(amount)
        };
        Some(Discounts([0.0, discount(1)?, discount(2)?, discount(3)?]))
    }

    fn of(self, count: u64) -> f64 {
        self.0[count.min(3) as usize]
    }

    /// Returns the distribution after one context, given the `counts` of everything that follows it.
    pub fn apply(self, counts: impl Iterator<Item = u64>) -> Discounted {
        let (total, freed) = counts.fold((0, 0.0), |(total, freed), count| (total + count, freed + self.of(count)));
        Discounted { discounts: self, total: total as f64, backoff: freed / total as f64 }
    }
}

/// The distribution after one context.
pub struct Discounted {
    discounts: Discounts,
    total: f64,
    /// The weight of the lower order.
    pub backoff: f64,
}

impl Discounted {
    /// Returns the interpolated log probability. `lower` is the probability under the lower order.
    pub fn log_probability(&self, count: u64, lower: f64) -> f32 {
        let probability = (count as f64 - self.discounts.of(count)) / self.total + self.backoff * lower;
        probability.log10().min(0.0) as f32
    }
}
