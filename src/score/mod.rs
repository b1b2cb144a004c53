//! Span scores.

mod bootstrap;
mod report;
mod spans;

pub use bootstrap::weighted_f1_interval;
pub use report::{Report, Scores, score};
pub use spans::{Rule, Span, spans};
