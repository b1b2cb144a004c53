//! Trains a finished tagger further, and keeps what it knows.
//!
//! A few corrected sentences alone would make it forget the rest. So it also rehearses: it labels some other text
//! before it learns, and is held to those labels while it does.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::folder::{TaggerKind, TaggerMetadata};
use super::{
    ClassifierStart, LabelledPost, Tagger, TaggerConfig, TokenClassifier, gold_tags, label_set, predict, sentences,
};
use crate::nn::{AdapterConfig, Fusion, Head, Runtime};
use crate::sources::labelled::unmarked;
use crate::text::{Analysis, Analyzer, Markup, Post, Word};

/// These posts were written for this project, with each mention as `[text](Type)`. Only their text is used here.
const REHEARSED_POSTS: &str = include_str!("../../models/data/written.txt");
/// An epoch shows about this many of the new sentences if they are few, and twice as many rehearsed ones.
const SENTENCES_AN_EPOCH: f64 = 300.0;
const MOST_SHOWINGS: f64 = 8.0;

pub struct EarlierTagger {
    tagger: TokenClassifier,
    adapter_rank: Option<usize>,
    rehearsed: Vec<Analysis>,
}

impl EarlierTagger {
    /// Returns `None` if `folder` holds an encoder and no tagger.
    pub fn load(folder: &Path, runtime: Runtime) -> Result<Option<Self>> {
        if !TaggerMetadata::exists_in(folder) {
            return Ok(None);
        }
        let metadata = TaggerMetadata::read(folder)?;
        let has_encoder = !matches!(metadata.kind, TaggerKind::FeatureCrf);
        ensure!(has_encoder, "{} is a tagger with no encoder, so nothing can start from it", folder.display());
        ensure!(
            is_plain(&metadata),
            "{} is not a plain token classifier, so its head cannot learn on; \
             set model.new_head = true to take only its encoder",
            folder.display()
        );
        let mut analyzer = Analyzer::default();
        Ok(Some(EarlierTagger {
            tagger: TokenClassifier::load(folder, &metadata, &Fusion::default(), runtime)?,
            adapter_rank: AdapterConfig::read(folder)?.map(|adapter| adapter.rank),
            rehearsed: REHEARSED_POSTS
                .lines()
                .map(|line| analyzer.analyze(&unmarked(line).0, Markup::Markdown).clone())
                .collect(),
        }))
    }

    /// Returns `None` unless `folder` holds a plain token classifier, whose head can learn on.
    pub fn load_plain(folder: &Path, runtime: Runtime) -> Result<Option<Self>> {
        match TaggerMetadata::exists_in(folder) && is_plain(&TaggerMetadata::read(folder)?) {
            true => Self::load(folder, runtime),
            false => Ok(None),
        }
    }

    /// Returns the same tagger, ready to train, with a place for each new type in `train`. It takes only the CRF and
    /// `min_probability` from `asked`.
    pub fn extended(
        &self,
        start: ClassifierStart,
        asked: TaggerConfig,
        train: &[LabelledPost],
    ) -> Result<TokenClassifier> {
        let (earlier, own) = (&self.tagger, self.tagger.config);
        let min_probability = asked.min_probability.or(own.min_probability);
        let config = TaggerConfig { crf: own.crf || asked.crf, min_probability, int8: false, ..own };
        let start = ClassifierStart { adapter_rank: start.adapter_rank.or(self.adapter_rank), ..start };
        let tagger =
            TokenClassifier::start(&start, with_new_types(&earlier.labels, train)?, config, &Fusion::default())?;
        copy_head(earlier, &tagger);
        Ok(tagger)
    }

    /// Returns `train`, weighted to be shown often enough to be learnt, followed by the posts to rehearse.
    pub fn with_rehearsal<'a>(&'a self, mut train: Vec<LabelledPost<'a>>) -> Result<Vec<LabelledPost<'a>>> {
        let corrected = self.corrected_words(&train)?;
        let agrees = |words: &Vec<Word>| words.iter().all(|word| !corrected.contains(&word.text.to_lowercase()));
        let post = |analysis: &'a Analysis| -> Post<'a> {
            analysis.sentences.iter().map(|sentence| analysis.words(sentence).collect()).filter(agrees).collect()
        };
        let posts = Vec::from_iter(self.rehearsed.iter().map(post).filter(|post| !post.is_empty()));
        let new_sentences: f64 = train.iter().map(|post| post.weight * post.sentences.len() as f64).sum();
        let showings = (SENTENCES_AN_EPOCH / new_sentences).clamp(1.0, MOST_SHOWINGS).round();
        train.iter_mut().for_each(|post| post.weight *= showings);
        let weight = (2.0 * SENTENCES_AN_EPOCH / posts.iter().map(Vec::len).sum::<usize>() as f64).min(1.0);
        let outputs = self.tagger.teach(&posts)?;
        let rehearsed =
            |(post, output)| LabelledPost { weight, ..LabelledPost::from_teacher(post, output, &self.tagger.labels) };
        train.extend(posts.into_iter().zip(outputs).map(rehearsed));
        Ok(train)
    }

    /// Returns the words, in lower case, that the tagger mostly labels otherwise than `train` does. Rehearsing its own
    /// labels of those would undo the corrections.
    fn corrected_words(&self, train: &[LabelledPost]) -> Result<HashSet<String>> {
        let (gold, predicted) = (gold_tags(train).concat(), predict(&self.tagger, &sentences(train))?.concat());
        let mut balances = HashMap::<String, i64>::new();
        for (word, (gold, predicted)) in train.iter().flat_map(LabelledPost::words).zip(gold.iter().zip(&predicted)) {
            *balances.entry(word.text.to_lowercase()).or_default() += if gold == predicted { -1 } else { 1 };
        }
        Ok(balances.into_iter().filter(|(_, balance)| *balance >= 0).map(|(word, _)| word).collect())
    }
}

fn is_plain(metadata: &TaggerMetadata) -> bool {
    matches!(metadata.kind, TaggerKind::TokenClassifier) && !metadata.config.halves
}

/// Returns the `known` labels, and then those of the types that only `train` has.
fn with_new_types(known: &[String], train: &[LabelledPost]) -> Result<Vec<String>> {
    let mut labels = known.to_vec();
    for pair in label_set(&gold_tags(train))[1..].chunks(2).filter(|pair| !known.contains(&pair[0])) {
        let is_near = |own: &&String| strsim::damerau_levenshtein(&own.to_lowercase(), &pair[0].to_lowercase()) <= 1;
        if let Some(near) = known[1..].iter().step_by(2).find(is_near) {
            let (new, near) = (&pair[0][2..], &near[2..]);
            bail!("the new type {new} is nearly the tagger's {near}; write {near}, or give the new type another name");
        }
        labels.extend_from_slice(pair);
    }
    Ok(labels)
}

/// Gives `tagger` the head of `earlier`, whose labels are the first of its own.
pub(super) fn copy_head(earlier: &TokenClassifier, tagger: &TokenClassifier) {
    let (before, labels) = (earlier.params().values(), tagger.labels.len());
    tagger.params().write_values(|values| {
        for from in earlier.params().slots().iter().filter(|slot| slot.name.starts_with(Head::CLASSIFIER)) {
            let to = tagger.params().slot(&from.name).expect("both taggers have the same head");
            let (values, before) = (&mut values[to.range.clone()], &before[from.range.clone()]);
            match from.name.ends_with("transitions") {
                true => copy_transitions(before, earlier.labels.len(), values, labels),
                false => copy_rows(before, values),
            }
        }
    });
}

/// The rows of new labels follow the others. They start at zero, and so score no word highly.
fn copy_rows(before: &[f32], values: &mut [f32]) {
    values.fill(0.0);
    values[..before.len()].copy_from_slice(before);
}

/// The last row of each table is that of a sentence's start.
fn copy_transitions(before: &[f32], known: usize, values: &mut [f32], labels: usize) {
    for (from, row) in before.chunks(known).enumerate() {
        values[if from == known { labels } else { from } * labels..][..known].copy_from_slice(row);
    }
}
