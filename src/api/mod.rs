//! The public API. The crate's root exports all of it, and the command line is built on it.

mod embedder;
mod error;
mod extract;
mod job;
mod options;
mod snapshot;
mod summary;
mod tagger;
mod tokenizer;

pub use embedder::Embedder;
pub use error::{Error, ErrorKind, Result};
pub use extract::Extract;
pub use job::{Job, Stage};
pub use options::Options;
pub use summary::Summary;
pub use tagger::{Entity, Tagger};
pub use tokenizer::{Sentence, Token, Tokenizer};

/// A run blocks its thread while rayon's workers do the work, so on one of those workers it could wait for ever.
fn refuse_worker_thread() -> Result<()> {
    match rayon::current_thread_index() {
        None => Ok(()),
        Some(_) => {
            Err(Error::message(ErrorKind::Settings, "a run cannot start on one of rayon's threads; use another"))
        }
    }
}
