//! Counts the documents that name each piece of software, without the boilerplate of issue forms.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use super::counts::TopCounts;
use super::mentions::{DocumentMentions, MentionReader, NamedMention};
use crate::text::Block;

/// A sentence that this many documents repeat word for word is taken for a form's own text.
pub const BOILERPLATE_DOCUMENTS: u64 = 5;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Software {
    pub name: String,
    pub name_type: String,
}

pub struct SoftwareCounter {
    pub reader: MentionReader,
    /// The hashes of the sentences that many documents repeat.
    boilerplate: HashSet<u64>,
}

impl SoftwareCounter {
    /// Reads the folder once, for the sentences that many documents repeat.
    pub fn new(reader: MentionReader) -> Result<Self> {
        let mut repeats = TopCounts::default();
        reader.for_each(&[], |document| {
            let sentences = BTreeSet::from_iter(document.mentions.iter().filter_map(|mention| mention.sentence));
            sentences.into_iter().for_each(|sentence| repeats.add(sentence));
        })?;
        let repeated = repeats.sorted().into_iter().take_while(|(_, count)| *count >= BOILERPLATE_DOCUMENTS);
        Ok(SoftwareCounter { reader, boilerplate: repeated.map(|(sentence, _)| sentence).collect() })
    }

    /// A repeated sentence with a version, such as `Python version: 3.8`, is an author's answer to the form.
    fn counts(&self, NamedMention { row, sentence }: &NamedMention) -> bool {
        let is_repeated = sentence.is_some_and(|sentence| self.boilerplate.contains(&sentence));
        ![Block::Checkbox, Block::Log].iter().any(|block| row.string("block") == Some(block.name()))
            && (row.string("version").is_some() || !is_repeated)
    }

    /// Returns the software that counts in `document`, each with the versions that the document gives for it.
    pub fn software_in(&self, document: &DocumentMentions) -> BTreeMap<Software, BTreeSet<String>> {
        let mut found = BTreeMap::<_, BTreeSet<_>>::new();
        for NamedMention { row, .. } in document.mentions.iter().filter(|mention| self.counts(mention)) {
            let text = |column| row.string(column).map(|text| format!("{text:.80}"));
            let (name, name_type) = (text("name").unwrap_or_default(), text("name_type").unwrap_or_default());
            found.entry(Software { name, name_type }).or_default().extend(text("version"));
        }
        found
    }

    /// Returns the software and its number of documents, the commonest first. `visit` sees each document's `columns`.
    pub fn leading(&self, columns: &[&str], mut visit: impl FnMut(&DocumentMentions)) -> Result<Vec<(Software, u64)>> {
        let mut counts = TopCounts::default();
        self.reader.for_each(columns, |document| {
            self.software_in(document).into_keys().for_each(|software| counts.add(software));
            visit(document);
        })?;
        Ok(counts.sorted())
    }
}
