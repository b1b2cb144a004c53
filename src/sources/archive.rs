//! Names a dump's tables, and streams one of them out of a 7z archive.

use std::io::{self, BufReader, Read};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use sevenz_rust2::{Archive, BlockDecoder, Password};

pub const POSTS: &str = "Posts.xml";
pub const COMMENTS: &str = "Comments.xml";

/// One file inside an archive.
pub struct Member {
    archive: Archive,
    index: usize,
}

/// Returns `Posts.xml` for both `Posts.xml` and `askubuntu.com-Posts.xml`.
pub fn table_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().rsplit('-').next().unwrap_or_default().to_owned()
}

/// Whether the last component of the path `name` is `table`, in any letter case.
pub fn is_named(name: &str, table: &str) -> bool {
    name.rsplit(['/', '\\']).next().is_some_and(|name| name.eq_ignore_ascii_case(table))
}

fn unreadable(cause: sevenz_rust2::Error) -> anyhow::Error {
    anyhow!("the archive is cut off, corrupt, or not 7z with BZip2 or LZMA ({cause}); get it again")
}

impl Member {
    /// Looks `table` up in the archive's index.
    pub fn find(path: &Path, table: &str) -> Result<Option<Self>> {
        let archive = Archive::read(&mut fs_err::File::open(path)?, &Password::empty()).map_err(unreadable)?;
        let found: Vec<usize> =
            (0..archive.files.len()).filter(|&at| is_named(archive.files[at].name(), table)).collect();
        ensure!(found.len() <= 1, "the archive holds {} files named {table}; unpack it first", found.len());
        Ok(found.first().map(|&index| Member { archive, index }))
    }

    pub fn size(&self) -> u64 {
        self.archive.files[self.index].size()
    }

    /// Passes the member's bytes to `consume`. The stream fails at its end if its checksum is wrong.
    pub fn read(&self, path: &Path, consume: impl FnOnce(&mut dyn Read) -> Result<()>) -> Result<()> {
        let Some(block) = self.archive.stream_map.file_block_index[self.index] else {
            return consume(&mut io::empty());
        };
        let (mut file, password) = (BufReader::with_capacity(1 << 16, fs_err::File::open(path)?), Password::empty());
        let (mut consume, mut outcome) = (Some(consume), None);
        // On several threads, the LZMA2 decoder holds unbounded stretches of the stream in memory.
        let decoded =
            BlockDecoder::new(1, block, &self.archive, &password, &mut file).for_each_entries(&mut |member, stream| {
                match consume.take_if(|_| member.name() == self.archive.files[self.index].name()) {
                    Some(consume) => outcome = Some(consume(stream)),
                    // A solid block cannot be entered midway.
                    None => drop(io::copy(stream, &mut io::sink())?),
                }
                Ok(outcome.is_none())
            });
        outcome.unwrap_or_else(|| Err(unreadable(decoded.err().unwrap_or(sevenz_rust2::Error::FileNotFound))))
    }
}
