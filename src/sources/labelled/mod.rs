//! Reads labelled sentences from CoNLL files, SOMD's or annotated articles, and predictions for them.

mod articles;
mod built_in;
mod conll;
mod corpus;
mod marked;
mod predictions;
mod somd;
mod stack_overflow;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::job::files::read_text;
pub use articles::{Attribute, UNTYPED, without_attributes};
pub use built_in::labelled_threads;
pub use corpus::{LabelledCorpus, Layout};
pub use marked::unmarked;
pub use predictions::read_predictions;
pub use somd::SomdFiles;

impl LabelledCorpus {
    /// Reads a CoNLL file, or the files of a SOMD split if `path` names one of them.
    pub fn read(path: &Path) -> Result<Self> {
        match SomdFiles::beside(path) {
            Some(files) => files.read(),
            None => Self::parse(&read_text(path)?).with_context(|| path.display().to_string()),
        }
    }

    /// Returns the files that [`Self::read`] reads.
    pub fn files(path: &Path) -> Vec<PathBuf> {
        SomdFiles::beside(path).map_or(vec![path.to_owned()], |files| vec![files.text, files.labels, files.articles])
    }
}

#[cfg(test)]
mod tests;
