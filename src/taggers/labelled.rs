//! Between a labelled corpus's tags and a tagger's labels.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use super::{Prediction, SoftLabel, Tagger, TeacherOutput, TokenClassifier, WordFlags};
use crate::job::files;
use crate::score::{Rule, spans};
use crate::sources::labelled::LabelledCorpus;
use crate::text::{Post, Word};

#[derive(Clone)]
pub struct LabelledPost<'a> {
    pub sentences: Post<'a>,
    pub tags: Vec<Vec<String>>,
    /// A row for each word, for a classifier that takes features.
    pub features: Vec<f32>,
    /// The same for the post without its markup; only training needs them.
    pub plain_features: Vec<f32>,
    /// A teacher's doubts, in the order of the words. Their labels are indices into those of the student.
    pub soft_labels: Vec<SoftLabel>,
    /// How often an epoch shows the post. A fraction is the chance of one more showing.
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

    /// `tags` has a list for each sentence of `posts`.
    pub fn of(posts: Vec<Post<'a>>, tags: &[Vec<String>]) -> Vec<Self> {
        let mut tags = tags.iter().cloned();
        let labelled = |sentences: Post<'a>| LabelledPost {
            tags: tags.by_ref().take(sentences.len()).collect(),
            sentences,
            ..Default::default()
        };
        posts.into_iter().map(labelled).collect()
    }

    /// The post as a tagger with `labels` teaches it.
    pub fn taught(sentences: Post<'a>, teaching: TeacherOutput, labels: &[String]) -> Self {
        let mut tags = teaching.labels.into_iter().map(|label| labels[label].clone());
        let tags = sentences.iter().map(|words| tags.by_ref().take(words.len()).collect()).collect();
        LabelledPost { sentences, tags, soft_labels: teaching.soft_labels, ..Default::default() }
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

    /// Whether each word lies in a gold mention.
    pub fn entity_flags(&self) -> WordFlags {
        self.tags.iter().flatten().map(|tag| tag != "O").collect()
    }
}

/// The posts without their tags.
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

/// `O`, and then `B-` and `I-` for each type in `tags`, by name.
pub fn label_set(tags: &[Vec<String>]) -> Vec<String> {
    let kinds: BTreeSet<&str> =
        tags.iter().flat_map(|tags| spans(tags, Rule::Conlleval)).map(|span| span.kind).collect();
    let labels = kinds.into_iter().flat_map(|kind| [format!("B-{kind}"), format!("I-{kind}")]);
    ["O".to_owned()].into_iter().chain(labels).collect()
}

/// A sentence's tags as indices into their [`label_set`]. A mention that opens with `I-` gets its `B-`.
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

/// The tagger's tags for each sentence.
pub fn predict(tagger: &dyn Tagger, posts: &[Post]) -> Result<Vec<Vec<String>>> {
    Ok(by_sentence(tagger.tag(posts)?, posts, tagger.labels()))
}

pub fn predict_with_features(classifier: &TokenClassifier, posts: &[LabelledPost]) -> Result<Vec<Vec<String>>> {
    let (features, posts): (Vec<_>, _) = (posts.iter().map(|post| post.features.clone()).collect(), sentences(posts));
    Ok(by_sentence(classifier.tag_with(&posts, &features)?, &posts, classifier.labels()))
}

fn by_sentence(predictions: Vec<Vec<Prediction>>, posts: &[Post], labels: &[String]) -> Vec<Vec<String>> {
    let mut tags = predictions.into_iter().flatten().map(|prediction| labels[prediction.label].clone());
    posts.iter().flatten().map(|sentence| tags.by_ref().take(sentence.len()).collect()).collect()
}

/// One sentence a line, its tags separated by spaces.
pub fn write_predictions(path: &Path, predicted: &[Vec<String>]) -> Result<()> {
    files::write(path, predicted.iter().map(|tags| tags.join(" ") + "\n").collect::<String>())
}
