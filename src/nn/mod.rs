//! Packed batches, the encoder and its heads, the recurrent models, and their fused ops.

mod adapter;
mod batch;
mod bilstm;
mod characters;
mod config;
mod device;
mod elmo;
mod encoder;
mod fusion;
mod heads;
mod lattice;
mod layers;
pub mod ops;
mod params;
mod runtime;
mod weights;

pub use adapter::AdapterConfig;
pub use batch::{Batch, runs_within};
pub use bilstm::{BiLstm, BiLstmConfig, EmbeddingShape};
pub use characters::{CharacterCnn, CharacterShape, SENTENCE_END, SENTENCE_START};
pub use config::{CONFIG_FILE, Config, Family};
pub use device::{Device, DeviceChoice};
pub use elmo::{Elmo, ElmoShape};
pub use encoder::Encoder;
pub use fusion::{Feature, Fusion};
pub use heads::{Head, NextSentenceHead};
pub use lattice::{Lattice, Posterior};
pub use params::{Init, Param, Params, Slot};
pub use runtime::{Attention, Precision, Runtime};
pub use weights::{NamedTensor, Storage, WEIGHTS_FILE, write_tensors};
