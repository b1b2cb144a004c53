//! stackmill mills Stack Exchange dumps into a corpus, the corpus into models, and any text into tagged Parquet.
//!
//! The modules are layers: `docs/architecture.md` gives their order, and imports only point down it.

/// A line on standard error. Unlike `eprintln!`, it lets the work go on after a terminal has closed or a log has filled.
macro_rules! note {
    ($($line:tt)*) => {{
        let line = $crate::job::terminal::printable(&format!($($line)*)) + "\n";
        drop(std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()))
    }};
}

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
