//! Files that appear whole or not at all, and JSON that carries a format version.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ledger;

const PARTIAL_SUFFIX: &str = ".partial";

/// Where a file grows until [`publish`] gives it its name.
pub fn partial_path(path: &Path) -> PathBuf {
    path.with_added_extension(&PARTIAL_SUFFIX[1..])
}

pub fn is_partial(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(PARTIAL_SUFFIX.as_bytes())
}

/// An empty file at [`partial_path`]. All outputs are made here or by [`append`], so that a stage's ledger has them.
pub fn create_partial(path: &Path) -> Result<fs_err::File> {
    let partial = partial_path(path);
    ledger::claim(&partial)?;
    // Truncating it would empty a file that is linked to it too.
    if partial.is_file() && !partial.is_symlink() {
        fs_err::remove_file(&partial)?;
    }
    Ok(fs_err::File::create_new(partial)?)
}

/// Opens a file that grows in place, such as a spill.
pub fn append(path: &Path) -> Result<fs_err::File> {
    ledger::claim(path)?;
    Ok(fs_err::OpenOptions::new().create(true).append(true).open(path)?)
}

/// Flushes the file at [`partial_path`] to disk and renames it to `path`.
pub fn publish(path: &Path) -> Result<()> {
    let partial = partial_path(path);
    fs_err::File::open(&partial)?.sync_all()?;
    ledger::claim(path)?;
    Ok(fs_err::rename(partial, path)?)
}

/// Gives the file `source` a second name, or else copies it there.
pub fn link_or_copy(source: &Path, target: &Path) -> Result<()> {
    ledger::claim(target)?;
    let copy = |_| write_with(target, |to| Ok(std::io::copy(&mut fs_err::File::open(source)?, to).map(drop)?));
    fs_err::hard_link(source, target).or_else(copy)
}

pub fn write_with<T>(path: &Path, fill: impl FnOnce(&mut BufWriter<fs_err::File>) -> Result<T>) -> Result<T> {
    let mut writer = BufWriter::new(create_partial(path)?);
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
pub fn lock_dir(folder: &Path) -> Result<fs_err::File> {
    fs_err::create_dir_all(folder)?;
    let turn = open_lock(&dir_lock_path(folder))?;
    turn.file().lock().with_context(|| format!("cannot lock {}", folder.display()))?;
    Ok(turn)
}

pub(super) fn dir_lock_path(folder: &Path) -> PathBuf {
    folder.join(".lock")
}

/// A file of that name that is a user's keeps its bytes.
pub(super) fn open_lock(path: &Path) -> Result<fs_err::File> {
    Ok(fs_err::OpenOptions::new().create(true).append(true).open(path)?)
}

/// Removes `folder` and those in it, as far as they hold no file or link.
pub(super) fn remove_empty_folders(folder: &Path) {
    if !folder.is_symlink() {
        folder.read_dir().into_iter().flatten().flatten().for_each(|entry| remove_empty_folders(&entry.path()));
        drop(fs_err::remove_dir(folder));
    }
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

/// The files and links below `folder`, by their paths in it, without hidden ones. No link is followed.
pub(super) fn list_inside(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        let name = PathBuf::from(entry.file_name());
        match entry.file_type()?.is_dir() {
            _ if name.as_os_str().as_encoded_bytes().starts_with(b".") => {}
            true => found.extend(list_inside(&entry.path())?.iter().map(|inner| name.join(inner))),
            false => found.push(name),
        }
    }
    Ok(found)
}

/// Whether `path` is `folder` or lies below it, by its own name or by what it links to.
pub fn lies_in(path: &Path, folder: &Path) -> bool {
    let Ok(folder) = folder.canonicalize() else { return false };
    let path = std::path::absolute(path).unwrap_or_default();
    // Nothing above a `..` need be on the way to the path.
    let on_the_way = path.ancestors().take_while(|above| !above.ends_with(".."));
    on_the_way.filter_map(|above| above.canonicalize().ok()).any(|real| real.starts_with(&folder))
}
