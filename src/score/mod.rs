//! Span scores.

mod bootstrap;
mod report;
mod spans;

pub use bootstrap::weighted_f1_interval;
pub use report::{NO_MENTION, Report, Scores, score};
pub use spans::{Rule, Span, spans};
