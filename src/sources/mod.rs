//! Inputs to documents and labelled sentences.

pub mod labelled;
pub mod plain_text;
