//! Detects changes to a file from its metadata, without reading it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// No file system's clock has a coarser tick than this.
const TICK: Duration = Duration::from_secs(2);

/// A stamp is a file's size, times and inode. While a file's stamp stays the same, so do its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileStamp {
    pub bytes: u64,
    modified: [i64; 2],
    /// This is the time of the last change of status, which no tool can set back.
    changed: [i64; 2],
    inode: u64,
}

impl FileStamp {
    pub fn of(path: &Path) -> Result<FileStamp> {
        let file = fs_err::metadata(path)?;
        let (modified, changed) = ([file.mtime(), file.mtime_nsec()], [file.ctime(), file.ctime_nsec()]);
        Ok(FileStamp { bytes: file.len(), modified, changed, inode: file.ino() })
    }

    /// Returns whether another write would change the stamp. One within the same tick as the last write would not.
    pub fn is_settled(&self) -> bool {
        let changed = Duration::new(self.changed[0].unsigned_abs(), self.changed[1] as u32);
        UNIX_EPOCH + changed + TICK < SystemTime::now()
    }
}
