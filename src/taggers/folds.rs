//! What an auxiliary model says of training posts that it did not learn from.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::LabelledPost;
use crate::job::{files, fingerprint};

const FORMAT_VERSION: u32 = 1;
const FILE: &str = "out_of_fold.json";

/// A yes or no for each word of a post.
pub type WordFlags = Vec<bool>;

/// Runs of neighbouring posts, so that a thread and its names stay on one side, as between training and test.
pub fn folds(posts: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).map(move |fold| fold * posts / count..(fold + 1) * posts / count)
}

/// For each of `count` folds, the posts to learn from and the posts held out.
pub fn splits<'a, 'w>(
    posts: &'a [LabelledPost<'w>],
    count: usize,
) -> Result<impl Iterator<Item = (Vec<LabelledPost<'w>>, &'a [LabelledPost<'w>])>> {
    ensure!(posts.len() >= count, "{count} folds need as many posts, and the training file has {}", posts.len());
    Ok(folds(posts.len(), count).map(|held| ([&posts[..held.start], &posts[held.end..]].concat(), &posts[held])))
}

#[derive(Default, Serialize, Deserialize)]
pub struct OutOfFold {
    /// For each post.
    pub marked: Vec<WordFlags>,
    /// The same, for the posts without their markup.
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
