//! Labelled posts carry a corpus's BIO tags, which this module converts to a tagger's label indices.

use std::collections::{BTreeMap, BTreeSet};

use super::{SoftLabel, TeacherOutput};
use crate::score::{Rule, spans};
use crate::sources::labelled::LabelledCorpus;
use crate::text::{Post, Word};

/// A flag for each word of a post.
pub type WordFlags = Vec<bool>;

/// Encodes a word's flag as two features.
pub(super) fn one_hot(flag: bool) -> [f32; 2] {
    [f32::from(!flag), f32::from(flag)]
}

/// A post with a list of BIO tags for each sentence.
#[derive(Clone)]
pub struct LabelledPost<'a> {
    pub sentences: Post<'a>,
    pub tags: Vec<Vec<String>>,
    /// A row for each word, for a classifier that takes features.
    pub features: Vec<f32>,
    /// The features of the post without its markup. Only training needs them.
    pub plain_features: Vec<f32>,
    /// A teacher's probabilities for uncertain words, in word order. Their labels index the student's labels.
    pub soft_labels: Vec<SoftLabel>,
    /// How often an epoch uses the post. The fractional part is the probability of one more use.
    pub weight: f64,
}

impl Default for LabelledPost<'_> {
    fn default() -> Self {
        let (features, plain_features) = (Vec::new(), Vec::new());
        LabelledPost { sentences: vec![], tags: vec![], features, plain_features, soft_labels: vec![], weight: 1.0 }
    }
}

impl<'a> LabelledPost<'a> {
    pub fn all(corpus: &'a LabelledCorpus) -> Vec<Self> {
        let posts = LabelledPost::of(corpus.posts(), corpus.tags()).into_iter().enumerate();
        posts.map(|(at, post)| LabelledPost { weight: corpus.weight(at), ..post }).collect()
    }

    /// Pairs `posts` with `tags`, which has a list for each of their sentences.
    pub fn of(posts: Vec<Post<'a>>, tags: &[Vec<String>]) -> Vec<Self> {
        let mut tags = tags.iter().cloned();
        let labelled = |sentences: Post<'a>| LabelledPost {
            tags: tags.by_ref().take(sentences.len()).collect(),
            sentences,
            ..Default::default()
        };
        posts.into_iter().map(labelled).collect()
    }

    /// Labels a post with the output of a teacher whose labels are `labels`.
    pub fn from_teacher(sentences: Post<'a>, output: TeacherOutput, labels: &[String]) -> Self {
        let mut tags = output.labels.into_iter().map(|label| labels[label].clone());
        let tags = sentences.iter().map(|words| tags.by_ref().take(words.len()).collect()).collect();
        LabelledPost { sentences, tags, soft_labels: output.soft_labels, ..Default::default() }
    }

    pub fn words(&self) -> impl Iterator<Item = Word<'a>> {
        self.sentences.iter().flatten().copied()
    }

    /// Gives every mention the type `name`.
    pub fn merge_types(&mut self, name: &str) {
        for tags in &mut self.tags {
            let mentions: Vec<_> = spans(tags, Rule::Conlleval).iter().map(|span| span.start..span.end).collect();
            for mention in mentions {
                tags[mention.clone()].fill(format!("I-{name}"));
                tags[mention.start] = format!("B-{name}");
            }
        }
    }

    /// Returns whether each word lies in a gold mention.
    pub fn entity_flags(&self) -> WordFlags {
        self.tags.iter().flatten().map(|tag| tag != "O").collect()
    }
}

/// Returns a copy of the post in which no word is marked as code.
pub fn without_markup<'a>(post: &Post<'a>) -> Post<'a> {
    post.iter().map(|words| words.iter().map(|word| Word { in_code: false, ..*word }).collect()).collect()
}

/// Returns the posts without their tags.
pub fn sentences<'a>(posts: &[LabelledPost<'a>]) -> Vec<Post<'a>> {
    posts.iter().map(|post| post.sentences.clone()).collect()
}

pub fn gold_tags(posts: &[LabelledPost]) -> Vec<Vec<String>> {
    posts.iter().flat_map(|post| &post.tags).cloned().collect()
}

pub fn word_counts(posts: &[LabelledPost]) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    posts.iter().flat_map(LabelledPost::words).for_each(|word| *counts.entry(word.text.to_owned()).or_default() += 1);
    counts
}

/// Returns `O`, and then `B-` and `I-` for each type in `tags`, sorted by name.
pub fn label_set(tags: &[Vec<String>]) -> Vec<String> {
    let kinds: BTreeSet<&str> =
        tags.iter().flat_map(|tags| spans(tags, Rule::Conlleval)).map(|span| span.kind).collect();
    let labels = kinds.into_iter().flat_map(|kind| [format!("B-{kind}"), format!("I-{kind}")]);
    ["O".to_owned()].into_iter().chain(labels).collect()
}

/// Converts a sentence's tags to indices into their [`label_set`]. A mention that opens with `I-` gets its `B-`.
pub(super) fn label_indices(tags: &[String], labels: &[String]) -> Vec<u32> {
    let mut indices = vec![0; tags.len()];
    for span in spans(tags, Rule::Conlleval) {
        let opening = labels.iter().position(|label| label.strip_prefix("B-") == Some(span.kind));
        let opening = opening.expect("the labels were made from these tags") as u32;
        indices[span.start] = opening;
        indices[span.start + 1..span.end].fill(opening + 1);
    }
    indices
}
