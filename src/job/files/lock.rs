//! Locks folders with `flock`. The system releases a lock when its process ends, however it ends.

use std::fs::TryLockError;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::job::Shard;

/// Waits until no other process has locked `folder`, and holds the lock while the returned file is open.
pub fn lock_dir(folder: &Path) -> Result<fs_err::File> {
    fs_err::create_dir_all(folder)?;
    let lock = open_lock(&dir_lock_path(folder))?;
    lock.file().lock().with_context(|| format!("cannot lock {}", folder.display()))?;
    Ok(lock)
}

pub(in crate::job) fn dir_lock_path(folder: &Path) -> PathBuf {
    folder.join(".lock")
}

/// Locks one shard's part of `folder` while the returned file is open. Fails at once if another run holds the lock.
pub(in crate::job) fn lock_shard(folder: &Path, shard: Shard) -> Result<fs_err::File> {
    let lock = open_lock(&shard_lock_path(folder, shard))?;
    match lock.file().try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => {
            bail!("another run is writing to {}; wait for it to end, or stop it", folder.display())
        }
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}; use a file system that has flock", folder.display()))
        }
    }
}

pub(in crate::job) fn shard_lock_path(folder: &Path, shard: Shard) -> PathBuf {
    folder.join(format!(".lock-{}", shard.label()))
}

/// Opens a lock file without truncating it, in case a user's own file has that name.
fn open_lock(path: &Path) -> Result<fs_err::File> {
    Ok(fs_err::OpenOptions::new().create(true).append(true).open(path)?)
}
