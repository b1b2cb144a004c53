//! What the file system tells of a file without reading it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// The coarsest tick of a file system's clock.
const TICK: Duration = Duration::from_secs(2);

/// While a file's stamp stays the same, so do its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileStamp {
    pub bytes: u64,
    modified: [i64; 2],
    /// The time of the last change of status, which no tool can set back.
    changed: [i64; 2],
    inode: u64,
}

impl FileStamp {
    pub fn of(path: &Path) -> Result<FileStamp> {
        let file = fs_err::metadata(path)?;
        let (modified, changed) = ([file.mtime(), file.mtime_nsec()], [file.ctime(), file.ctime_nsec()]);
        Ok(FileStamp { bytes: file.len(), modified, changed, inode: file.ino() })
    }

    /// Whether another write would show. One within the same tick as the last would not.
    pub fn is_settled(&self) -> bool {
        let changed = Duration::new(self.changed[0].unsigned_abs(), self.changed[1] as u32);
        UNIX_EPOCH + changed + TICK < SystemTime::now()
    }
}
