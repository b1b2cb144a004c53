//! Finds a model's files in a local folder, or downloads them from the Hugging Face hub.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use safetensors::SafeTensors;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::download::NotFound;
use super::stamp::FileStamp;
use super::{Checksum, Download, files, redact};

const MODEL_FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
/// A model may lack any of these files of settings.
const TOKENIZER_SETTINGS: [&str; 1] = ["tokenizer_config.json"];
const EMBEDDING_SETTINGS: [&str; 5] = [
    "tokenizer_config.json",
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
];
/// The folder is hidden, so that a cached model keeps its fingerprint when its settings are added.
const SETTINGS_FOLDER: &str = ".settings";

/// Returns the folder of the model `name`. That is `name` itself if it exists, or else the hub's model in the cache,
/// which is downloaded once.
pub fn model_folder(name: &str) -> Result<PathBuf> {
    folder_with(name, if is_cached(name)? { &[] } else { &TOKENIZER_SETTINGS })
}

/// Works like [`model_folder`], and also downloads the settings that say how the model embeds a text.
pub fn embedder_folder(name: &str) -> Result<PathBuf> {
    folder_with(name, &EMBEDDING_SETTINGS)
}

/// Returns the path of the settings file `name` in a model's folder, if the model has that file.
pub fn settings_file(folder: &Path, name: &str) -> Option<PathBuf> {
    [folder.join(name), folder.join(SETTINGS_FOLDER).join(name)].into_iter().find(|path| path.exists())
}

fn is_cached(name: &str) -> Result<bool> {
    let folder = local_folder(name)?;
    Ok(MODEL_FILES.iter().all(|file| folder.join(file).exists()))
}

fn folder_with(name: &str, settings: &[&str]) -> Result<PathBuf> {
    let (folder, was_cached) = (local_folder(name)?, is_cached(name)?);
    if folder == Path::new(name) {
        return Ok(folder);
    }
    let ensure = |file: &&str| {
        HubFile { model: name, name: file, path: folder.join(file), pinned: None }.ensure().with_context(|| {
            format!(
                "{name} is not a folder here, and its {file} could not be had from the hub; \
                 check the name, or put {} in a folder and give that",
                MODEL_FILES.join(", ")
            )
        })
    };
    // The first file shows that the model exists. The last one shows that its settings were downloaded.
    ensure(&MODEL_FILES[0])?;
    match settings.iter().try_for_each(|file| ensure_settings(name, file, &folder)) {
        // A model that was put in the cache to work offline goes on working.
        Err(error) if was_cached => note!("{error:#}; going on with the settings that are in the cache"),
        fetched => fetched?,
    }
    MODEL_FILES[1..].iter().try_for_each(ensure)?;
    Ok(folder)
}

/// Downloads a file that the model may lack, or records that it lacks it.
fn ensure_settings(model: &str, name: &str, folder: &Path) -> Result<()> {
    let path = folder.join(SETTINGS_FOLDER).join(name);
    let absence = path.with_added_extension("absent");
    if folder.join(name).exists() || absence.exists() {
        return Ok(());
    }
    match (HubFile { model, name, path, pinned: None }).ensure() {
        Err(error) if error.is::<NotFound>() => Ok(fs_err::write(absence, "")?),
        fetched => fetched.with_context(|| format!("{name} of {model} could not be had from the hub")),
    }
}

/// Returns the folder in the cache that holds the hub's model `name` with each of the `pinned` files, which are pairs
/// of a name and a SHA-256. A file is downloaded once, and hashed again only after it has been written to.
pub fn pinned_model_folder(name: &str, pinned: &[(&str, &str)]) -> Result<PathBuf> {
    let folder = cache_folder(name)?;
    let wanted = Vec::from_iter(pinned.iter().map(|&(file, sum)| HubFile {
        model: name,
        name: file,
        path: folder.join(file),
        pinned: Some(Checksum::sha256(sum)),
    }));
    wanted.iter().try_for_each(|file| {
        file.ensure().map_err(|cause| {
            let lacking = wanted.iter().filter(|file| file.check().is_err());
            let lines = lacking.map(|file| format!("\n  {}  from {}", file.path.display(), redact(&file.url())));
            let remedy = "Run again to go on, or put these files in place and run again";
            anyhow!("cannot download {} of {name}: {cause:#}\n{remedy}:{}", file.name, lines.collect::<String>())
        })
    })?;
    Ok(folder)
}

/// Returns the folder where the model `name` lies, or where it will lie once it is downloaded.
pub fn local_folder(name: &str) -> Result<PathBuf> {
    if Path::new(name).exists() {
        return Ok(name.into());
    }
    ensure!(
        is_hub_name(name),
        "the model folder {name} does not exist; give a folder or a hub name such as owner/model"
    );
    cache_folder(name)
}

fn cache_folder(name: &str) -> Result<PathBuf> {
    let home = env::var_os("HF_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache/huggingface")));
    let home = home.context("there is no home folder to keep models in; set HF_HOME")?;
    Ok(home.join("stackmill").join(name.replace('/', "--")))
}

/// Returns whether `name` has the form `model` or `owner/model`.
pub fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    name.split('/').count() <= 2 && name.split('/').all(is_part)
}

/// This is one of a model's files in the cache.
struct HubFile<'a> {
    model: &'a str,
    name: &'a str,
    path: PathBuf,
    /// Without a pinned checksum, the hub's own is used.
    pinned: Option<Checksum>,
}

/// This record holds a file's checksum, and its stamp at the time when the checksum last matched.
#[derive(Serialize, Deserialize)]
struct VerifiedChecksum {
    sum: Checksum,
    stamp: FileStamp,
}

impl HubFile<'_> {
    /// Downloads the file unless it is there and intact. A damaged file stays until an intact one has arrived.
    fn ensure(&self) -> Result<()> {
        if self.check().is_ok() {
            return Ok(());
        }
        // Shards that start together take turns, and all but the first find the file.
        let _lock = files::lock_dir(&self.path.with_file_name(""))?;
        let Err(damage) = self.check() else { return Ok(()) };
        if self.path.exists() {
            note!("downloading {} again: {damage:#}", self.path.display());
        }
        let (url, token) = (self.url(), token()?);
        let mut download = Download {
            url: &url,
            bearer_token: token.as_deref(),
            sum: self.pinned.clone(),
            check_format: &|path| self.check_format(path),
        };
        if download.sum.is_none() {
            download.sum = download.request_hub_checksum()?;
        }
        download.save(&self.path)?;
        self.record(download.sum.map_or_else(|| Checksum::of_file(&self.path), Ok)?, FileStamp::of(&self.path)?);
        Ok(())
    }

    /// Verifies the cached file. One with no recorded checksum, such as a file that a user put there, gets that of its
    /// present bytes.
    fn check(&self) -> Result<()> {
        let (stamp, last) =
            (FileStamp::of(&self.path)?, files::read_json::<VerifiedChecksum>(&self.record_path()).ok());
        let sum = match self.pinned.as_ref().or(last.as_ref().map(|last| &last.sum)) {
            Some(expected) if last.as_ref().is_some_and(|last| last.sum == *expected && last.stamp == stamp) => {
                return Ok(());
            }
            Some(expected) => expected.check(&self.path).map(|()| expected.clone())?,
            None => self.check_format(&self.path).and_then(|()| Checksum::of_file(&self.path))?,
        };
        self.record(sum, stamp);
        Ok(())
    }

    /// Refuses a file that is cut off or of another kind, such as a login page.
    fn check_format(&self, path: &Path) -> Result<()> {
        let is_valid = match self.name.rsplit('.').next() {
            Some("json") => files::read_json::<IgnoredAny>(path).is_ok(),
            Some("safetensors") => SafeTensors::read_metadata(&files::map(path)?).is_ok(),
            _ => true,
        };
        ensure!(is_valid, "it is cut off, or is something else, such as a login page");
        Ok(())
    }

    /// Records the checksum. Errors are ignored, since a cache that cannot be written to costs only time.
    fn record(&self, sum: Checksum, stamp: FileStamp) {
        drop(files::write_json(&self.record_path(), &VerifiedChecksum { sum, stamp }));
    }

    fn record_path(&self) -> PathBuf {
        self.path.with_file_name(format!(".{}.checked", self.path.file_name().unwrap_or_default().display()))
    }

    fn url(&self) -> String {
        let endpoint = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".to_owned());
        format!("{}/{}/resolve/main/{}", endpoint.trim().trim_end_matches('/'), self.model, self.name)
    }
}

/// Returns `HF_TOKEN` without surrounding space, since a token that was read from a file often ends in a newline.
fn token() -> Result<Option<String>> {
    let token = env::var("HF_TOKEN").unwrap_or_default().trim().to_owned();
    let is_one_word = token.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(is_one_word, "HF_TOKEN holds a space, a line break or a sign that no token has; set it to the token alone");
    Ok(Some(token).filter(|token| !token.is_empty()))
}
