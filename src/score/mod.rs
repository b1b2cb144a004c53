//! Span scores.
