//! Trains the filter, and plans the classifier's training on the sentences that the filter would pass.

use anyhow::{Result, ensure};
use rand::Rng;
use rayon::prelude::*;

use super::filter::{self, Features, Filter};
use crate::job::seed;
use crate::nn::Fusion;
use crate::score::{Rule, spans};
use crate::sources::labelled::{Attribute, UNTYPED};
use crate::taggers::fine_tuning::with_targets;
use crate::taggers::folder::{TaggerKind, TaggerMetadata};
use crate::taggers::learning_on::copy_head;
use crate::taggers::open_labels::OpenLabels;
use crate::taggers::somd::{Augmentation, Negatives, Ranking};
use crate::taggers::{
    ClassifierStart, FineTuning, LabelledPost, SamplerConfig, Tagger, TaggerConfig, TokenClassifier, gold_tags,
    label_set,
};

/// Each sentence gets its score from a filter that learnt from the other parts of this many.
const FILTER_FOLDS: usize = 5;
/// This many neighbours share a part, as they may be paragraphs of one article.
const ARTICLES_IN_A_RUN: usize = 8;
/// A corpus without kinds leaves most mentions of these kinds unlabelled.
const UNLABELLED_KINDS: [&str; 2] = ["OperatingSystem_", "SoftwareCoreference_"];

/// One corpus to learn from, and how an epoch draws from it.
pub struct Source<'a> {
    pub articles: Vec<LabelledPost<'a>>,
    /// Whether its mentions have kinds. If not, they have the type [`UNTYPED`].
    pub has_kinds: bool,
    /// The share of its sentences that an epoch keeps.
    pub share: f64,
    pub negatives: Negatives,
    pub variety: Augmentation,
}

/// A filter, with the score that each training sentence would have got had the filter not learnt from its article.
pub struct TrainedFilter {
    pub filter: Filter,
    /// Each source has a list with a score for each sentence.
    scores: Vec<Vec<f32>>,
}

impl TrainedFilter {
    pub fn train(sources: &[Source], seed: u64) -> Self {
        let examples = Vec::from_iter(sources.iter().map(|source| filter_examples(&source.articles)));
        let without = |fold: usize| {
            let others = examples.iter().flatten().filter(|(own, _)| *own != fold);
            Filter::train(others.map(|(_, example)| example).collect(), seed)
        };
        // The last filter leaves no part out.
        let mut filters: Vec<Filter> = (0..FILTER_FOLDS + 1).into_par_iter().map(without).collect();
        let score = |(fold, example): &(usize, filter::Example)| filters[*fold].score(&example.features);
        let scores = examples.iter().map(|own| own.iter().map(score).collect()).collect();
        TrainedFilter { filter: filters.swap_remove(FILTER_FOLDS), scores }
    }

    /// Returns the score that `share` of the first source's sentences without a mention reach.
    pub fn threshold(&self, sources: &[Source], share: f64) -> f32 {
        let negatives = self.ranking(sources, 0).negatives;
        negatives.get((share * negatives.len() as f64) as usize).map_or(f32::MIN, |at| self.scores[0][*at])
    }

    /// Returns the percentage of the first source's sentences with a mention that reach `threshold`.
    pub fn recall(&self, sources: &[Source], threshold: f32) -> f64 {
        let positives = self.ranking(sources, 0).positives;
        100.0 * positives.iter().filter(|at| self.scores[0][**at] >= threshold).count() as f64 / positives.len() as f64
    }

    fn ranking(&self, sources: &[Source], source: usize) -> Ranking {
        let mut ranking = Ranking::unmined(&gold_tags(&sources[source].articles));
        ranking.sort_by(ranking.negatives.iter().map(|at| self.scores[source][*at]).collect());
        ranking
    }
}

/// Returns each sentence with the number of its part.
fn filter_examples(articles: &[LabelledPost]) -> Vec<(usize, filter::Example)> {
    let of_article = |(at, article): (usize, &LabelledPost)| {
        let example = |(words, tags): (&Vec<_>, &Vec<String>)| {
            let mentions =
                spans(tags, Rule::Conlleval).into_iter().filter(|span| Attribute::of_type(span.kind).is_none());
            let mentions = mentions.map(|span| span.start..span.end).collect();
            (at / ARTICLES_IN_A_RUN % FILTER_FOLDS, filter::Example { features: Features::of(words), mentions })
        };
        Vec::from_iter(article.sentences.iter().zip(&article.tags).map(example))
    };
    articles.par_iter().enumerate().flat_map_iter(of_article).collect()
}

/// Returns the labels of a tagger that learns from `sources`.
pub fn labels(sources: &[Source]) -> Vec<String> {
    let mut labels = label_set(&Vec::from_iter(sources.iter().flat_map(|source| gold_tags(&source.articles))));
    labels.retain(|label| label.get(2..) != Some(UNTYPED));
    labels
}

/// Returns a classifier that is ready to train. If the encoder is a tagger of articles, its head is kept.
pub fn start(start: &ClassifierStart, labels: Vec<String>, config: TaggerConfig) -> Result<TokenClassifier> {
    let (folder, fusion) = (start.encoder, Fusion::default());
    let classifier = TokenClassifier::start(start, labels, config, &fusion)?;
    let earlier = TaggerMetadata::exists_in(folder).then(|| TaggerMetadata::read(folder)).transpose()?;
    if let Some(metadata) = earlier.filter(|own| matches!(own.kind, TaggerKind::Papers { .. }) && !start.random_weights)
    {
        let fits = metadata.labels == classifier.labels && metadata.config.plain_head == config.plain_head;
        ensure!(fits, "{} has other types or another head; start from an encoder", folder.display());
        copy_head(&TokenClassifier::load(folder, &metadata, &fusion, start.runtime)?, &classifier);
    }
    Ok(classifier)
}

/// Plans the training of `classifier`, whose labels are [`labels`]. A mention without kinds may have any.
pub fn task<'a>(
    classifier: &'a mut TokenClassifier,
    sources: &[Source],
    filter: &TrainedFilter,
    sampler: SamplerConfig,
) -> Result<FineTuning<'a>> {
    let own = classifier.labels().to_vec();
    let those = |is_allowed: &dyn Fn(&str) -> bool| {
        Vec::from_iter((0..).zip(&own).filter(|(_, label)| is_allowed(label)).map(|(at, _)| at))
    };
    let software =
        |prefix| those(&|label| label.strip_prefix(prefix).is_some_and(|kind| Attribute::of_type(kind).is_none()));
    let outside = those(&|label| label == "O" || UNLABELLED_KINDS.iter().any(|kind| label[2..].starts_with(kind)));
    classifier.open_labels = OpenLabels(vec![software("B-"), software("I-"), outside]);
    // The open labels follow the tagger's own: `B-`, `I-`, and then the one for words outside any mention.
    let (classifier, open_outside) = (&*classifier, own.len() as u32 + 2);
    let targets = [own, vec![format!("B-{UNTYPED}"), format!("I-{UNTYPED}")]].concat();

    let (mut examples, mut epochs) = (Vec::new(), vec![Vec::new(); sampler.epochs as usize]);
    for (at, source) in sources.iter().enumerate() {
        let mut chosen = source.negatives.epochs(&filter.ranking(sources, at), sampler);
        let generator = &mut seed::generator(sampler.seed, "shares", at as u64);
        chosen.iter_mut().for_each(|sentences| sentences.retain(|_| generator.random::<f64>() < source.share));
        for (epoch, posts) in
            epochs.iter_mut().zip(source.variety.epochs(&source.articles, &chosen, false, sampler.seed))
        {
            epoch.extend(examples.len()..examples.len() + posts.len());
            let windows = |post: &LabelledPost| {
                let mut windows = with_targets(classifier.windows(&post.sentences, &[])?, post, &targets);
                let words = windows.iter_mut().flat_map(|window| &mut window.targets);
                words.filter(|target| **target == 0 && !source.has_kinds).for_each(|target| *target = open_outside);
                Ok(windows)
            };
            examples.extend(posts.par_iter().map(windows).collect::<Result<Vec<_>>>()?);
        }
    }
    Ok(FineTuning::of_examples(classifier, examples, &epochs, sampler))
}
