//! Runs a tagger over posts, and turns its predictions into BIO tags.

use std::path::Path;

use anyhow::Result;

use super::{LabelledPost, Prediction, Tagger, TokenClassifier, sentences};
use crate::job::files;
use crate::text::Post;

/// Returns the tagger's tags for each sentence.
pub fn predict(tagger: &dyn Tagger, posts: &[Post]) -> Result<Vec<Vec<String>>> {
    Ok(by_sentence(tagger.tag(posts)?, posts, tagger.labels()))
}

/// Returns the tags of a classifier that takes each post's `features`.
pub fn predict_with_features(classifier: &TokenClassifier, posts: &[LabelledPost]) -> Result<Vec<Vec<String>>> {
    let (features, posts): (Vec<_>, _) = (posts.iter().map(|post| post.features.clone()).collect(), sentences(posts));
    Ok(by_sentence(classifier.tag_with(&posts, &features)?, &posts, classifier.labels()))
}

fn by_sentence(predictions: Vec<Vec<Prediction>>, posts: &[Post], labels: &[String]) -> Vec<Vec<String>> {
    let mut tags = predictions.into_iter().flatten().map(|prediction| labels[prediction.label].clone());
    posts.iter().flatten().map(|sentence| tags.by_ref().take(sentence.len()).collect()).collect()
}

/// Writes one sentence on each line, with spaces between its tags.
pub fn write_predictions(path: &Path, predicted: &[Vec<String>]) -> Result<()> {
    files::write(path, predicted.iter().map(|tags| tags.join(" ") + "\n").collect::<String>())
}
