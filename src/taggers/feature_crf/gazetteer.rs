//! A gazetteer lists names: the mentions in the training sentences, or the tags of a dump's questions.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::score::{Rule, spans};
use crate::taggers::LabelledPost;
use crate::text::Word;

const LONGEST_NAME: usize = 4;

/// A map from each name to its feature value. Names are spelled like tags: in lower case, with hyphens between words.
#[derive(Default, Serialize, Deserialize)]
pub struct Gazetteer(BTreeMap<String, String>);

fn spelled(words: &[Word]) -> String {
    Vec::from_iter(words.iter().map(|word| word.text.to_lowercase())).join("-")
}

impl Gazetteer {
    /// Maps each tag to a bucket of its frequency.
    pub fn of_tags(counts: BTreeMap<String, u64>) -> Self {
        Gazetteer(
            counts
                .into_iter()
                .map(|(tag, count)| (tag.to_lowercase(), (count.max(1).ilog2() / 2).to_string()))
                .collect(),
        )
    }

    /// Maps each name to its commonest type, and to whether it is a mention more often than not.
    pub fn of_mentions<'a>(posts: impl Iterator<Item = &'a LabelledPost<'a>> + Clone) -> Self {
        let sentences = posts.flat_map(|post| post.sentences.iter().zip(&post.tags));
        let mut kinds = BTreeMap::<String, BTreeMap<&str, usize>>::new();
        for (words, tags) in sentences.clone() {
            for span in spans(tags, Rule::Conlleval).into_iter().filter(|span| span.end - span.start <= LONGEST_NAME) {
                *kinds.entry(spelled(&words[span.start..span.end])).or_default().entry(span.kind).or_default() += 1;
            }
        }
        let mut uses = BTreeMap::<String, usize>::new();
        for name in sentences.flat_map(|(words, _)| name_ranges(words.len()).map(|range| spelled(&words[range]))) {
            if kinds.contains_key(&name) {
                *uses.entry(name).or_default() += 1;
            }
        }
        let known = |(name, kinds): (String, BTreeMap<&str, usize>)| {
            let (kind, count) = kinds.into_iter().max_by_key(|(_, count)| *count)?;
            let how_often = if 2 * count > uses[&name] { "mostly" } else { "sometimes" };
            Some((name, format!("{how_often} {kind}")))
        };
        Gazetteer(kinds.into_iter().filter_map(known).collect())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Returns the range and the feature value of each known name in the sentence.
    pub fn matches<'a>(&'a self, words: &'a [Word]) -> impl Iterator<Item = (Range<usize>, &'a str)> {
        name_ranges(words.len())
            .filter_map(|range| Some((range.clone(), self.0.get(&spelled(&words[range]))?.as_str())))
    }
}

/// Returns every range of a sentence's words that is short enough to be a name.
fn name_ranges(words: usize) -> impl Iterator<Item = Range<usize>> {
    (0..words).flat_map(move |start| (start + 1..=words.min(start + LONGEST_NAME)).map(move |end| start..end))
}
