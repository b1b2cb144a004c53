//! Streams documents into tables, for `extract` and `tag` alike.
