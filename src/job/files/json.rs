//! Reads and writes JSON files, and checks their format versions.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{read_text, write};

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, serde_json::to_string_pretty(value)? + "\n")
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?).with_context(|| format!("{} is damaged or of another kind", path.display()))
}

/// Reads JSON with a `format_version` key, and refuses a version above `newest`.
pub fn read_versioned<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format_version: u32,
    }
    check_version(path, read_json::<Versioned>(path)?.format_version, newest)?;
    read_json(path)
}

/// Refuses the file at `path` if the format version `found` is above `newest`.
pub fn check_version(path: &Path, found: u32, newest: u32) -> Result<()> {
    ensure!(
        found <= newest,
        "{} has format version {found}, and this stackmill reads up to {newest}; upgrade stackmill",
        path.display()
    );
    Ok(())
}
