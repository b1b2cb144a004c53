//! Maps files into memory.

use std::path::Path;

use anyhow::{Context, Result};

pub fn map(path: &Path) -> Result<memmap2::Mmap> {
    let file = fs_err::File::open(path)?;
    #[allow(unsafe_code, reason = "mapped files appear by rename and are never written in place")]
    let mapped = unsafe { memmap2::Mmap::map(file.file()) };
    mapped.with_context(|| format!("cannot map {} into memory", path.display()))
}
