//! Taggers and the folder that holds one.

mod card;
mod classifier;
mod decode;
mod fine_tuning;
mod folder;
mod labelled;
mod windows;

use anyhow::Result;

pub use card::ModelCard;
pub use classifier::{ClassifierStart, TokenClassifier};
pub use fine_tuning::FineTuning;
pub use folder::load;
pub use labelled::{label_set, predict, write_predictions};
pub use windows::SHORTEST_WINDOW;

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
