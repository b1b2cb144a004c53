//! A block is a file of model-labelled posts.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::job::files;
use crate::taggers::{self, LabelledPost, SoftLabel, TeacherOutput};
use crate::text::{Post, Word};

const FORMAT_VERSION: u32 = 2;

/// A post holds each sentence's words, and whether each word lies in inline code.
pub type OwnedPost = Vec<Vec<(String, bool)>>;

#[derive(Serialize, Deserialize)]
pub struct Block {
    format_version: u32,
    posts: Vec<OwnedPost>,
    /// Each sentence has one list of tags.
    tags: Vec<Vec<String>>,
    /// Format version 1 has no soft targets.
    #[serde(rename = "doubts")]
    soft_targets: Option<SoftTargets>,
}

#[derive(Serialize, Deserialize)]
struct SoftTargets {
    /// Each soft label holds an index into these labels of the teacher.
    labels: Vec<String>,
    /// Each post has one list of soft labels.
    soft_labels: Vec<Vec<SoftLabel>>,
}

impl Block {
    pub fn new(posts: &[OwnedPost], outputs: &[TeacherOutput], labels: &[String]) -> Self {
        let mut tags = outputs.iter().flat_map(|output| &output.labels).map(|label| labels[*label].clone());
        let soft_labels = outputs.iter().map(|output| output.soft_labels.clone()).collect();
        Block {
            format_version: FORMAT_VERSION,
            posts: posts.to_vec(),
            tags: posts.iter().flatten().map(|words| tags.by_ref().take(words.len()).collect()).collect(),
            soft_targets: Some(SoftTargets { labels: labels.to_vec(), soft_labels }),
        }
    }

    pub fn path(folder: &Path, number: usize) -> PathBuf {
        folder.join(format!("posts-{number:06}.json"))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        files::write(path, serde_json::to_vec(self)?)
    }

    pub fn read_all(folder: &Path) -> Result<Vec<Block>> {
        let paths = Vec::from_iter((0..).map(|number| Block::path(folder, number)).take_while(|path| path.exists()));
        paths.par_iter().map(|path| files::read_versioned(path, FORMAT_VERSION)).collect()
    }

    pub fn words(post: &OwnedPost) -> Post<'_> {
        post.iter()
            .map(|words| words.iter().map(|(text, in_code)| Word { text, in_code: *in_code }).collect())
            .collect()
    }

    /// Returns the posts for a student that has `labels`. Refuses a label of the teacher's that the student lacks.
    pub fn labelled(&self, labels: &[String], with_soft_labels: bool) -> Result<Vec<LabelledPost<'_>>> {
        let mut posts = LabelledPost::of(self.posts.iter().map(Block::words).collect(), &self.tags);
        let soft_targets = with_soft_labels.then_some(self.soft_targets.as_ref());
        let remedy = "distill_labels stored no probabilities; remove its folder, or leave model.soft_labels out";
        let soft_targets = soft_targets.map(|soft_targets| soft_targets.context(remedy)).transpose()?;
        let taught =
            soft_targets.map_or_else(|| taggers::label_set(&self.tags), |soft_targets| soft_targets.labels.clone());
        let foreign = Vec::from_iter(taught.iter().filter(|label| !labels.contains(label)));
        ensure!(foreign.is_empty(), "the teacher gave {foreign:?}, which train lacks; set train to the teacher's data");
        let places = Vec::from_iter(taught.iter().filter_map(|label| labels.iter().position(|own| own == label)));
        let renamed = |soft: &SoftLabel| SoftLabel { label: places[soft.label as usize] as u32, ..*soft };
        for (post, soft_labels) in
            posts.iter_mut().zip(soft_targets.iter().flat_map(|soft_targets| &soft_targets.soft_labels))
        {
            post.soft_labels = soft_labels.iter().map(renamed).collect();
        }
        Ok(posts)
    }
}
