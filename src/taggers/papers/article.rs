//! Decodes an article's labels. It first finds where the mentions lie, and then gives each its kinds.

use std::collections::HashMap;
use std::ops::Range;

use super::packages::{self, Packages};
use crate::nn::ops::softmax;
use crate::sources::labelled::Attribute;
use crate::taggers::decode::Decoder;
use crate::taggers::somd::{NAMELESS_KIND, software_kind, untyped_labels};
use crate::taggers::{Prediction, TaggerConfig};
use crate::text::{Post, Word};

/// A name is looked for in the rest of its article if one of its mentions is at least this likely.
const SURE: f32 = 0.8;
/// The first label of a mention of software, among the labels without kinds.
const OPENS_SOFTWARE: usize = 1;

/// Each sentence has a row of scores for each word, or nothing if the classifier has not read it.
pub type Scores = Vec<Option<Vec<f32>>>;

pub struct ArticleDecoder {
    config: TaggerConfig,
    decoder: Decoder,
    /// For each of the tagger's labels, the label without kinds that it counts towards.
    untyped: Vec<usize>,
    untyped_count: usize,
    /// The `B-` label of each type of software, and its software kind.
    types: Vec<(usize, String)>,
}

/// A mention of software, with its probability of each of [`ArticleDecoder::types`].
struct Mention {
    sentence: usize,
    words: Range<usize>,
    probability: f32,
    types: Vec<f32>,
}

/// The names that an article surely mentions, by their first word.
#[derive(Default)]
pub struct Names<'a>(HashMap<&'a str, Vec<&'a [Word<'a>]>>);

impl Names<'_> {
    pub fn occur_in(&self, words: &[Word]) -> bool {
        let opens =
            |rest: &[Word]| self.0.get(rest[0].text).is_some_and(|own| own.iter().any(|name| rest.starts_with(name)));
        (0..words.len()).any(|start| opens(&words[start..]))
    }
}

impl ArticleDecoder {
    pub fn new(labels: &[String], config: TaggerConfig) -> Self {
        let mut names = untyped_labels();
        let (mut untyped, mut types) = (vec![0], Vec::new());
        for (opening, pair) in (1..).step_by(2).zip(labels[1..].chunks(2)) {
            let kind = &pair[0]["B-".len()..];
            if Attribute::of_type(kind).is_some() {
                untyped.extend([names.len(), names.len() + 1]);
                names.extend_from_slice(pair);
            } else {
                untyped.extend([OPENS_SOFTWARE, OPENS_SOFTWARE + 1]);
                types.push((opening, software_kind(kind).to_owned()));
            }
        }
        let decoder = Decoder::new(&names, None, config.min_probability);
        ArticleDecoder { config, decoder, untyped, untyped_count: names.len(), types }
    }

    /// Returns the names of the likeliest mentions. A single letter, such as `R`, too often means something else.
    pub fn sure_names<'a>(&self, article: &'a Post<'a>, scores: &Scores) -> Names<'a> {
        let mut names = Names::default();
        for mention in self.spans(article, scores).1 {
            let name = &article[mention.sentence][mention.words];
            let is_name = self.types[likeliest(&mention.types)].1 != NAMELESS_KIND;
            if mention.probability >= SURE && is_name && (name.len() > 1 || name[0].text.chars().count() > 1) {
                let known = names.0.entry(name[0].text).or_default();
                known.extend((!known.contains(&name)).then_some(name));
            }
        }
        names
    }

    /// Returns a prediction for each word.
    pub fn decode(&self, article: &Post, scores: &Scores, packages: &Packages) -> Vec<Prediction> {
        let (mut predictions, mut mentions) = self.spans(article, scores);
        for word in predictions.iter_mut().flatten() {
            word.label = self.untyped.iter().position(|label| *label == word.label).unwrap_or(0);
        }
        self.share_kinds(article, &mut mentions, packages);
        for Mention { sentence, words, probability, types } in mentions {
            let best = likeliest(&types);
            let own = f64::from(probability * types[best]);
            let probability = self.config.calibration.map_or(own, |calibration| calibration.apply(own)) as f32;
            let words = &mut predictions[sentence][words];
            words.fill(Prediction { label: self.types[best].0 + 1, probability });
            words[0].label -= 1;
        }
        predictions.concat()
    }

    /// Returns each sentence's labels without kinds, and the mentions of software that they spell.
    fn spans(&self, article: &Post, scores: &Scores) -> (Vec<Vec<Prediction>>, Vec<Mention>) {
        let (mut predictions, mut mentions) = (Vec::new(), Vec::new());
        for (sentence, (words, scores)) in article.iter().zip(scores).enumerate() {
            let Some(scores) = scores else {
                predictions.push(vec![Prediction { label: 0, probability: 1.0 }; words.len()]);
                continue;
            };
            let rows = Vec::from_iter(scores.chunks(self.untyped.len()));
            let found = self.decoder.decode(&Vec::from_iter(rows.iter().flat_map(|row| self.without_kinds(row))));
            for (start, first) in found.iter().enumerate().filter(|(_, word)| word.label == OPENS_SOFTWARE) {
                let end =
                    start + 1 + found[start + 1..].iter().take_while(|word| word.label == OPENS_SOFTWARE + 1).count();
                let types = self.type_probabilities(&rows[start..end]);
                mentions.push(Mention { sentence, words: start..end, probability: first.probability, types });
            }
            predictions.push(found);
        }
        (predictions, mentions)
    }

    /// Returns the log probability of each label without kinds.
    fn without_kinds(&self, scores: &[f32]) -> Vec<f32> {
        let (mut shares, mut sums) = (scores.to_vec(), vec![f32::MIN_POSITIVE; self.untyped_count]);
        softmax(&mut shares, 1.0);
        self.untyped.iter().zip(shares).for_each(|(label, share)| sums[*label] += share);
        sums.into_iter().map(f32::ln).collect()
    }

    /// Returns each type's probability, by the mean of its scores over the `rows` of a mention.
    fn type_probabilities(&self, rows: &[&[f32]]) -> Vec<f32> {
        let sum = |opening: usize| rows[0][opening] + rows[1..].iter().map(|row| row[opening + 1]).sum::<f32>();
        let mut types = Vec::from_iter(self.types.iter().map(|(opening, _)| sum(*opening) / rows.len() as f32));
        softmax(&mut types, 1.0);
        types
    }

    /// Gives all the mentions of one name their mean probability of each software kind. The evidence on packages then
    /// moves probability between `Application` and `PlugIn`.
    fn share_kinds(&self, article: &Post, mentions: &mut [Mention], packages: &Packages) {
        let mut by_name = HashMap::<String, Vec<&mut Mention>>::new();
        for mention in mentions {
            let key = packages::key(&article[mention.sentence][mention.words.clone()]);
            by_name.entry(key).or_default().push(mention);
        }
        let of_kind = |types: &[f32], kind: &str| {
            self.types.iter().zip(types).filter(|((_, own), _)| own == kind).map(|(_, share)| share).sum::<f32>()
        };
        for (key, mentions) in &mut by_name {
            let mean = |kind| mentions.iter().map(|own| of_kind(&own.types, kind)).sum::<f32>() / mentions.len() as f32;
            let places = mentions.iter().map(|own| (&article[own.sentence][..], own.words.clone()));
            let (both, weighed) =
                (mean("PlugIn") + mean("Application"), mean("PlugIn") * packages.log_odds(key, places).exp());
            let plug_in = both * weighed / (weighed + mean("Application")).max(f32::MIN_POSITIVE);
            let means = Vec::from_iter(self.types.iter().map(|(_, kind)| match kind.as_str() {
                "PlugIn" => plug_in,
                "Application" => both - plug_in,
                other => mean(other),
            }));
            for mention in mentions {
                let own = Vec::from_iter(self.types.iter().map(|(_, kind)| of_kind(&mention.types, kind)));
                for ((share, own), mean) in mention.types.iter_mut().zip(own).zip(&means) {
                    *share *= mean / own.max(f32::MIN_POSITIVE);
                }
            }
        }
    }
}

fn likeliest(probabilities: &[f32]) -> usize {
    (0..probabilities.len()).max_by(|a, b| probabilities[*a].total_cmp(&probabilities[*b])).unwrap_or(0)
}
