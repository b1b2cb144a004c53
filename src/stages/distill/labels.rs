//! `distill_labels`: posts drawn from the corpus, labelled by a teacher.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rand::Rng;
use serde::{Deserialize, Serialize};

use crate::job::{Outcome, Progress, files, seed};
use crate::stages::{Input, Run, Shared, Stage};
use crate::tables::SentenceReader;
use crate::taggers::{self, LabelledPost};
use crate::text::{Post, Style, Word};

const FORMAT_VERSION: u32 = 1;
/// The posts of one file, and so the most that a kill loses.
const BLOCK_POSTS: usize = 256;

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Labels {
    #[serde(skip_serializing)]
    teacher: String,
    #[serde(skip_serializing)]
    corpus: String,
    /// About this many are drawn, in whole posts.
    sentences: u64,
}

impl Default for Labels {
    fn default() -> Self {
        Labels { teacher: "@finetune".to_owned(), corpus: "@corpus".to_owned(), sentences: 50_000 }
    }
}

/// Each sentence's words, and whether each lies in inline code.
type OwnedPost = Vec<Vec<(String, bool)>>;

/// Model-labelled posts.
#[derive(Serialize, Deserialize)]
pub struct Block {
    format_version: u32,
    posts: Vec<OwnedPost>,
    /// For each sentence.
    tags: Vec<Vec<String>>,
}

impl Block {
    fn path(folder: &Path, number: usize) -> PathBuf {
        folder.join(format!("posts-{number:06}.json"))
    }

    pub fn read_all(folder: &Path) -> Result<Vec<Block>> {
        let paths = (0..).map(|number| Block::path(folder, number)).take_while(|path| path.exists());
        paths.map(|path| files::read_versioned(&path, FORMAT_VERSION)).collect()
    }

    fn posts(&self) -> Vec<Post<'_>> {
        fn words(sentence: &[(String, bool)]) -> Vec<Word<'_>> {
            sentence.iter().map(|(text, in_code)| Word { text, in_code: *in_code }).collect()
        }
        self.posts.iter().map(|post| post.iter().map(|sentence| words(sentence)).collect()).collect()
    }

    pub fn labelled(&self) -> Vec<LabelledPost<'_>> {
        LabelledPost::of(self.posts(), &self.tags)
    }
}

impl Labels {
    fn draw(&self, run: &Run) -> Result<Vec<OwnedPost>> {
        let reader = SentenceReader::open(run.input("corpus"))?;
        let (share, mut generator) =
            (self.sentences as f64 / reader.rows() as f64, seed::generator(run.seed, "posts", 0));
        let (mut posts, mut is_drawn) = (Vec::new(), false);
        reader.for_each_batch(|batch| {
            for row in 0..batch.len() {
                if batch.starts_document(row) {
                    is_drawn = generator.random::<f64>() < share;
                    posts.extend(is_drawn.then(Vec::new));
                }
                if let Some(post) = posts.last_mut().filter(|_| is_drawn) {
                    post.push(batch.words(row).map(|word| (word.text.to_owned(), word.in_code)).collect());
                }
            }
            Ok(())
        })?;
        Ok(posts)
    }
}

impl Stage for Labels {
    fn inputs(&self, _: &Shared) -> Vec<Input> {
        vec![Input::new("teacher", &self.teacher), Input::new("corpus", &self.corpus)]
    }

    fn is_seeded(&self) -> bool {
        true
    }

    fn run(&self, run: &Run) -> Result<Outcome> {
        let (teacher, posts) = (taggers::load(run.input("teacher"))?, self.draw(run)?);
        let reads_posts = teacher.style() == Style::StackOverflow;
        ensure!(reads_posts, "the teacher tags papers, which are cut otherwise than a corpus; give a tagger of posts");
        let progress = Progress::new("distill_labels", "posts", Some(posts.len() as u64));
        for (number, posts) in posts.chunks(BLOCK_POSTS).enumerate() {
            let path = Block::path(run.folder(), number);
            if path.exists() {
                progress.skip(posts.len() as u64);
                continue;
            }
            let mut block = Block { format_version: FORMAT_VERSION, posts: posts.to_vec(), tags: Vec::new() };
            block.tags = taggers::predict(&*teacher, &block.posts())?;
            files::write(&path, serde_json::to_vec(&block)?)?;
            progress.advance(posts.len() as u64);
        }
        let sentences = posts.iter().map(Vec::len).sum::<usize>();
        Ok(Outcome {
            counts: [("posts".to_owned(), posts.len() as u64), ("sentences".to_owned(), sentences as u64)].into(),
            summary: format!("{sentences} model-labelled sentences in {} posts", posts.len()),
            ..Outcome::default()
        })
    }
}
