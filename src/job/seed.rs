//! Derives randomness from the job's seed, a purpose and an index, so that no generator's state needs to be saved.

use rand::SeedableRng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub type Generator = rand_chacha::ChaCha8Rng;

pub fn derive(seed: u64, purpose: &str, index: u64) -> u64 {
    xxh3_64_with_seed(&index.to_le_bytes(), xxh3_64_with_seed(purpose.as_bytes(), seed))
}

pub fn generator(seed: u64, purpose: &str, index: u64) -> Generator {
    Generator::seed_from_u64(derive(seed, purpose, index))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::RngCore;

    use super::*;

    #[test]
    fn a_stream_depends_on_each_argument_and_on_nothing_else() {
        let mut firsts = BTreeSet::new();
        for (seed, index) in (0..8).flat_map(|seed| (0..8).map(move |index| (seed, index))) {
            for purpose in ["masks", "order"] {
                let first = generator(seed, purpose, index).next_u64();
                assert_eq!(first, generator(seed, purpose, index).next_u64());
                assert!(firsts.insert(first));
            }
        }
    }
}
