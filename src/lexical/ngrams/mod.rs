//! Estimates and reads word unigram and character 6-gram models of code and of English.

mod arpa;
mod characters;
mod discounts;
mod gram;
mod selection;
mod table;
mod words;

use std::path::Path;

use anyhow::Result;

use self::characters::CharacterModel;
use self::selection::Selection;
use self::table::ScoreTable;
use self::words::WordModel;
use super::WordCounter;
use super::checksummed::ChecksummedFiles;
use crate::job::Counts;

const FILES: ChecksummedFiles<4> = ChecksummedFiles {
    index: "lms.json",
    format_version: 1,
    names: ["code-words.bin", "english-words.bin", "code-characters.bin", "english-characters.bin"],
};

pub struct LanguageModels {
    /// The tables are in the order of [`FILES`].
    tables: [ScoreTable; 4],
}

impl LanguageModels {
    pub fn load(folder: &Path) -> Result<Self> {
        Ok(LanguageModels { tables: FILES.map(folder)?.map(ScoreTable::new) })
    }

    /// Copies the files that [`Self::load`] needs into an existing folder.
    pub fn copy(from: &Path, to: &Path) -> Result<()> {
        FILES.copy(from, to)
    }

    /// Returns the log10 probabilities of the word in code and in English, and then those of its characters and end
    /// mark in each. All are finite.
    pub fn log_probabilities(&self, word: &str) -> [f32; 4] {
        let [code_words, english_words, code_characters, english_characters] = &self.tables;
        [
            words::log_probability(code_words, word),
            words::log_probability(english_words, word),
            characters::log_probability(code_characters, word),
            characters::log_probability(english_characters, word),
        ]
    }
}

#[derive(Clone, Copy)]
pub enum Domain {
    Code,
    English,
}

impl Domain {
    pub fn name(self) -> &'static str {
        match self {
            Domain::Code => "code",
            Domain::English => "english",
        }
    }
}

/// Writes what [`LanguageModels::load`] reads, and each model as ARPA beside it.
pub struct LanguageModelWriter<'a> {
    pub folder: &'a Path,
    pub max_words: usize,
    /// The memory budget in bytes.
    pub memory: u64,
}

impl LanguageModelWriter<'_> {
    pub fn counter(&self) -> WordCounter {
        // The other half is for the words that are drawn from the counts.
        WordCounter::new(self.memory / 2, self.folder)
    }

    /// Estimates the two models of a domain from one word or more, and returns the counts for the manifest.
    pub fn write(&self, domain: Domain, counter: WordCounter) -> Result<Counts> {
        let path = |kind: &str| self.folder.join(format!("{}-{kind}.bin", domain.name()));
        let Selection { counted, sample } = Selection::draw(counter, self.max_words, self.memory / 2)?;
        let (kept_words, sampled_words) = (counted.commonest.len() as u64, sample.len() as u64);

        let words = WordModel::estimate(counted.commonest);
        arpa::write_words(&path("words").with_extension("arpa"), &words)?;
        ScoreTable::write(&path("words"), words.into_entries())?;

        let characters = CharacterModel::estimate(sample, self.memory)?;
        let (ngrams, fallbacks) = (characters.len() as u64, characters.orders_with_fixed_discounts);
        arpa::write_characters(&path("characters").with_extension("arpa"), &characters)?;
        ScoreTable::write(&path("characters"), characters.into_entries())?;

        let counts = [
            ("words", counted.words),
            ("distinct_words", counted.distinct_words),
            ("spills", counted.spills),
            ("pruned_distinct_words", counted.distinct_words - kept_words),
            ("words_of_character_model", sampled_words),
            ("character_ngrams", ngrams),
            ("orders_with_fixed_discounts", fallbacks),
        ];
        let mut counts: Counts = counts.map(|(name, count)| (format!("{}_{name}", domain.name()), count)).into();
        counts.insert(format!("dropped_long_{}_words", domain.name()), counted.long_words);
        Ok(counts)
    }

    /// Writes the index. Call it when both domains are written.
    pub fn finish(self) -> Result<()> {
        FILES.write_index(self.folder)
    }
}

#[cfg(test)]
mod tests;
