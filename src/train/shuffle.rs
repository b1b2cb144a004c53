//! Shuffles any number of items without storing their order.

use crate::job::seed;

/// Returns the position of `index` in the permutation of `0..count` that `key` picks.
pub fn shuffled(index: u64, count: u64, key: u64) -> u64 {
    // A Feistel network permutes a power of four; it is applied until it lands inside the range.
    let half = (count.next_power_of_two().ilog2()).div_ceil(2).max(1);
    let mask = (1 << half) - 1;
    let mut value = index;
    loop {
        for round in 0..4 {
            let (high, low) = (value >> half, value & mask);
            value = (low << half) | (high ^ (seed::derive(key, "order", (low << 2) | round) & mask));
        }
        if value < count {
            return value;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_item_comes_once_and_each_key_gives_another_order() {
        let order = |count, key| (0..count).map(|index| shuffled(index, count, key)).collect::<Vec<_>>();
        for count in (1..70).chain([1000, 4097]) {
            let mut found = order(count, count);
            found.sort_unstable();
            assert_eq!(found, Vec::from_iter(0..count));
        }
        assert_ne!(order(100, 1), order(100, 2));
    }
}
