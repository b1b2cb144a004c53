//! Packed batches, the encoder and its fused ops.

mod batch;
mod config;
mod encoder;
mod heads;
mod layers;
pub mod ops;
mod params;
mod weights;

pub use batch::{Batch, runs_within};
pub use config::{Config, Family};
pub use encoder::Encoder;
pub use heads::{Head, NextSentenceHead};
pub use params::{Init, Param, Params, Slot};
pub use weights::{NamedTensor, write_tensors};
