//! Passes a few bytes from rank 0 to the others through a shared folder, where a killed run may have left anything.
//!
//! Each other rank writes a question with a nonce that no earlier run used, and accepts only an answer that repeats it.
//! Then it removes its question, which tells rank 0 that the answer has arrived.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::files;

const POLL: Duration = Duration::from_millis(20);

/// Sends `bytes` from rank 0, and returns once each of the other ranks has them.
pub fn give(folder: &Path, ranks: u32, bytes: &[u8]) -> Result<()> {
    fs_err::create_dir_all(folder)?;
    let mut waiting: Vec<(u32, Option<Vec<u8>>)> = (1..ranks).map(|rank| (rank, None)).collect();
    while !waiting.is_empty() {
        let mut still_waiting = Vec::new();
        for (rank, answered) in waiting {
            match read_if_listed(folder, &format!("question-{rank}"))? {
                None if answered.is_some() => fs_err::remove_file(folder.join(format!("answer-{rank}")))?,
                Some(nonce) if Some(&nonce) != answered.as_ref() => {
                    files::write(&folder.join(format!("answer-{rank}")), [&nonce, bytes].concat())?;
                    still_waiting.push((rank, Some(nonce)));
                }
                _ => still_waiting.push((rank, answered)),
            }
        }
        waiting = still_waiting;
        std::thread::sleep(POLL);
    }
    Ok(())
}

/// Waits for the bytes that rank 0 sends, and returns them.
pub fn take(folder: &Path, rank: u32) -> Result<Vec<u8>> {
    fs_err::create_dir_all(folder)?;
    let (question, nonce) = (folder.join(format!("question-{rank}")), RandomState::new().hash_one(rank).to_le_bytes());
    files::write(&question, nonce)?;
    loop {
        let answer = read_if_listed(folder, &format!("answer-{rank}"))?.unwrap_or_default();
        if let Some(bytes) = answer.strip_prefix(&nonce) {
            fs_err::remove_file(question)?;
            return Ok(bytes.to_vec());
        }
        std::thread::sleep(POLL);
    }
}

/// Reads the file `name` if the folder lists it. Listing makes an NFS client forget that the file was missing.
fn read_if_listed(folder: &Path, name: &str) -> Result<Option<Vec<u8>>> {
    let is_listed = fs_err::read_dir(folder)?.flatten().any(|entry| entry.file_name() == name);
    // A file that has just been removed or replaced may still be listed.
    Ok(is_listed
        .then(|| fs_err::read(folder.join(name)).or_else(gone_or_unreadable))
        .transpose()?
        .filter(|bytes| !bytes.is_empty()))
}

fn gone_or_unreadable(error: std::io::Error) -> std::io::Result<Vec<u8>> {
    use std::io::ErrorKind::{NotFound, StaleNetworkFileHandle};
    if matches!(error.kind(), NotFound | StaleNetworkFileHandle) { Ok(Vec::new()) } else { Err(error) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_rank_takes_what_a_killed_run_left_whoever_comes_first() {
        for delays in [[0, 60, 60], [60, 0, 0], [30, 0, 90]] {
            let folder = tempfile::tempdir().unwrap();
            let (folder, wait) = (folder.path(), |rank: usize| std::thread::sleep(Duration::from_millis(delays[rank])));
            for (name, left) in
                [("question-1", "old word"), ("answer-1", "old wordstale"), ("answer-2", "old wordstale")]
            {
                files::write(&folder.join(name), left).unwrap();
            }
            std::thread::scope(|threads| {
                let taken = [1, 2].map(|rank| {
                    threads.spawn(move || {
                        wait(rank);
                        take(folder, rank as u32).unwrap()
                    })
                });
                wait(0);
                give(folder, 3, b"fresh").unwrap();
                assert_eq!(taken.map(|thread| thread.join().unwrap()), [b"fresh"; 2]);
            });
            assert_eq!(files::list(folder).unwrap().len(), 0);
        }
    }
}
