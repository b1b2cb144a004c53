//! Inputs to documents and labelled sentences.
