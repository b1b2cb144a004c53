//! Taggers and the folder that holds one.
