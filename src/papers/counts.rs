//! Fills in the papers' tables about their corpora, by counting the job's data.

use anyhow::Result;
use serde::Deserialize;

use crate::pipeline::Runner;
use crate::score::{Rule, spans};
use crate::sources::labelled::{LabelledCorpus, SomdFiles};
use crate::taggers::LabelledPost;

const STACK_OVERFLOW: [&str; 3] = ["so-ner/train.txt", "so-ner/dev.txt", "so-ner/test.txt"];
const SOMD: [&str; 2] = ["somd/subtask1_train.data.txt", "somd/subtask1_test.data.txt"];

/// This says which statistics a table about a corpus shows.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CorpusStatistics {
    Posts,
    PostMeans,
    Sentences,
    Types,
}

/// This holds a post's tags, and whether the post is an answer.
type Tagged = (Vec<Vec<String>>, bool);

impl CorpusStatistics {
    pub fn columns(self) -> &'static [&'static str] {
        match self {
            CorpusStatistics::Posts => &["Train", "Dev", "Test", "Total"],
            CorpusStatistics::PostMeans => &["Per question", "Per answer"],
            CorpusStatistics::Sentences | CorpusStatistics::Types => &["Train", "Test"],
        }
    }

    /// Returns the posts that each column counts, or `None` for a column whose file the job's data lacks.
    pub fn read(self, runner: &Runner) -> Result<Vec<Option<Vec<Tagged>>>> {
        let read = |file: &&str| -> Result<_> {
            let Some(path) = runner.data_file(file)? else { return Ok(None) };
            let is_labelled = SomdFiles::beside(&path).map_or(Ok(true), |files| files.is_labelled())?;
            is_labelled.then(|| Ok(tagged(&LabelledCorpus::read(&path)?))).transpose()
        };
        let files = if matches!(self, CorpusStatistics::Posts | CorpusStatistics::PostMeans) {
            &STACK_OVERFLOW[..]
        } else {
            &SOMD
        };
        let mut columns = files.iter().map(read).collect::<Result<Vec<_>>>()?;
        let all = columns.iter().cloned().collect::<Option<Vec<_>>>().map(|files| files.concat());
        let only = |answers| Some(all.iter().next()?.iter().filter(|post| post.1 == answers).cloned().collect());
        match self {
            CorpusStatistics::Posts => columns.push(all),
            CorpusStatistics::PostMeans => columns = vec![only(false), only(true)],
            CorpusStatistics::Sentences | CorpusStatistics::Types => {}
        }
        Ok(columns)
    }

    /// Computes the figure in the row `name`.
    pub fn of(self, name: &str, posts: &[Tagged]) -> f64 {
        let sentences = posts.iter().flat_map(|(tags, _)| tags);
        let mentions = sentences.clone().flat_map(|tags| spans(tags, Rule::Conlleval));
        let (lengths, each) =
            (sentences.clone().map(Vec::len), if let CorpusStatistics::PostMeans = self { posts.len() } else { 1 });
        let (count, each) = match name {
            "Questions" => (posts.iter().filter(|(_, is_answer)| !is_answer).count(), each),
            "Answers" => (posts.iter().filter(|(_, is_answer)| *is_answer).count(), each),
            "Sentences" => (sentences.count(), each),
            "Tokens" => (lengths.sum(), each),
            "Entities" | "Mentions" => (mentions.count(), each),
            "Sentences with a mention" => (sentences.filter(|tags| tags.iter().any(|tag| tag != "O")).count(), each),
            "Tokens in the longest sentence" => (lengths.max().unwrap_or(0), 1),
            "Tokens in a sentence" => (lengths.sum(), sentences.count()),
            kind => (mentions.filter(|span| span.kind == kind).count(), each),
        };
        count as f64 / each.max(1) as f64
    }
}

fn tagged(corpus: &LabelledCorpus) -> Vec<Tagged> {
    LabelledPost::all(corpus).into_iter().enumerate().map(|(at, post)| (post.tags, corpus.is_answer(at))).collect()
}
