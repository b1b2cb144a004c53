//! Reads and writes parameters as safetensors files.

mod read;
mod write;

pub use write::{NamedTensor, Storage, write_tensors};
