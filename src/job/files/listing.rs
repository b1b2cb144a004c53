//! Walks folders, and finds out what lies in them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

/// Returns every file at or below `path`, in sorted order. Follows links, and skips hidden files and folders.
pub fn list(path: &Path) -> Result<Vec<PathBuf>> {
    if !fs_err::metadata(path)?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in walk(path) {
        // Only links are looked up a second time, since another shard may rename its files meanwhile.
        match entry? {
            link if link.path_is_symlink() => found.extend(list(link.path())?),
            file => found.push(file.into_path()),
        }
    }
    found.sort();
    Ok(found)
}

/// Returns the relative paths of the files and links below `folder`. Follows no link, and skips what is hidden.
pub(in crate::job) fn list_inside(folder: &Path) -> Result<Vec<PathBuf>> {
    walk(folder).map(|entry| Ok(entry?.path().strip_prefix(folder)?.to_owned())).collect()
}

/// Yields all that lies below `folder` and is neither hidden nor a folder.
///
/// The walker must not follow links itself: it would fail on a broken one before it saw that the link is hidden.
fn walk(folder: &Path) -> impl Iterator<Item = Result<DirEntry>> {
    let is_visible = |entry: &DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = WalkDir::new(folder).min_depth(1).into_iter().filter_entry(is_visible);
    entries.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir())).map(move |entry| {
        entry.map_err(|error| {
            let context = format!("failed to read directory `{}`", error.path().unwrap_or(folder).display());
            anyhow::Error::new(error.into_io_error().expect("only followed links can form a loop")).context(context)
        })
    })
}

/// Removes `folder` and the folders in it, except those that hold a file or a link.
pub(in crate::job) fn remove_empty_folders(folder: &Path) {
    let entries = WalkDir::new(folder).follow_root_links(false).contents_first(true).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_dir()).for_each(|entry| drop(fs_err::remove_dir(entry.path())));
}

/// Returns whether `path` is `folder` or lies below it, by its own name or through a link.
pub fn lies_in(path: &Path, folder: &Path) -> bool {
    let Ok(folder) = folder.canonicalize() else { return false };
    let path = std::path::absolute(path).unwrap_or_default();
    // The folders before a `..` need not contain the path.
    let on_the_way = path.ancestors().take_while(|above| !above.ends_with(".."));
    on_the_way.filter_map(|above| above.canonicalize().ok()).any(|real| real.starts_with(&folder))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn only_list_follows_links_and_nothing_hidden_is_listed() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().join(".root");
        for folder in ["a", ".hidden", "empty/inner"] {
            std::fs::create_dir_all(root.join(folder)).unwrap();
        }
        for file in ["a/z", "a.txt", "a/.x", ".hidden/y"] {
            std::fs::write(root.join(file), "").unwrap();
        }
        for (target, link) in [("a", "link"), ("nowhere", ".broken"), ("empty", ".to-empty")] {
            symlink(target, root.join(link)).unwrap();
        }
        assert_eq!(list(&root).unwrap(), ["a/z", "a.txt", "link/z"].map(|name| root.join(name)));
        assert_eq!(list_inside(&root.join("link")).unwrap(), [Path::new("z")]);
        let mut inside = list_inside(&root).unwrap();
        inside.sort();
        assert_eq!(inside, ["a/z", "a.txt", "link"].map(Path::new));

        remove_empty_folders(&root.join(".to-empty"));
        assert!(root.join("empty/inner").exists());
        remove_empty_folders(&root);
        assert!(!root.join("empty").exists() && root.join("link/z").exists());

        symlink("nowhere", root.join("broken")).unwrap();
        assert!(list(&root).is_err());
    }
}
