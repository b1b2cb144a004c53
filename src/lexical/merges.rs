//! This is the merge loop of byte-pair encoding. A merge visits only the words that hold its pair.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use foldhash::HashMap;

type Pair = (u32, u32);

pub(super) struct Merger {
    /// The pieces of all words, end to end. A word shrinks in its place.
    pieces: Vec<u32>,
    words: Vec<(Range<usize>, u64)>,
    pairs: Pairs,
    /// Each pair is here with at least its current count. A stale count is corrected when it reaches the top.
    heap: BinaryHeap<(u64, Reverse<Pair>)>,
}

#[derive(Default)]
struct Pairs(HashMap<Pair, Occurrences>);

#[derive(Default)]
struct Occurrences {
    count: u64,
    /// The words that hold the pair, and some that no longer do.
    words: Vec<u32>,
}

impl Pairs {
    fn add(&mut self, pair: Pair, word: u32, count: u64) {
        let occurrences = self.0.entry(pair).or_default();
        occurrences.count += count;
        if occurrences.words.last() != Some(&word) {
            occurrences.words.push(word);
        }
    }

    fn subtract(&mut self, pair: Pair, count: u64) {
        if let Entry::Occupied(mut occurrences) = self.0.entry(pair) {
            occurrences.get_mut().count -= count;
            if occurrences.get().count == 0 {
                occurrences.remove();
            }
        }
    }

    fn heap_entry(&self, pair: Pair) -> Option<(u64, Reverse<Pair>)> {
        Some((self.0.get(&pair)?.count, Reverse(pair)))
    }
}

impl Merger {
    /// Takes each word's pieces and its count.
    pub fn new(counted: impl Iterator<Item = (Vec<u32>, u64)>) -> Self {
        let (mut pieces, mut words, mut pairs) = (Vec::new(), Vec::new(), Pairs::default());
        for ((word, count), index) in counted.zip(0..) {
            word.windows(2).for_each(|pair| pairs.add((pair[0], pair[1]), index, count));
            words.push((pieces.len()..pieces.len() + word.len(), count));
            pieces.extend(word);
        }
        let heap = pairs.0.keys().filter_map(|pair| pairs.heap_entry(*pair)).collect();
        Merger { pieces, words, pairs, heap }
    }

    /// Returns the commonest pair and its count. A tie goes to the pair with the lowest ids.
    pub fn commonest(&mut self) -> Option<(Pair, u64)> {
        loop {
            let top @ (count, Reverse(pair)) = *self.heap.peek()?;
            let present = self.pairs.heap_entry(pair);
            if present == Some(top) {
                return Some((pair, count));
            }
            self.heap.pop();
            self.heap.extend(present);
        }
    }

    /// Replaces `pair` with `joined` in every word, from left to right.
    pub fn merge(&mut self, pair: Pair, joined: u32) {
        let mut grown = foldhash::HashSet::default();
        for index in self.pairs.0.remove(&pair).unwrap_or_default().words {
            let (range, count) = &mut self.words[index as usize];
            let word = &mut self.pieces[range.clone()];
            let mut replace = |old: Pair, new: Pair| {
                self.pairs.subtract(old, *count);
                self.pairs.add(new, index, *count);
                grown.insert(new);
            };
            let (mut read, mut written) = (0, 0);
            while read < word.len() {
                if word[read..].starts_with(&[pair.0, pair.1]) {
                    if let Some(&before) = word[..written].last() {
                        replace((before, pair.0), (before, joined));
                    }
                    if let Some(&after) = word.get(read + 2) {
                        replace((pair.1, after), (joined, after));
                    }
                    word[written] = joined;
                    read += 2;
                } else {
                    word[written] = word[read];
                    read += 1;
                }
                written += 1;
            }
            range.end = range.start + written;
        }
        self.heap.extend(grown.into_iter().filter_map(|pair| self.pairs.heap_entry(pair)));
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn commonest_by_recounting(words: &[(Vec<u32>, u64)]) -> Option<(Pair, u64)> {
        let mut counts = HashMap::<Pair, u64>::default();
        for (word, count) in words {
            word.windows(2).for_each(|pair| *counts.entry((pair[0], pair[1])).or_default() += count);
        }
        counts.into_iter().max_by_key(|&(pair, count)| (count, Reverse(pair)))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_merge_is_that_of_a_full_recount(mut words in vec((vec(0..3u32, 1..10), 1..4u64), 1..10)) {
            words.iter_mut().for_each(|(_, count)| *count <<= 31);
            let mut merger = Merger::new(words.iter().cloned());
            for joined in 3.. {
                prop_assert_eq!(merger.commonest(), commonest_by_recounting(&words));
                let Some((pair, _)) = merger.commonest() else { break };
                merger.merge(pair, joined);
                for (word, _) in &mut words {
                    while let Some(at) = word.windows(2).position(|found| found == [pair.0, pair.1]) {
                        word.splice(at..at + 2, [joined]);
                    }
                }
            }
        }
    }
}
