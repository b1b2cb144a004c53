//! Every backbone implements the [`Backbone`] trait.

use std::path::Path;

use anyhow::Result;

use crate::lexical::Subwords;
use crate::nn::ops::Chain;
use crate::nn::{Fusion, Params, Storage, WEIGHTS_FILE};
use crate::taggers::windows::Window;
use crate::taggers::{ClassifierStart, TaggerConfig};
use crate::text::Post;

/// A network that turns a post into windows, and windows into label scores.
pub trait Backbone: Send + Sync {
    /// Sets the initial values and the learning-rate factors of the declared parameters.
    fn initialize(&mut self, start: &ClassifierStart, params: &mut Params) -> Result<()>;

    fn load_weights(&self, params: &Params, folder: &Path) -> Result<()>;

    /// Writes the weights, and returns the name of their file.
    fn save_weights(&self, params: &Params, folder: &Path, storage: Storage) -> Result<&'static str> {
        params.save_whole(folder, storage).map(|()| WEIGHTS_FILE)
    }

    /// Writes everything but the weights. `class` is transformers' name for the model's task.
    fn save(&self, folder: &Path, class: &str) -> Result<()>;

    /// Returns a fingerprint of the mapping from words to ids.
    fn vocabulary(&self) -> Result<String>;

    /// Returns the tokenizer, or `None` if the backbone reads whole words.
    fn subwords(&self) -> Option<&Subwords>;

    /// Splits `post` into windows. `features` has a row for each word.
    fn windows(&self, post: &Post, features: &[f32], config: TaggerConfig) -> Result<Vec<Window>>;

    /// Returns the id that replaces a masked piece.
    fn mask(&self) -> u32;

    /// Returns the ops that compute the label scores at `places` in a batch that holds `windows`.
    fn scores(&self, windows: &[&Window], places: Vec<usize>) -> Chain;
}

/// The labels, settings and extra features for which a backbone's head is built.
pub struct HeadSpec<'a> {
    pub labels: &'a [String],
    pub config: TaggerConfig,
    pub fusion: &'a Fusion,
}
