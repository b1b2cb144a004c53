//! Manifests, shards, settings, progress and seeds. No domain types.

mod download;
pub mod files;
pub mod fingerprint;
pub mod hub;
mod manifest;
pub mod metrics;
mod progress;
pub mod seed;
pub mod settings;
mod shard;
mod shelf;
mod workspace;

pub use download::Download;
pub use manifest::{Counts, Manifest, Outcome, Recipe};
pub use progress::Progress;
pub use shard::Shard;
pub use shelf::Shelf;
pub use workspace::{Scope, Standing, Workspace};
