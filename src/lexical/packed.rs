//! A packed corpus stores piece ids in flat little-endian files, which training maps into memory.

use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use memmap2::Mmap;
use serde::{Deserialize, Serialize};

use super::Subwords;
use crate::job::files;

const FORMAT_VERSION: u32 = 1;
const HEADER: &str = "pack.json";
const IDS: &str = "ids.bin";
const WORD_STARTS: &str = "word_starts.bin";
const SENTENCES: &str = "sentences.bin";
const DOCUMENTS: &str = "documents.bin";
const REMEDY: &str = "remove its folder and run the pack stage again";

#[derive(Default, Serialize, Deserialize)]
struct Header {
    format_version: u32,
    pieces: u64,
    sentences: u64,
    documents: u64,
    id_bytes: usize,
    piece_counts: Vec<u64>,
}

fn id_bytes(vocabulary_size: usize) -> usize {
    if vocabulary_size <= 1 << 16 { 2 } else { 4 }
}

/// Writes a [`PackedCorpus`] in constant memory.
pub struct PackWriter {
    folder: PathBuf,
    header: Header,
    ids: BufWriter<fs_err::File>,
    word_starts: BufWriter<fs_err::File>,
    sentences: BufWriter<fs_err::File>,
    documents: BufWriter<fs_err::File>,
    unwritten_bits: u8,
    document_pending: bool,
}

impl PackWriter {
    /// Saves the tokenizer in `folder`, and starts the corpus beside it.
    pub fn create(folder: &Path, subwords: &Subwords) -> Result<Self> {
        subwords.save(folder)?;
        let start = |name: &str| -> Result<_> {
            Ok(BufWriter::with_capacity(1 << 20, files::create_partial(&folder.join(name))?))
        };
        let (id_bytes, piece_counts) = (id_bytes(subwords.len()), vec![0; subwords.len()]);
        Ok(PackWriter {
            folder: folder.to_owned(),
            header: Header { format_version: FORMAT_VERSION, id_bytes, piece_counts, ..Header::default() },
            ids: start(IDS)?,
            word_starts: start(WORD_STARTS)?,
            sentences: start(SENTENCES)?,
            documents: start(DOCUMENTS)?,
            unwritten_bits: 0,
            document_pending: true,
        })
    }

    /// Makes the next sentence start a document. A document that gets no sentence is not stored.
    pub fn start_document(&mut self) {
        self.document_pending = true;
    }

    /// Takes each piece's id, and whether it starts a word. An empty sentence is not stored.
    pub fn push_sentence(&mut self, pieces: &[(u32, bool)]) -> Result<()> {
        if pieces.is_empty() {
            return Ok(());
        }
        let header = &mut self.header;
        if std::mem::take(&mut self.document_pending) {
            self.documents.write_all(&header.sentences.to_le_bytes())?;
            header.documents += 1;
        }
        self.sentences.write_all(&header.pieces.to_le_bytes())?;
        header.sentences += 1;
        for &(id, starts_word) in pieces {
            *header
                .piece_counts
                .get_mut(id as usize)
                .with_context(|| format!("id {id} is not in the vocabulary"))? += 1;
            match header.id_bytes {
                2 => self.ids.write_all(&(id as u16).to_le_bytes())?,
                _ => self.ids.write_all(&id.to_le_bytes())?,
            }
            self.unwritten_bits |= u8::from(starts_word) << (header.pieces % 8);
            header.pieces += 1;
            if header.pieces.is_multiple_of(8) {
                self.word_starts.write_all(&[std::mem::take(&mut self.unwritten_bits)])?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if !self.header.pieces.is_multiple_of(8) {
            self.word_starts.write_all(&[self.unwritten_bits])?;
        }
        self.sentences.write_all(&self.header.pieces.to_le_bytes())?;
        self.documents.write_all(&self.header.sentences.to_le_bytes())?;
        let writers = [self.ids, self.word_starts, self.sentences, self.documents];
        for (name, mut writer) in [IDS, WORD_STARTS, SENTENCES, DOCUMENTS].into_iter().zip(writers) {
            writer.flush()?;
            files::publish(&self.folder.join(name))?;
        }
        files::write_json(&self.folder.join(HEADER), &self.header)
    }
}

/// A corpus of documents, sentences and pieces. No document or sentence is empty. An index out of range panics.
pub struct PackedCorpus {
    header: Header,
    ids: Mmap,
    word_starts: Mmap,
    sentences: Offsets,
    documents: Offsets,
}

impl PackedCorpus {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(HEADER);
        let header: Header = files::read_versioned(&path, FORMAT_VERSION)?;
        let counted: u128 = header.piece_counts.iter().map(|count| u128::from(*count)).sum();
        let is_valid = header.id_bytes == id_bytes(header.piece_counts.len()) && counted == header.pieces.into();
        ensure!(is_valid, "{} is damaged; {REMEDY}", path.display());
        Ok(PackedCorpus {
            ids: map(&folder.join(IDS), header.pieces.saturating_mul(header.id_bytes as u64))?,
            word_starts: map(&folder.join(WORD_STARTS), header.pieces.div_ceil(8))?,
            sentences: Offsets::open(&folder.join(SENTENCES), header.sentences, header.pieces)?,
            documents: Offsets::open(&folder.join(DOCUMENTS), header.documents, header.sentences)?,
            header,
        })
    }

    pub fn pieces(&self) -> u64 {
        self.header.pieces
    }

    pub fn sentences(&self) -> u64 {
        self.header.sentences
    }

    pub fn documents(&self) -> u64 {
        self.header.documents
    }

    /// Returns the indices of a document's sentences.
    pub fn document(&self, index: u64) -> Range<u64> {
        self.documents.range(index)
    }

    /// Returns the indices of a sentence's pieces. The next sentence starts where it ends.
    pub fn sentence(&self, index: u64) -> Range<u64> {
        self.sentences.range(index)
    }

    pub fn id(&self, piece: u64) -> u32 {
        match self.header.id_bytes {
            2 => u16::from_le_bytes(self.ids.as_chunks().0[piece as usize]).into(),
            _ => u32::from_le_bytes(self.ids.as_chunks().0[piece as usize]),
        }
    }

    /// Returns whether the piece starts a word. A backtick around code counts as a word of its own.
    pub fn starts_word(&self, piece: u64) -> bool {
        (self.word_starts[(piece / 8) as usize] >> (piece % 8)) & 1 == 1
    }

    /// Returns how often each id occurs.
    pub fn piece_counts(&self) -> &[u64] {
        &self.header.piece_counts
    }
}

/// The start of each range, and then the end of the last one.
struct Offsets(Mmap);

impl Offsets {
    fn open(path: &Path, ranges: u64, end: u64) -> Result<Self> {
        let offsets = Offsets(map(path, ranges.saturating_add(1).saturating_mul(8))?);
        let all_rise = (0..=ranges).map(|index| offsets.at(index)).is_sorted_by(|earlier, later| earlier < later);
        ensure!(all_rise && offsets.at(0) == 0 && offsets.at(ranges) == end, "{} is damaged; {REMEDY}", path.display());
        Ok(offsets)
    }

    fn at(&self, index: u64) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[index as usize])
    }

    fn range(&self, index: u64) -> Range<u64> {
        self.at(index)..self.at(index + 1)
    }
}

fn map(path: &Path, bytes: u64) -> Result<Mmap> {
    let mapped = files::map(path)?;
    let found = mapped.len() as u64;
    ensure!(found == bytes, "{} has {found} bytes where {bytes} are due; {REMEDY}", path.display());
    Ok(mapped)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    type Document = Vec<Vec<(u32, bool)>>;

    fn written(vocabulary_size: usize, documents: &[Document]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        let subwords = Subwords::word_piece((5..vocabulary_size).map(|id| id.to_string())).unwrap();
        let mut writer = PackWriter::create(folder.path(), &subwords).unwrap();
        for document in documents {
            writer.start_document();
            document.iter().for_each(|sentence| writer.push_sentence(sentence).unwrap());
        }
        writer.finish().unwrap();
        folder
    }

    fn read(corpus: &PackedCorpus) -> Vec<Document> {
        let sentence =
            |index| corpus.sentence(index).map(|piece| (corpus.id(piece), corpus.starts_word(piece))).collect();
        (0..corpus.documents()).map(|index| corpus.document(index).map(sentence).collect()).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 24, ..ProptestConfig::default() })]

        #[test]
        fn all_but_empty_sentences_and_documents_are_read_back(
            mut documents in vec(vec(vec((0..20u32, any::<bool>()), 0..5), 0..4), 0..5)
        ) {
            let corpus = PackedCorpus::open(written(20, &documents).path()).unwrap();
            documents.iter_mut().for_each(|document| document.retain(|sentence| !sentence.is_empty()));
            documents.retain(|document| !document.is_empty());
            let count = |id| documents.iter().flatten().flatten().filter(|piece| piece.0 == id).count() as u64;
            prop_assert_eq!(corpus.piece_counts(), (0..20).map(count).collect::<Vec<_>>());
            prop_assert_eq!(read(&corpus), documents);
        }
    }

    #[test]
    fn ids_take_two_bytes_while_they_fit() {
        for (size, bytes) in [(65_536, 2), (65_537, 4)] {
            let documents = [vec![vec![(size as u32 - 1, true)]]];
            let folder = written(size, &documents);
            assert_eq!(folder.path().join(IDS).metadata().unwrap().len(), bytes);
            assert_eq!(read(&PackedCorpus::open(folder.path()).unwrap()), documents);
        }
    }

    #[test]
    fn damage_and_a_newer_version_are_refused_by_name() {
        let refusal = |name: &str, bytes: &[u8]| {
            let folder = written(20, &[vec![vec![(7, true)]]]);
            files::write(&folder.path().join(name), bytes).unwrap();
            let message = PackedCorpus::open(folder.path()).err().unwrap().to_string();
            assert!(message.contains(name), "{message}");
            message
        };
        for name in [IDS, WORD_STARTS, SENTENCES, DOCUMENTS] {
            assert!(refusal(name, &[0; 3]).contains("has 3 bytes"));
        }
        assert!(refusal(SENTENCES, &[0; 16]).contains("damaged"));
        assert!(refusal(HEADER, br#"{"format_version": 2}"#).contains("format version 2"));
    }
}
