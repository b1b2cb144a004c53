//! Locks folders with `flock`. The system releases a lock when its process ends, however it ends.

use std::fs::TryLockError;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::job::Shard;

/// Waits until no other process has `folder`'s turn, and has it while the file is open.
pub fn lock_dir(folder: &Path) -> Result<fs_err::File> {
    fs_err::create_dir_all(folder)?;
    let turn = open_lock(&dir_lock_path(folder))?;
    turn.file().lock().with_context(|| format!("cannot lock {}", folder.display()))?;
    Ok(turn)
}

pub(in crate::job) fn dir_lock_path(folder: &Path) -> PathBuf {
    folder.join(".lock")
}

/// The system drops the lock when the process ends, however it ends.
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

/// A file of that name that is a user's keeps its bytes.
fn open_lock(path: &Path) -> Result<fs_err::File> {
    Ok(fs_err::OpenOptions::new().create(true).append(true).open(path)?)
}
