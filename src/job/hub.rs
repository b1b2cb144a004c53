//! Model files from a local folder or the Hugging Face hub, through the cache that Python's clients use.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hf_hub::api::sync::ApiBuilder;

const MODEL_FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

/// The folder that holds the model `name`: `name` itself if it exists, or else the hub's model, downloaded once.
pub fn model_folder(name: &str) -> Result<PathBuf> {
    if Path::new(name).exists() {
        return Ok(name.into());
    }
    ensure!(
        is_hub_name(name),
        "the model folder {name} does not exist; give a folder or a hub name such as owner/model"
    );
    let hub = ApiBuilder::from_env().with_progress(std::io::stderr().is_terminal()).build()?.model(name.to_owned());
    let mut folder = PathBuf::new();
    for file in MODEL_FILES {
        folder = hub.get(file).with_context(|| {
            format!(
                "{name} is not a folder here, and its {file} could not be had from the hub; \
                 check the name, or put {} in a folder and give that",
                MODEL_FILES.join(", ")
            )
        })?;
        folder.pop();
    }
    Ok(folder)
}

pub fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    name.split('/').count() <= 2 && name.split('/').all(is_part)
}
