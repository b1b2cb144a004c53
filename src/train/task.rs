//! What a model's training gives the loop.

use std::sync::Arc;

use anyhow::Result;

use crate::nn::Batch;
use crate::nn::ops::Chain;

/// Named measurements, such as a held-out loss.
pub type Metrics = Vec<(&'static str, f64)>;

/// One pass, ready to run. A step's loss is the sum of its passes' `losses` over that of their `count`.
pub struct Loss {
    /// Gives a column.
    pub losses: Chain,
    pub batch: Arc<Batch>,
    pub count: usize,
}

pub trait Task: Sync {
    type Sample: Send + Sync;

    /// This rank's samples of the step that follows `done` others. They depend on nothing else, so resuming is exact.
    fn samples(&self, done: u64) -> Vec<Self::Sample>;

    fn pieces(sample: &Self::Sample) -> usize;

    /// It is called steps ahead, on another thread, so it must read no weights.
    fn loss(&self, samples: &[Self::Sample]) -> Loss;

    /// How many steps lie between evaluations. One always follows the last step.
    fn evaluation_steps(&self) -> u64;

    fn evaluate(&self) -> Result<Metrics>;
}
