//! Out-of-fold predictions are an auxiliary model's output on training posts that it was not trained on.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{LabelledPost, WordFlags};
use crate::job::{files, fingerprint};

const FORMAT_VERSION: u32 = 1;
const FILE: &str = "out_of_fold.json";

/// Splits the posts into `count` contiguous ranges, so that a thread and its names stay on one side of a split, as they
/// do between training and test.
pub fn folds(posts: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).map(move |fold| fold * posts / count..(fold + 1) * posts / count)
}

/// Returns the training posts and the held-out posts of each of `count` folds.
pub fn splits<'a, 'w>(
    posts: &'a [LabelledPost<'w>],
    count: usize,
) -> Result<impl Iterator<Item = (Vec<LabelledPost<'w>>, &'a [LabelledPost<'w>])>> {
    ensure!(posts.len() >= count, "{count} folds need as many posts, and the training file has {}", posts.len());
    Ok(folds(posts.len(), count).map(|held| ([&posts[..held.start], &posts[held.end..]].concat(), &posts[held])))
}

/// An auxiliary model's out-of-fold flags for the training posts.
#[derive(Default, Serialize, Deserialize)]
pub struct OutOfFold {
    /// The flags of each post, read with its markup.
    pub marked: Vec<WordFlags>,
    /// The flags of each post, read without its markup.
    pub plain: Vec<WordFlags>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format_version: u32,
    words: String,
    flags: T,
}

impl OutOfFold {
    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    pub fn append(&mut self, later: OutOfFold) {
        self.marked.extend(later.marked);
        self.plain.extend(later.plain);
    }

    pub fn save(&self, folder: &Path, posts: &[LabelledPost]) -> Result<()> {
        let stored = Stored { format_version: FORMAT_VERSION, words: words_fingerprint(posts), flags: self };
        files::write(&folder.join(FILE), serde_json::to_vec(&stored)?)
    }

    /// Reads the flags, and refuses them if they were made from other posts than `posts`.
    pub fn read(folder: &Path, posts: &[LabelledPost]) -> Result<Self> {
        let path = folder.join(FILE);
        let Stored { words, flags, .. }: Stored<OutOfFold> = files::read_versioned(&path, FORMAT_VERSION)?;
        let fits = |flags: &[WordFlags]| flags.iter().map(Vec::len).eq(posts.iter().map(|post| post.words().count()));
        ensure!(
            words == words_fingerprint(posts) && fits(&flags.marked) && fits(&flags.plain),
            "{} was made from other training sentences; give the recognizer, the segmenter and this stage the same `train`",
            path.display()
        );
        Ok(flags)
    }
}

fn words_fingerprint(posts: &[LabelledPost]) -> String {
    let words: Vec<&str> = posts.iter().flat_map(LabelledPost::words).map(|word| word.text).collect();
    fingerprint::of_bytes(words.join(" ").as_bytes())
}
