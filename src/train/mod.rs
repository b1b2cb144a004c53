//! The one training loop. Tasks pass in their loss.

mod checkpoint;
mod optimizer;
pub mod pretraining;
mod settings;
mod trainer;

pub use settings::{Schedule, TrainingSettings};
pub use trainer::{Figures, Loss, StepReport, Task, Trainer};
