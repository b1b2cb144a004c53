//! Markup to prose to sentences to tokens, with offsets. No I/O.

mod word;

pub use word::{Post, Word};
