//! Models of words and characters that need no network.

mod merges;
mod packed;
mod subwords;
mod word_counts;
mod word_piece;

pub use packed::{PackWriter, PackedCorpus};
pub use subwords::{Pieces, Specials, Subwords};
pub use word_counts::{CountedWords, WordCounter};
pub use word_piece::WordPieceTrainer;
