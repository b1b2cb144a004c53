//! Measures how many of the sentences to be scored a model has already seen in training.

use std::collections::HashSet;
use std::fmt;

use indicatif::HumanCount;

use super::{Rule, spans};
use crate::text::{Post, Word};

/// The overlap of a split with the training data. Each pair is the number that training also has, and the total.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Overlap {
    pub sentences: [u64; 2],
    pub mentions: [u64; 2],
}

impl Overlap {
    /// Compares `scored` with `train`. `gold` has the tags of each sentence of `scored`.
    pub fn of(train: &[Post], scored: &[Post], gold: &[Vec<String>]) -> Self {
        // A copy stays the same sentence in another letter case, or cut into other tokens.
        let spelling = |words: &Vec<Word>| words.iter().map(|word| word.text.to_lowercase()).collect::<String>();
        let seen: HashSet<String> = train.iter().flatten().map(spelling).collect();
        let mut overlap = Overlap::default();
        for (words, tags) in scored.iter().flatten().zip(gold) {
            let (is_seen, mentions) = (seen.contains(&spelling(words)), spans(tags, Rule::Conlleval).len() as u64);
            for ([shared, all], amount) in [(&mut overlap.sentences, 1), (&mut overlap.mentions, mentions)] {
                *shared += if is_seen { amount } else { 0 };
                *all += amount;
            }
        }
        overlap
    }

    pub fn is_empty(&self) -> bool {
        self.sentences[0] == 0
    }

    /// Returns whether a score would mostly measure memorization.
    pub fn is_majority(&self) -> bool {
        [self.sentences, self.mentions].iter().any(|[shared, all]| 2 * shared > *all)
    }
}

impl fmt::Display for Overlap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [[sentences, all_sentences], [mentions, all_mentions]] =
            [self.sentences, self.mentions].map(|pair| pair.map(HumanCount));
        write!(
            out,
            "{sentences} of {all_sentences} sentences, with {mentions} of {all_mentions} mentions, \
             are also in the training data"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Words that start with a capital are mentions.
    fn overlap(train: &[&'static str], scored: &[&'static str]) -> Overlap {
        let words = |sentence: &&'static str| sentence.split(' ').map(|text| Word { text, in_code: false }).collect();
        let tag = |word: &str| if word.starts_with(char::is_uppercase) { "B-X" } else { "O" }.to_owned();
        let gold = Vec::from_iter(scored.iter().map(|sentence| sentence.split(' ').map(tag).collect()));
        Overlap::of(&[train.iter().map(words).collect()], &[scored.iter().map(words).collect()], &gold)
    }

    #[test]
    fn most_of_the_sentences_or_of_the_mentions_is_too_much() {
        let train = ["thanks !", "use c # here"];
        let few = overlap(&train, &["thanks !", "try Go"]);
        assert_eq!(few.to_string(), "1 of 2 sentences, with 0 of 1 mentions, are also in the training data");
        assert!(!few.is_majority() && !few.is_empty() && overlap(&train, &["try Go"]).is_empty());
        assert!(overlap(&train, &["thanks !", "thanks !", "try Go"]).is_majority());
        assert!(overlap(&train, &["use C# here", "no", "yes"]).is_majority());
    }
}
