//! This layer turns a tagger's labels into mentions of software, each with its canonical name and its version.

mod code;
mod mention;
mod names;
mod versions;

use std::path::Path;

use anyhow::Result;

pub use self::mention::Mention;
use self::names::Names;
use crate::taggers::{Prediction, Tagger};
use crate::text::Analysis;

/// Adds to a tagger's labels what the rules and the table of names know.
#[derive(Clone, Default)]
pub struct Annotator {
    names: Names,
    /// Whether packages are also found in code blocks.
    pub reads_code: bool,
}

impl Annotator {
    /// Takes the user's names from a CSV file.
    pub fn read_names(&mut self, file: &Path) -> Result<()> {
        self.names = Names::with_file(file)?;
        Ok(())
    }

    /// Returns a fingerprint of the user's names, if there are any.
    pub fn names_fingerprint(&self) -> Option<String> {
        self.names.fingerprint()
    }

    /// Returns the mentions of one field, in the source's order. `predictions` has one for each of its tokens.
    pub fn mentions<'a>(
        &'a self,
        analysis: &'a Analysis,
        tagger: &'a dyn Tagger,
        predictions: &[Prediction],
    ) -> Vec<Mention<'a>> {
        let tagged = Mention::tagged(analysis, predictions, tagger.labels());
        let tagged = versions::add_declared(analysis, tagger.labels(), tagged);
        let mut mentions = self.names.resolve(analysis, tagged, tagger.style());
        versions::join(analysis, &mut mentions);
        if self.reads_code {
            mentions.extend(code::mentions(analysis, &self.names));
            mentions.sort_by_key(|mention| mention.source.start);
        }
        mentions
    }
}
