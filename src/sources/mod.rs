//! Inputs to documents and labelled sentences.

pub mod labelled;
