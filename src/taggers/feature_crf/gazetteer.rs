//! Lists of names: the mentions in the training sentences, and the tags of a dump's questions.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::score::{Rule, spans};
use crate::taggers::LabelledPost;
use crate::text::Word;

const LONGEST_NAME: usize = 4;

/// What is known of each name, which is spelled as a tag is: in lower case, with hyphens between its words.
#[derive(Default, Serialize, Deserialize)]
pub struct Gazetteer(BTreeMap<String, String>);

fn spelled(words: &[Word]) -> String {
    Vec::from_iter(words.iter().map(|word| word.text.to_lowercase())).join("-")
}

impl Gazetteer {
    /// It knows how common each tag is.
    pub fn of_tags(counts: BTreeMap<String, u64>) -> Self {
        Gazetteer(
            counts
                .into_iter()
                .map(|(tag, count)| (tag.to_lowercase(), (count.max(1).ilog2() / 2).to_string()))
                .collect(),
        )
    }

    /// It knows each name's commonest type, and whether the name is a mention more often than not.
    pub fn of_mentions<'a>(posts: impl Iterator<Item = &'a LabelledPost<'a>> + Clone) -> Self {
        let sentences = posts.flat_map(|post| post.sentences.iter().zip(&post.tags));
        let mut kinds = BTreeMap::<String, BTreeMap<&str, usize>>::new();
        for (words, tags) in sentences.clone() {
            for span in spans(tags, Rule::Conlleval).into_iter().filter(|span| span.end - span.start <= LONGEST_NAME) {
                *kinds.entry(spelled(&words[span.start..span.end])).or_default().entry(span.kind).or_default() += 1;
            }
        }
        let mut uses = BTreeMap::<String, usize>::new();
        for name in sentences.flat_map(|(words, _)| stretches(words.len()).map(|stretch| spelled(&words[stretch]))) {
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

    /// Each name in the sentence, with what is known of it.
    pub fn matches<'a>(&'a self, words: &'a [Word]) -> impl Iterator<Item = (Range<usize>, &'a str)> {
        stretches(words.len())
            .filter_map(|stretch| Some((stretch.clone(), self.0.get(&spelled(&words[stretch]))?.as_str())))
    }
}

fn stretches(words: usize) -> impl Iterator<Item = Range<usize>> {
    (0..words).flat_map(move |start| (start + 1..=words.min(start + LONGEST_NAME)).map(move |end| start..end))
}
