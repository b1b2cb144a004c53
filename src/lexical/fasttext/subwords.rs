//! Finds the rows of the input matrix that make up a word, by fastText's rules.

/// fastText's own mark for the end of a line, which it never cuts into n-grams.
const END_OF_LINE: &str = "</s>";
const FNV_OFFSET: u32 = 2_166_136_261;
const FNV_PRIME: u32 = 16_777_619;

/// The matrix has a row for each word, then one for each bucket of character n-grams.
#[derive(Clone, Copy)]
pub struct SubwordRows {
    pub words: u32,
    pub buckets: u32,
    pub min_ngram: u32,
    pub max_ngram: u32,
}

impl SubwordRows {
    pub fn len(&self) -> usize {
        self.words as usize + self.buckets as usize
    }

    pub fn for_each_row(&self, word: &str, id: Option<u32>, mut visit: impl FnMut(u32)) {
        id.into_iter().for_each(&mut visit);
        if word == END_OF_LINE {
            return;
        }
        let marked = format!("<{word}>");
        for (start, _) in marked.char_indices() {
            let (mut hash, mut end) = (FNV_OFFSET, start);
            for (length, character) in (1..=self.max_ngram).zip(marked[start..].chars()) {
                for &byte in &marked.as_bytes()[end..][..character.len_utf8()] {
                    // fastText extends the sign of each byte.
                    hash = (hash ^ byte as i8 as u32).wrapping_mul(FNV_PRIME);
                }
                end += character.len_utf8();
                let is_lone_mark = length == 1 && (start == 0 || end == marked.len());
                if length >= self.min_ngram && !is_lone_mark {
                    visit(self.words + hash % self.buckets);
                }
            }
        }
    }
}
