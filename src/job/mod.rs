//! Manifests, shards, settings, progress and seeds. No domain types.

pub mod files;
pub mod fingerprint;
pub mod hub;
mod manifest;
pub mod metrics;
mod progress;
pub mod seed;
pub mod settings;
mod shard;
mod workspace;

pub use manifest::{Counts, Manifest, Outcome, Recipe};
pub use progress::Progress;
pub use shard::Shard;
pub use workspace::{Scope, Standing, Workspace};
