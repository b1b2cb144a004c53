//! Parameters to and from safetensors files.

mod read;
mod write;

pub use write::{NamedTensor, Storage, write_tensors};

pub const WEIGHTS_FILE: &str = "model.safetensors";
/// The end of the name of the tensor that has the scale of each row of an 8-bit matrix.
const SCALES: &str = ".scales";
