//! The one training loop. Tasks pass in their loss.

mod checkpoint;
pub mod language_modelling;
mod learner;
mod logger;
mod optimizer;
pub mod pretraining;
mod ranks;
mod settings;
mod shuffle;
mod task;
mod trainer;

pub use ranks::Ranks;
pub use settings::{Schedule, TrainingSettings};
pub use task::{Loss, Metrics, Task};
pub use trainer::{StepReport, Stopped, Trainer};
