//! stackmill mills Stack Exchange dumps into a corpus, the corpus into models, and any text into tagged Parquet.
//!
//! The modules are layers: `docs/architecture.md` gives their order, and imports only point down it.

pub mod cli;
pub mod job;
pub mod launch;
pub mod lexical;
pub mod mill;
pub mod nn;
pub mod papers;
pub mod report;
pub mod score;
pub mod sources;
pub mod stages;
pub mod tables;
pub mod taggers;
pub mod text;
pub mod train;
