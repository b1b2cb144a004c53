//! Inputs to documents and labelled sentences.

mod archive;
mod chunks;
mod document;
mod dump;
mod input;
mod json_lines;
pub mod labelled;
pub mod lexicon;
pub mod plain_text;
mod selection;
mod unescape;

pub use chunks::{BadRow, Chunk, Chunker, Format};
pub use document::{Document, Field, PostDetails, PostType};
pub use dump::FIELD_NAMES as DUMP_FIELDS;
pub use input::Input;
pub use json_lines::Columns;
pub use selection::{Selection, Until};
