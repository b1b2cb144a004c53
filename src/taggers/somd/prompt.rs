//! The last stage chooses a mention's type from the prompt `What is <entity> in the sentence: <sentence>`.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::lexical::Pieces;
use crate::score::{Rule, spans};
use crate::taggers::fine_tuning::Example;
use crate::taggers::sequence::read_at;
use crate::taggers::windows::Window;
use crate::taggers::{FineTuning, LabelledPost, Prediction, SamplerConfig, SequenceClassifier};
use crate::text::Word;

/// A window needs room for the question and for some of the sentence.
const SHORTEST_WINDOW: usize = 32;

pub struct TypeClassifier(pub SequenceClassifier);

#[derive(Clone)]
pub struct Mention<'a> {
    /// The index of its post.
    pub post: usize,
    pub sentence: &'a [Word<'a>],
    pub words: Range<usize>,
}

impl<'a> Mention<'a> {
    /// Returns the gold mentions and their types.
    pub fn all_in(posts: &'a [LabelledPost]) -> (Vec<Self>, Vec<&'a str>) {
        let mut found = (Vec::new(), Vec::new());
        for (post, labelled) in posts.iter().enumerate() {
            for (sentence, tags) in labelled.sentences.iter().zip(&labelled.tags) {
                let typed = spans(tags, Rule::Conlleval).into_iter();
                found.extend(typed.map(|span| (Mention { post, sentence, words: span.start..span.end }, span.kind)));
            }
        }
        found
    }

    fn name(&self) -> (usize, Vec<String>) {
        (self.post, self.sentence[self.words.clone()].iter().map(|word| word.text.to_lowercase()).collect())
    }
}

impl TypeClassifier {
    pub fn check_window(window: usize) -> Result<()> {
        ensure!(window >= SHORTEST_WINDOW, "the classifier's window must be at least {SHORTEST_WINDOW}");
        Ok(())
    }

    pub fn types(&self) -> &[String] {
        &self.0.0.labels
    }

    /// Plans a training in which each epoch has its own posts.
    pub fn task(&self, epochs: &[Vec<LabelledPost>], sampler: SamplerConfig) -> Result<FineTuning<'_>> {
        let example = |(mention, name): (&Mention, &str)| {
            let class = self.types().iter().position(|own| own == name).expect("the types come from these posts");
            Ok(Example { window: self.prompt(mention)?, targets: vec![class as u32], soft_labels: Vec::new() })
        };
        let of_epoch = |posts: &Vec<LabelledPost>| {
            let (mentions, types) = Mention::all_in(posts);
            mentions.par_iter().zip(types).map(example).collect()
        };
        let (examples, own) =
            (epochs.iter().map(of_epoch).collect::<Result<_>>()?, (0..epochs.len()).map(|at| vec![at]));
        Ok(FineTuning::of_examples(&self.0.0, examples, &Vec::from_iter(own), sampler))
    }

    /// Returns each mention's probability of each of [`Self::types`].
    pub fn probabilities(&self, mentions: &[Mention]) -> Result<Vec<Vec<f32>>> {
        self.0.probabilities(&mentions.par_iter().map(|mention| self.prompt(mention)).collect::<Result<Vec<_>>>()?)
    }

    /// Returns each mention's likeliest type, as an index into [`Self::types`].
    pub fn choose(&self, mentions: &[Mention], mut probabilities: Vec<Vec<f32>>, pool_names: bool) -> Vec<Prediction> {
        if pool_names {
            pool_software_kinds(self.types(), mentions, &mut probabilities);
        }
        let likeliest = |shares: Vec<f32>| {
            let best = shares.into_iter().enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
            best.map(|(label, probability)| Prediction { label, probability }).expect("there is a type")
        };
        probabilities.into_iter().map(likeliest).collect()
    }

    /// Builds the mention's prompt. A sentence that is too long is cut to the part around the mention.
    fn prompt(&self, mention: &Mention) -> Result<Window> {
        let (subwords, config) = (self.0.0.subwords()?, self.0.0.config);
        let encode = |words: &mut dyn Iterator<Item = &str>| {
            let mut pieces = Pieces::default();
            subwords.encode_sentence(words.map(|text| Word { text, in_code: false }), &mut pieces).map(|()| pieces)
        };
        // Every word has at least one piece, so no word beyond these can fit.
        let near = mention.words.start.saturating_sub(config.window)
            ..mention.sentence.len().min(mention.words.start + config.window);
        let Pieces { ids: sentence, word_starts } =
            encode(&mut mention.sentence[near.clone()].iter().map(|word| word.text))?;
        let piece_of = |word: usize| word_starts.get(word - near.start).map_or(sentence.len(), |start| *start as usize);
        let entity = piece_of(mention.words.start)..piece_of(mention.words.end);
        let mut question = encode(&mut ["What", "is"].into_iter())?.ids;
        question.extend(sentence[entity.clone()].iter().take(config.window / 4));
        question.extend(encode(&mut ["in", "the", "sentence", ":"].into_iter())?.ids);
        question.truncate(config.window * 3 / 4);
        let room = config.window - 2 - question.len();
        let first = entity.start.saturating_sub(room / 2).min(sentence.len().saturating_sub(room));
        let shown = &sentence[first..sentence.len().min(first + room)];
        let at = if config.read_at_words { 1 + question.len() + entity.start - first } else { 0 };
        Ok(read_at([&[subwords.specials.cls], &question[..], shown, &[subwords.specials.sep]].concat(), at))
    }
}

/// Gives the mentions of one name in one post their mean probability of each software kind, since often just one
/// sentence says that it is "an R package". Each mention keeps its own odds of the mention kinds.
fn pool_software_kinds(types: &[String], mentions: &[Mention], probabilities: &mut [Vec<f32>]) {
    let software = |class: usize| types[class].split('_').next();
    let of_kind = |shares: &[f32], class: usize| -> f32 {
        (0..types.len()).filter(|other| software(*other) == software(class)).map(|other| shares[other]).sum()
    };
    let mut namesakes: HashMap<_, Vec<_>> = HashMap::new();
    for (mention, shares) in mentions.iter().zip(probabilities) {
        namesakes.entry(mention.name()).or_default().push(shares);
    }
    for group in namesakes.into_values() {
        let mean = |class| group.iter().map(|shares| of_kind(shares, class)).sum::<f32>() / group.len() as f32;
        let means: Vec<f32> = (0..types.len()).map(mean).collect();
        for shares in group {
            let pooled = |class: usize| shares[class] / of_kind(shares, class).max(f32::MIN_POSITIVE) * means[class];
            *shares = (0..types.len()).map(pooled).collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_namesakes_in_one_post_share_their_software_kind() {
        let types = ["Application_Mention", "Application_Usage", "PlugIn_Usage"].map(String::from);
        let sentence = ["lme4", "LME4", "SPSS"].map(|text| Word { text, in_code: false });
        let mentions =
            [(0, 0), (0, 1), (0, 2), (1, 0)].map(|(post, at)| Mention { post, sentence: &sentence, words: at..at + 1 });
        let (doubtful, sure) = (vec![0.125, 0.375, 0.5], vec![0.0, 0.0, 1.0]);
        let mut probabilities = [doubtful.clone(), sure, doubtful.clone(), doubtful.clone()];
        pool_software_kinds(&types, &mentions, &mut probabilities);
        assert_eq!(probabilities, [vec![0.0625, 0.1875, 0.75], vec![0.0, 0.0, 0.75], doubtful.clone(), doubtful]);
    }
}
