//! Model files from a local folder or the Hugging Face hub.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Download, files};

const MODEL_FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

/// The folder that holds the model `name`: `name` itself if it exists, or else the hub's model, downloaded once.
pub fn model_folder(name: &str) -> Result<PathBuf> {
    let folder = place_of(name)?;
    if folder == Path::new(name) {
        return Ok(folder);
    }
    if MODEL_FILES.iter().all(|file| folder.join(file).exists()) {
        return Ok(folder);
    }
    // Shards that start together take turns, and all but the first find the files.
    let _turn = files::take_turn(&folder)?;
    for file in MODEL_FILES.into_iter().filter(|file| !folder.join(file).exists()) {
        download(name, file, &folder.join(file)).with_context(|| {
            format!(
                "{name} is not a folder here, and its {file} could not be had from the hub; \
                 check the name, or put {} in a folder and give that",
                MODEL_FILES.join(", ")
            )
        })?;
    }
    Ok(folder)
}

/// Where the model `name` lies, or will once it is downloaded.
pub fn place_of(name: &str) -> Result<PathBuf> {
    if Path::new(name).exists() {
        return Ok(name.into());
    }
    ensure!(
        is_hub_name(name),
        "the model folder {name} does not exist; give a folder or a hub name such as owner/model"
    );
    Ok(cache()?.join(name.replace('/', "--")))
}

fn cache() -> Result<PathBuf> {
    let home = env::var_os("HF_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache/huggingface")));
    Ok(home.context("there is no home folder to keep models in; set HF_HOME")?.join("stackmill"))
}

fn download(name: &str, file: &str, path: &Path) -> Result<()> {
    let endpoint = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".to_owned());
    let url = format!("{}/{name}/resolve/main/{file}", endpoint.trim_end_matches('/'));
    let token = env::var("HF_TOKEN").ok().filter(|token| !token.is_empty());
    Download { url: &url, bearer_token: token.as_deref(), sha256: None }.save(path)
}

pub fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    name.split('/').count() <= 2 && name.split('/').all(is_part)
}
