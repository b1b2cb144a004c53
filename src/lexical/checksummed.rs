//! A JSON index records the format version and the checksums of binary files, which reveals damaged or mixed files.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use memmap2::Mmap;
use serde::{Deserialize, Serialize};

use crate::job::{files, fingerprint};

/// A fixed set of files, and the name of their index.
pub struct ChecksummedFiles<const N: usize> {
    pub index: &'static str,
    pub format_version: u32,
    pub names: [&'static str; N],
}

#[derive(Serialize, Deserialize)]
struct Index {
    format_version: u32,
    fingerprints: BTreeMap<String, String>,
}

impl<const N: usize> ChecksummedFiles<N> {
    /// Writes the index of the files, which are in `folder` already.
    pub fn write_index(&self, folder: &Path) -> Result<()> {
        let of_file = |name: &&str| Ok(((*name).to_owned(), fingerprint::checksum(&folder.join(name))?));
        let fingerprints = self.names.iter().map(of_file).collect::<Result<_>>()?;
        files::write_json(&folder.join(self.index), &Index { format_version: self.format_version, fingerprints })
    }

    fn check(&self, folder: &Path) -> Result<()> {
        let index: Index = files::read_versioned(&folder.join(self.index), self.format_version)?;
        for name in self.names {
            let path = folder.join(name);
            ensure!(
                index.fingerprints.get(name) == Some(&fingerprint::checksum(&path)?),
                "{} is damaged, or from another run than {}; copy both again, or remove it and redo its stage",
                path.display(),
                self.index
            );
        }
        Ok(())
    }

    /// Checks the files, and maps them into memory.
    pub fn map(&self, folder: &Path) -> Result<[Mmap; N]> {
        self.check(folder)?;
        let mapped = self.names.iter().map(|name| files::map(&folder.join(name))).collect::<Result<Vec<_>>>()?;
        Ok(mapped.try_into().expect("there is a map for each name"))
    }

    pub fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        self.check(from)?;
        for name in self.names.iter().chain([&self.index]) {
            let mut original = fs_err::File::open(from.join(name))?;
            files::write_with(&to.join(name), |copy| Ok(std::io::copy(&mut original, copy)?))?;
        }
        Ok(())
    }
}
