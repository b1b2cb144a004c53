//! A word corpus stores whole tokens: a sentence on each line, and the commonest words with their counts.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use memmap2::Mmap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::checksummed::ChecksummedFiles;
use super::{CountedWords, WordCounter};
use crate::job::files;
use crate::text::{Word, with_code_marks};

const TEXT: &str = "sentences.txt";
/// This file has the end of each line, as a little-endian 64-bit number.
const ENDS: &str = "ends.bin";
const COUNTS: &str = "counts.json";
const FILES: ChecksummedFiles<3> =
    ChecksummedFiles { index: "words.json", format_version: 1, names: [TEXT, ENDS, COUNTS] };
const LINES_PER_TASK: usize = 512;
const BATCH_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Counts {
    tokens: u64,
    commonest: Vec<(Box<str>, u64)>,
}

pub struct WordCorpus {
    text_path: PathBuf,
    text: Mmap,
    ends: Mmap,
    counts: Counts,
}

impl WordCorpus {
    /// Formats a sentence as the corpus holds it, with backticks around inline code.
    pub fn line<'a>(words: impl IntoIterator<Item = Word<'a>>) -> String {
        Vec::from_iter(with_code_marks(words).into_iter().flat_map(|(text, _)| text.split_ascii_whitespace())).join(" ")
    }

    /// Writes a corpus to `folder`. `fill` passes all lines to its argument in batches. Empty lines are left out.
    pub fn write(
        folder: &Path,
        max_words: usize,
        memory: u64,
        fill: impl FnOnce(&mut dyn FnMut(&[String]) -> Result<()>) -> Result<()>,
    ) -> Result<CountedWords> {
        // The other half is for the commonest words, which are drawn from the counts.
        let (mut counter, mut end) = (WordCounter::new(memory / 2, folder), 0u64);
        files::write_with(&folder.join(TEXT), |text| {
            files::write_with(&folder.join(ENDS), |ends| {
                fill(&mut |lines| {
                    let tasks = lines.par_chunks(LINES_PER_TASK);
                    tasks.for_each(|lines| {
                        counter.add_whole(lines.iter().flat_map(|line| line.split_ascii_whitespace()))
                    });
                    for line in lines.iter().filter(|line| !line.is_empty()) {
                        writeln!(text, "{line}")?;
                        end += line.len() as u64 + 1;
                        ends.write_all(&end.to_le_bytes())?;
                    }
                    counter.keep_to_budget()
                })
            })
        })?;
        let counted = counter.finish(max_words)?;
        ensure!(counted.words > 0, "the corpus has no words; give a dump with prose");
        let counts = Counts { tokens: counted.words + counted.long_words, commonest: counted.commonest };
        files::write_with(&folder.join(COUNTS), |file| Ok(serde_json::to_writer(file, &counts)?))?;
        FILES.write_index(folder)?;
        Ok(CountedWords { commonest: counts.commonest, ..counted })
    }

    /// Opens a corpus, and keeps the counts of at most `max_words` words that occur at least `min_count` times.
    pub fn open(folder: &Path, min_count: u64, max_words: usize) -> Result<Self> {
        let ([text, ends, _], mut counts) = (FILES.map(folder)?, files::read_json::<Counts>(&folder.join(COUNTS))?);
        let kept = counts.commonest.partition_point(|(_, count)| *count >= min_count).min(max_words);
        counts.commonest.truncate(kept);
        counts.commonest.shrink_to_fit();
        Ok(WordCorpus { text_path: folder.join(TEXT), text, ends, counts })
    }

    pub fn tokens(&self) -> u64 {
        self.counts.tokens
    }

    pub fn sentences(&self) -> u64 {
        self.ends.len() as u64 / 8
    }

    /// Returns the words and their counts, the commonest first.
    pub fn commonest(&self) -> &[(Box<str>, u64)] {
        &self.counts.commonest
    }

    pub fn sentence(&self, index: u64) -> impl Iterator<Item = &[u8]> {
        let end = |index: u64| u64::from_le_bytes(self.ends.as_chunks().0[index as usize]) as usize;
        let line = self.text.get(index.checked_sub(1).map_or(0, end)..end(index).saturating_sub(1));
        line.unwrap_or_default().split(|byte| *byte == b' ')
    }

    /// Reads the lines in order, and not through the map, whose pages would count as the process's memory.
    pub fn for_each_batch(&self, mut visit: impl FnMut(&[Vec<u8>]) -> Result<()>) -> Result<()> {
        let (mut lines, mut bytes) = (Vec::new(), 0);
        for line in BufReader::new(fs_err::File::open(&self.text_path)?).split(b'\n') {
            let line = line?;
            bytes += line.len() + size_of::<Vec<u8>>();
            lines.push(line);
            if bytes >= BATCH_BYTES {
                visit(&std::mem::take(&mut lines))?;
                bytes = 0;
            }
        }
        visit(&lines)
    }

    #[cfg(test)]
    pub fn of_lines(text: &str) -> (tempfile::TempDir, Self) {
        let (folder, lines) = (tempfile::tempdir().unwrap(), Vec::from_iter(text.lines().map(String::from)));
        WordCorpus::write(folder.path(), 1000, 1 << 20, |add| add(&lines)).unwrap();
        let corpus = WordCorpus::open(folder.path(), 2, 1000).unwrap();
        (folder, corpus)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_and_counts_are_read_back() {
        let words = [("use", false), ("os.path", true), ("é", true), ("use", false)];
        let line = WordCorpus::line(words.map(|(text, in_code)| Word { text, in_code }));
        let (_folder, corpus) = WordCorpus::of_lines(&format!("{line}\n\nuse"));
        assert_eq!((line.as_str(), corpus.sentences(), corpus.tokens()), ("use ` os.path é ` use", 2, 7));
        assert_eq!(corpus.commonest(), [("use".into(), 3), ("`".into(), 2)]);
        assert!(corpus.sentence(0).eq(line.split(' ').map(str::as_bytes)) && corpus.sentence(1).eq([b"use"]));
    }
}
