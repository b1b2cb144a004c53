//! The small tagger inside the executable.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

macro_rules! files {
    ($($name:literal),*) => {[$(($name, include_bytes!(concat!("../../models/built-in/", $name)))),*]};
}

const FILES: [(&str, &[u8]); 5] =
    files!("config.json", "labels.txt", "model.safetensors", "tagger.json", "tokenizer.json");
const NOTICE: &str = "using the small built-in tagger; for one that is more accurate and much slower, \
                      run `stackmill run best ensemble --set data=@fetch` and give --model checkpoints/best/ensemble";

pub enum TaggerFolder {
    Given(PathBuf),
    /// Written out, so that it is read and fingerprinted as any other.
    BuiltIn(TempDir),
}

impl TaggerFolder {
    pub fn or_built_in(given: Option<PathBuf>) -> Result<Self> {
        if let Some(folder) = given {
            return Ok(TaggerFolder::Given(folder));
        }
        note!("{NOTICE}");
        let unpack = || -> std::io::Result<TempDir> {
            let folder = tempfile::Builder::new().prefix("stackmill-").tempdir()?;
            FILES.iter().try_for_each(|(name, bytes)| fs_err::write(folder.path().join(name), bytes))?;
            Ok(folder)
        };
        Ok(TaggerFolder::BuiltIn(
            unpack().context("cannot unpack the built-in tagger; set TMPDIR to a folder with room")?,
        ))
    }

    pub fn path(&self) -> &Path {
        match self {
            TaggerFolder::Given(folder) => folder,
            TaggerFolder::BuiltIn(folder) => folder.path(),
        }
    }
}
