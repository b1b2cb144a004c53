//! Taggers and the folder that holds one.

use anyhow::Result;

use crate::text::Post;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    /// An index into [`Tagger::labels`].
    pub label: usize,
    pub probability: f32,
}

pub trait Tagger: Sync {
    /// The BIO labels.
    fn labels(&self) -> &[String];

    /// For each post, one prediction for each of its words, through all its sentences.
    /// A post's predictions do not depend on the other posts.
    fn tag(&self, posts: &[Post]) -> Result<Vec<Vec<Prediction>>>;
}
