//! A file for each make target, with its settings and its `run`. Stages never import each other.

mod plan;
mod runner;
mod stage;

pub use plan::Job;
pub use runner::Runner;
use stage::{Area, Kind};

/// Every stage, each after those that it can need.
const KINDS: &[Kind] = &[];
