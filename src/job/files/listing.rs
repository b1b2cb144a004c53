//! Walks folders, and finds out what lies in them.

use std::path::{Path, PathBuf};

use anyhow::Result;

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
pub(in crate::job) fn list_inside(folder: &Path) -> Result<Vec<PathBuf>> {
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

/// Removes `folder` and those in it, as far as they hold no file or link.
pub(in crate::job) fn remove_empty_folders(folder: &Path) {
    if !folder.is_symlink() {
        folder.read_dir().into_iter().flatten().flatten().for_each(|entry| remove_empty_folders(&entry.path()));
        drop(fs_err::remove_dir(folder));
    }
}

/// Whether `path` is `folder` or lies below it, by its own name or by what it links to.
pub fn lies_in(path: &Path, folder: &Path) -> bool {
    let Ok(folder) = folder.canonicalize() else { return false };
    let path = std::path::absolute(path).unwrap_or_default();
    // Nothing above a `..` need be on the way to the path.
    let on_the_way = path.ancestors().take_while(|above| !above.ends_with(".."));
    on_the_way.filter_map(|above| above.canonicalize().ok()).any(|real| real.starts_with(&folder))
}
