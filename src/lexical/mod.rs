//! Models of words and characters that need no network.
