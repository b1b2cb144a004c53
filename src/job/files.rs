//! Files that appear whole or not at all, and JSON that carries a format version.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const PARTIAL_SUFFIX: &str = ".partial";

/// Where a file grows until [`publish`] gives it its name.
pub fn partial_path(path: &Path) -> PathBuf {
    path.with_added_extension(&PARTIAL_SUFFIX[1..])
}

pub fn is_partial(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(PARTIAL_SUFFIX.as_bytes())
}

/// Flushes the file at [`partial_path`] to disk and renames it to `path`.
pub fn publish(path: &Path) -> Result<()> {
    let partial = partial_path(path);
    fs_err::File::open(&partial)?.sync_all()?;
    Ok(fs_err::rename(partial, path)?)
}

pub fn write_with<T>(path: &Path, fill: impl FnOnce(&mut BufWriter<fs_err::File>) -> Result<T>) -> Result<T> {
    let mut writer = BufWriter::new(fs_err::File::create(partial_path(path))?);
    let value = fill(&mut writer)?;
    writer.flush()?;
    publish(path)?;
    Ok(value)
}

pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |writer| Ok(writer.write_all(bytes.as_ref())?))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, serde_json::to_string_pretty(value)? + "\n")
}

/// Waits until no other process has `folder`'s turn, and has it while the file is open.
pub fn take_turn(folder: &Path) -> Result<fs_err::File> {
    fs_err::create_dir_all(folder)?;
    let turn = fs_err::File::create(folder.join(".lock"))?;
    turn.file().lock().with_context(|| format!("cannot lock {}", folder.display()))?;
    Ok(turn)
}

/// Where a stage keeps what only a resumed run needs. It goes when the stage is done.
pub fn interim_folder(stage_folder: &Path) -> PathBuf {
    stage_folder.join("interim")
}

pub fn map(path: &Path) -> Result<memmap2::Mmap> {
    let file = fs_err::File::open(path)?;
    #[allow(unsafe_code, reason = "mapped files appear by rename and are never written in place")]
    let mapped = unsafe { memmap2::Mmap::map(file.file()) };
    mapped.with_context(|| format!("cannot map {} into memory", path.display()))
}

/// UTF-8 from a stream of UTF-8, or of UTF-16 with a BOM. Bytes that are not UTF-8 pass through for the reader to refuse.
pub fn decoded<R: Read>(bytes: R) -> impl BufRead {
    let decoder = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    BufReader::with_capacity(1 << 16, decoder)
}

/// A whole text file that a user may have saved with a BOM.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    decoded(fs_err::File::open(path)?).read_to_end(&mut bytes)?;
    String::from_utf8(bytes).map_err(|error| {
        let good = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = memchr::memchr_iter(b'\n', good).count() + 1;
        anyhow::anyhow!("{}, line {line}: the text is not UTF-8; save the file as UTF-8", path.display())
    })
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

pub fn check_version(path: &Path, found: u32, newest: u32) -> Result<()> {
    ensure!(
        found <= newest,
        "{} has format version {found}, and this stackmill reads up to {newest}; upgrade stackmill",
        path.display()
    );
    Ok(())
}

/// Every file at or below `path`, sorted, without hidden files and folders.
pub fn list(path: &Path) -> Result<Vec<PathBuf>> {
    if !fs_err::metadata(path)?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in fs_err::read_dir(path)? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        // Only folders and links are looked at again: another shard may rename its files meanwhile.
        if entry.file_type()?.is_file() {
            found.push(entry.path());
        } else {
            found.extend(list(&entry.path())?);
        }
    }
    found.sort();
    Ok(found)
}
