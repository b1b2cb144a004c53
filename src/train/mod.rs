//! All networks are trained by this one loop. Each task supplies its samples and its loss.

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
pub use trainer::{Stopped, Trainer};
