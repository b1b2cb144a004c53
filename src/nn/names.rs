//! The names of files and tensors that several modules share.

pub const CONFIG_FILE: &str = "config.json";
pub const WEIGHTS_FILE: &str = "model.safetensors";

/// The names of a classifier's tensors start with this.
pub const CLASSIFIER: &str = "classifier";

/// An adapter's down projection has its layer's name and then this suffix, as in PEFT.
pub const LORA_DOWN: &str = ".lora_A.weight";
/// An adapter's up projection has this suffix.
pub const LORA_UP: &str = ".lora_B.weight";

/// The tensor that holds the row scales of an 8-bit matrix has the matrix's name and then this suffix.
pub const SCALES: &str = ".scales";

pub fn is_adapter_tensor(name: &str) -> bool {
    name.ends_with(LORA_DOWN) || name.ends_with(LORA_UP)
}
