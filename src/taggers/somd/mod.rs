//! The SOMD tagger (Thuy et al., 2024) finds software mentions in papers with three stages: a sentence filter, an
//! extractor and a type classifier.

mod augmentation;
mod extractor;
mod filter;
mod prompt;
mod report;
mod sampling;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

pub use augmentation::{Augmentation, NAMELESS_KIND, software_kind};
pub use filter::SentenceFilter;
pub use prompt::{Mention, TypeClassifier};
pub use report::SomdReport;
pub use sampling::{Negatives, Ranking, has_mention, regroup};

use self::extractor::ExtractedMention;
use super::folder::{TaggerKind, TaggerMetadata};
pub use super::parts::SomdParts;
pub use super::tagger::StageScore;
use super::{
    Ensemble, LabelledPost, Prediction, SequenceClassifier, Tagger, TokenClassifier, gold_tags, label_set, sentences,
};
use crate::nn::Runtime;
use crate::nn::ops::softmax;
use crate::score::{Rule, Scores, score};
use crate::sources::labelled::UNTYPED;
use crate::text::{Post, Style, Word};

const FILTER_FOLDER: &str = "filter";
const CLASSIFIER_FOLDER: &str = "classifier";

pub struct Somd {
    parts: SomdParts,
    filter: Option<SentenceFilter>,
    /// Without a classifier, the extractor's labels are the tagger's.
    extractor: Ensemble,
    classifier: Option<TypeClassifier>,
    labels: Vec<String>,
}

impl Somd {
    /// Creates a tagger that has only an extractor.
    pub fn alone(extractor: TokenClassifier, context: bool) -> Self {
        Somd::of(Ensemble::alone(extractor), SomdParts { context, ..Default::default() })
    }

    fn of(extractor: Ensemble, parts: SomdParts) -> Self {
        Somd { parts, filter: None, labels: extractor.labels().to_vec(), extractor, classifier: None }
    }

    pub fn set_min_probability(&mut self, probability: f64) {
        self.extractor.set_min_probability(Some(probability));
    }

    /// Adds the extractors of the tagger in `folder` to this tagger's ensemble.
    pub fn with_partner(mut self, folder: &Path, runtime: Runtime) -> Result<Self> {
        let partner = Somd::load(folder, runtime)?;
        ensure!(partner.parts.context == self.parts.context, "give the partner the same model.context as the tagger");
        self.parts.partners += 1 + partner.parts.partners;
        self.extractor.join(partner.extractor, folder)?;
        Ok(self)
    }

    pub fn with_filter(mut self, folder: &Path, threshold: f32, runtime: Runtime) -> Result<Self> {
        (self.filter, self.parts.threshold) =
            (Some(SentenceFilter(SequenceClassifier::load(folder, runtime)?)), Some(threshold));
        Ok(self)
    }

    pub fn with_classifier(
        mut self,
        folder: &Path,
        pool_names: bool,
        extractor_share: f32,
        runtime: Runtime,
    ) -> Result<Self> {
        let classifier = TypeClassifier(SequenceClassifier::load(folder, runtime)?);
        TypeClassifier::check_window(classifier.0.0.config.window).with_context(|| folder.display().to_string())?;
        let pairs = classifier.types().iter().flat_map(|name| [format!("B-{name}"), format!("I-{name}")]);
        self.labels = ["O".to_owned()].into_iter().chain(pairs).collect();
        let labels = self.extractor.labels();
        ensure!(
            extractor_share == 0.0 || labels == self.labels,
            "extractor_share needs an extractor with the classifier's types"
        );
        ensure!(
            self.extractor.transitions()?.is_none() || labels.len() == 3,
            "a typed extractor with a CRF cannot serve a classifier; leave model.crf off"
        );
        self.parts = SomdParts { classifier: true, pool_names, extractor_share, ..self.parts };
        self.classifier = Some(classifier);
        Ok(self)
    }

    pub fn load(folder: &Path, runtime: Runtime) -> Result<Self> {
        let metadata = TaggerMetadata::read(folder)?;
        let TaggerKind::Somd { parts } = metadata.kind else { bail!("{} holds another tagger", folder.display()) };
        Somd::open(folder, &metadata, parts, runtime)
    }

    pub(super) fn open(folder: &Path, metadata: &TaggerMetadata, parts: SomdParts, runtime: Runtime) -> Result<Self> {
        parts.check().with_context(|| folder.display().to_string())?;
        let weights = vec![1.0; 1 + usize::from(parts.partners)];
        let mut somd = Somd::of(Ensemble::open(folder, metadata, &weights, runtime)?, parts);
        if let Some(threshold) = parts.threshold {
            somd = somd.with_filter(&folder.join(FILTER_FOLDER), threshold, runtime)?;
        }
        if parts.classifier {
            somd = somd.with_classifier(
                &folder.join(CLASSIFIER_FOLDER),
                parts.pool_names,
                parts.extractor_share,
                runtime,
            )?;
        }
        Ok(somd)
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let mut names = Vec::new();
        let filter = self.filter.as_ref().map(|filter| (FILTER_FOLDER, &filter.0));
        let classifier = self.classifier.as_ref().map(|classifier| (CLASSIFIER_FOLDER, &classifier.0));
        for (name, model) in filter.into_iter().chain(classifier) {
            model.save(&folder.join(name))?;
            names.push(name.to_owned());
        }
        self.extractor.save_with_submodels(TaggerKind::Somd { parts: self.parts }, names, folder)
    }

    /// Returns the filter's probability for each sentence that it rejects, and `None` for each that it passes.
    fn rejections(&self, sentences: &[&[Word]]) -> Result<Vec<Option<f32>>> {
        let (Some(filter), Some(least)) = (&self.filter, self.parts.threshold) else {
            return Ok(vec![None; sentences.len()]);
        };
        Ok(filter.probabilities(sentences)?.into_iter().map(|share| (share < least).then_some(share)).collect())
    }

    /// Labels `sentences`, each of which comes with its post's index. `groups` has them as the extractor reads them.
    fn label(&self, sentences: &[(usize, &[Word])], groups: &[Post]) -> Result<Vec<Prediction>> {
        let Some(classifier) = &self.classifier else { return Ok(self.extractor.tag(groups)?.concat()) };
        let (mut predictions, mut mentions, mut starts, mut extractor_scores) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let extracted = extractor::extract(&self.extractor, &untyped_labels(), groups)?;
        for (&(post, sentence), (words, found)) in sentences.iter().zip(extracted) {
            for ExtractedMention { words, type_scores } in found {
                starts.push(predictions.len() + words.start);
                mentions.push(Mention { post, sentence, words });
                extractor_scores.push(type_scores);
            }
            predictions.extend(words);
        }
        let mut probabilities = classifier.probabilities(&mentions)?;
        if self.parts.extractor_share > 0.0 {
            probabilities
                .iter_mut()
                .zip(extractor_scores)
                .for_each(|(own, other)| blend(own, &other, self.parts.extractor_share));
        }
        let types = classifier.choose(&mentions, probabilities, self.parts.pool_names);
        for ((mention, start), typed) in mentions.iter().zip(starts).zip(types) {
            for word in &mut predictions[start..][..mention.words.len()] {
                word.label += 2 * typed.label;
                word.probability *= typed.probability;
            }
        }
        Ok(predictions)
    }
}

/// Returns the labels of an extractor that leaves typing to a classifier.
pub fn untyped_labels() -> Vec<String> {
    label_set(&[vec![format!("B-{UNTYPED}")]])
}

/// Replaces `probabilities` with the weighted geometric mean of themselves and the softmax of `scores`.
fn blend(probabilities: &mut [f32], scores: &[f32], share: f32) {
    for (own, score) in probabilities.iter_mut().zip(scores) {
        *own = (1.0 - share) * own.max(f32::MIN_POSITIVE).ln() + share * score;
    }
    softmax(probabilities, 1.0);
}

impl Tagger for Somd {
    fn labels(&self) -> &[String] {
        &self.labels
    }

    fn style(&self) -> Style {
        Style::Papers
    }

    fn tag(&self, posts: &[Post]) -> Result<Vec<Vec<Prediction>>> {
        let with_post =
            posts.iter().enumerate().flat_map(|(post, own)| own.iter().map(move |words| (post, &words[..])));
        let sentences: Vec<(usize, &[Word])> = with_post.collect();
        let rejections = self.rejections(&Vec::from_iter(sentences.iter().map(|(_, words)| *words)))?;
        let passed: Vec<_> = sentences
            .iter()
            .zip(&rejections)
            .filter(|(_, rejection)| rejection.is_none())
            .map(|(own, _)| *own)
            .collect();
        let groups = passed.chunk_by(|a, b| self.parts.context && a.0 == b.0);
        let groups: Vec<Post> = groups.map(|group| group.iter().map(|(_, words)| words.to_vec()).collect()).collect();
        let mut extracted = self.label(&passed, &groups)?.into_iter();
        let mut predictions = sentences.iter().zip(rejections).map(|((_, words), rejection)| match rejection {
            Some(share) => vec![Prediction { label: 0, probability: 1.0 - share }; words.len()],
            None => extracted.by_ref().take(words.len()).collect(),
        });
        Ok(posts.iter().map(|post| predictions.by_ref().take(post.len()).flatten().collect()).collect())
    }

    fn stage_scores(&self, posts: &[LabelledPost]) -> Result<Vec<StageScore>> {
        let (gold, mut stages) = (gold_tags(posts), Vec::new());
        if self.filter.is_some() {
            let rejections =
                self.rejections(&Vec::from_iter(posts.iter().flat_map(|post| &post.sentences).map(Vec::as_slice)))?;
            let scores = Scores::of_flags(
                gold.iter().zip(rejections).map(|(tags, rejection)| (has_mention(tags), rejection.is_none())),
            );
            stages.push(StageScore { stage: "filter", measure: "all sentences, for the class with a mention", scores });
        }
        let Some(classifier) = &self.classifier else { return Ok(stages) };

        let mut positives = regroup(posts, Ranking::unmined(&gold).positives, self.parts.context);
        positives.iter_mut().for_each(|post| post.merge_types(UNTYPED));
        let names = untyped_labels();
        let found = extractor::extract(&self.extractor, &names, &sentences(&positives))?;
        let tags = |(words, _): (Vec<Prediction>, _)| words.iter().map(|word| names[word.label].clone()).collect();
        let predicted: Vec<Vec<String>> = found.into_iter().map(tags).collect();
        let scores = score(&gold_tags(&positives), &predicted, Rule::Conlleval)?.micro;
        stages.push(StageScore { stage: "extractor", measure: "the sentences with a mention, without types", scores });

        let (mentions, types) = Mention::all_in(posts);
        let as_tags = |name: &str| vec![format!("B-{name}")];
        let predicted = classifier.choose(&mentions, classifier.probabilities(&mentions)?, self.parts.pool_names);
        let predicted: Vec<_> = predicted.iter().map(|typed| as_tags(&classifier.types()[typed.label])).collect();
        let scores = score(&Vec::from_iter(types.into_iter().map(as_tags)), &predicted, Rule::Conlleval)?.weighted;
        stages.push(StageScore { stage: "classifier", measure: "the gold mentions, weighted by type", scores });
        Ok(stages)
    }
}
