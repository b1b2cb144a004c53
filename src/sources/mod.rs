//! Inputs to documents and labelled sentences.

mod archive;
mod chunks;
mod columns;
mod delimited;
mod document;
mod dump;
mod format;
mod input;
mod json_lines;
pub mod labelled;
pub mod lexicon;
mod own_tables;
mod parquet_rows;
pub mod plain_text;
mod quotes;
mod rows;
mod search;
mod selection;
mod unescape;
pub mod vectors;

pub use chunks::{BadRow, Chunk, Chunks};
pub use columns::Columns;
pub use document::{Document, Field, PostDetails, PostType};
pub use dump::FIELD_NAMES as DUMP_FIELDS;
pub use format::Format;
pub use input::Input;
pub use search::Search;
pub use selection::{Selection, Until};
