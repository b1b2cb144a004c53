//! Span scores.

mod report;
mod spans;

pub use report::{Report, Scores, score};
pub use spans::{Rule, Span, spans};
