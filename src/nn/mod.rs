//! The neural networks: the encoder and its heads, the recurrent models, and the ops of which they are made.
//!
//! A module imports only from the lines below its own:
//!
//! 1. `bilstm`, `weights`
//! 2. `adapter`, `elmo`, `heads`
//! 3. `characters`, `encoder`, `fusion`
//! 4. `config`
//! 5. `backbones`
//! 6. `dispatch`, `layers`
//! 7. `ops`
//! 8. `hyperparameters`, `names`, `runtime`

mod adapter;
mod backbones;
mod bilstm;
mod characters;
mod config;
mod dispatch;
mod elmo;
mod encoder;
mod fusion;
mod heads;
mod hyperparameters;
mod layers;
mod names;
pub mod ops;
mod runtime;
mod weights;

pub use adapter::AdapterConfig;
pub use bilstm::{BiLstm, BiLstmConfig, EmbeddingShape};
#[cfg(test)]
pub use characters::CharacterShape;
pub use characters::{SENTENCE_END, SENTENCE_START};
pub use config::Config;
pub use elmo::{Elmo, ElmoShape};
pub use encoder::Encoder;
pub use fusion::{Feature, Fusion};
pub use heads::{Head, NextSentenceHead};
pub use names::{CONFIG_FILE, WEIGHTS_FILE};
pub use ops::{Batch, Device, Init, Lattice, Param, Params, Posterior, runs_within};
pub use runtime::{Attention, DeviceChoice, Precision, Runtime};
pub use weights::{NamedTensor, Storage, write_tensors};
