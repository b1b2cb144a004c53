//! Manifests, shards, settings, progress and seeds. No domain types.

mod credentials;
mod download;
pub mod files;
pub mod fingerprint;
pub mod handshake;
pub mod hub;
pub mod large;
mod launch;
mod ledger;
mod manifest;
pub mod metrics;
mod place;
mod progress;
mod scope;
pub mod seed;
pub mod settings;
mod shard;
mod shelf;
mod signal;
mod stamp;
mod sum;
pub mod terminal;
mod unrecorded;
mod workspace;

pub use credentials::redact;
pub use download::Download;
pub use launch::{Launch, Launcher};
pub use manifest::{Counts, Manifest, Outcome, Recipe};
pub use place::{LAUNCHERS, Place};
pub use progress::Progress;
pub use scope::{Scope, Standing};
pub use shard::Shard;
pub use shelf::Shelf;
pub use signal::TimeLimit;
pub use sum::Sum;
pub use workspace::{Recheck, Workspace};
