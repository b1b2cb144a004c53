//! Model files from a local folder or the Hugging Face hub.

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
/// A model may lack any of its files of settings.
const TOKENIZER_SETTINGS: [&str; 1] = ["tokenizer_config.json"];
const EMBEDDING_SETTINGS: [&str; 5] = [
    "tokenizer_config.json",
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
];
/// It is hidden, so that a cached model keeps its fingerprint when it gets its settings.
const SETTINGS_FOLDER: &str = ".settings";

/// The folder that holds the model `name`: `name` itself if it exists, or else the hub's model, downloaded once.
pub fn model_folder(name: &str) -> Result<PathBuf> {
    folder_with(name, if is_cached(name)? { &[] } else { &TOKENIZER_SETTINGS })
}

/// As [`model_folder`], with the settings that say how the model embeds a text.
pub fn embedder_folder(name: &str) -> Result<PathBuf> {
    folder_with(name, &EMBEDDING_SETTINGS)
}

/// Where a model's folder has the file of settings `name`, if it has it.
pub fn settings_file(folder: &Path, name: &str) -> Option<PathBuf> {
    [folder.join(name), folder.join(SETTINGS_FOLDER).join(name)].into_iter().find(|path| path.exists())
}

fn is_cached(name: &str) -> Result<bool> {
    let folder = place_of(name)?;
    Ok(MODEL_FILES.iter().all(|file| folder.join(file).exists()))
}

fn folder_with(name: &str, settings: &[&str]) -> Result<PathBuf> {
    let (folder, was_cached) = (place_of(name)?, is_cached(name)?);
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
    // The first file shows that the model exists, and the last that its settings have come.
    ensure(&MODEL_FILES[0])?;
    match settings.iter().try_for_each(|file| ensure_settings(name, file, &folder)) {
        // A model that was put in the cache to work offline goes on working.
        Err(error) if was_cached => note!("{error:#}; going on with the settings that are in the cache"),
        fetched => fetched?,
    }
    MODEL_FILES[1..].iter().try_for_each(ensure)?;
    Ok(folder)
}

/// Downloads a file that the model may lack, or records that it does.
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

/// The folder in the cache that holds the hub's model `name`, with each of the `pinned` files, which are pairs of a
/// name and a SHA-256. A file is downloaded once, and hashed again only when it has been written to.
pub fn pinned_model_folder(name: &str, pinned: &[(&str, &str)]) -> Result<PathBuf> {
    let folder = cached_place(name)?;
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

/// Where the model `name` lies, or will once it is downloaded.
pub fn place_of(name: &str) -> Result<PathBuf> {
    if Path::new(name).exists() {
        return Ok(name.into());
    }
    ensure!(
        is_hub_name(name),
        "the model folder {name} does not exist; give a folder or a hub name such as owner/model"
    );
    cached_place(name)
}

fn cached_place(name: &str) -> Result<PathBuf> {
    let home = env::var_os("HF_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache/huggingface")));
    let home = home.context("there is no home folder to keep models in; set HF_HOME")?;
    Ok(home.join("stackmill").join(name.replace('/', "--")))
}

pub fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    name.split('/').count() <= 2 && name.split('/').all(is_part)
}

/// One of a model's files in the cache.
struct HubFile<'a> {
    model: &'a str,
    name: &'a str,
    path: PathBuf,
    /// Otherwise the hub's own sum counts.
    pinned: Option<Checksum>,
}

/// A file's sum, and its stamp when it was last seen to have that sum.
#[derive(Serialize, Deserialize)]
struct Checked {
    sum: Checksum,
    stamp: FileStamp,
}

impl HubFile<'_> {
    /// Downloads the file unless it is there and sound. A damaged one stays until a sound one has come.
    fn ensure(&self) -> Result<()> {
        if self.check().is_ok() {
            return Ok(());
        }
        // Shards that start together take turns, and all but the first find the file.
        let _lock = files::lock_dir(&self.path.with_file_name(""))?;
        let Err(fault) = self.check() else { return Ok(()) };
        if self.path.exists() {
            note!("downloading {} again: {fault:#}", self.path.display());
        }
        let (url, token) = (self.url(), token()?);
        let mut download = Download {
            url: &url,
            bearer_token: token.as_deref(),
            sum: self.pinned.clone(),
            check_form: &|path| self.check_form(path),
        };
        if download.sum.is_none() {
            download.sum = download.ask_hub_for_sum()?;
        }
        download.save(&self.path)?;
        self.record(download.sum.map_or_else(|| Checksum::of_file(&self.path), Ok)?, FileStamp::of(&self.path)?);
        Ok(())
    }

    /// A file that has no sum yet, as one that was put in place, gets that of its present bytes.
    fn check(&self) -> Result<()> {
        let (stamp, last) = (FileStamp::of(&self.path)?, files::read_json::<Checked>(&self.record_path()).ok());
        let sum = match self.pinned.as_ref().or(last.as_ref().map(|last| &last.sum)) {
            Some(due) if last.as_ref().is_some_and(|last| last.sum == *due && last.stamp == stamp) => return Ok(()),
            Some(due) => due.check(&self.path).map(|()| due.clone())?,
            None => self.check_form(&self.path).and_then(|()| Checksum::of_file(&self.path))?,
        };
        self.record(sum, stamp);
        Ok(())
    }

    /// Tells the file from a login page, or from a part of itself.
    fn check_form(&self, path: &Path) -> Result<()> {
        let is_sound = match self.name.rsplit('.').next() {
            Some("json") => files::read_json::<IgnoredAny>(path).is_ok(),
            Some("safetensors") => SafeTensors::read_metadata(&files::map(path)?).is_ok(),
            _ => true,
        };
        ensure!(is_sound, "it is cut off, or is something else, such as a login page");
        Ok(())
    }

    /// A cache that cannot be written to costs only time.
    fn record(&self, sum: Checksum, stamp: FileStamp) {
        drop(files::write_json(&self.record_path(), &Checked { sum, stamp }));
    }

    fn record_path(&self) -> PathBuf {
        self.path.with_file_name(format!(".{}.checked", self.path.file_name().unwrap_or_default().display()))
    }

    fn url(&self) -> String {
        let endpoint = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".to_owned());
        format!("{}/{}/resolve/main/{}", endpoint.trim().trim_end_matches('/'), self.model, self.name)
    }
}

/// A token that was read from a file often ends in a newline.
fn token() -> Result<Option<String>> {
    let token = env::var("HF_TOKEN").unwrap_or_default().trim().to_owned();
    let is_one_word = token.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(is_one_word, "HF_TOKEN holds a space, a line break or a sign that no token has; set it to the token alone");
    Ok(Some(token).filter(|token| !token.is_empty()))
}
