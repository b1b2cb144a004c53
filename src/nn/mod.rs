//! Packed batches, the encoder, its heads and their fused ops.

mod batch;
mod config;
mod device;
mod encoder;
mod fusion;
mod heads;
mod lattice;
mod layers;
pub mod ops;
mod params;
mod weights;

pub use batch::{Batch, runs_within};
pub use config::{Config, Family};
pub use device::{Device, DeviceChoice, DeviceRequest};
pub use encoder::Encoder;
pub use fusion::{Feature, Fusion};
pub use heads::{Head, NextSentenceHead};
pub use lattice::{Lattice, Posterior};
pub use params::{Init, Param, Params, Slot};
pub use weights::{NamedTensor, WEIGHTS_FILE, write_tensors};
