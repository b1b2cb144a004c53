//! Oversampling and name swaps keep an epoch from consisting mostly of uses of a few famous programs.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use rand::Rng;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::sampling::regroup;
use crate::job::seed::{self, Generator};
use crate::score::{Rule, spans};
use crate::taggers::{LabelledPost, gold_tags};
use crate::text::Word;

/// The mentions of this kind are words such as `It` and `code`, which do not fit in each other's sentences.
pub const NAMELESS_KIND: &str = "SoftwareCoreference";

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Augmentation {
    /// At 0 an epoch has each sentence with a mention once. At 1 all types are about as frequent.
    pub balance: f64,
    /// The share of the names that an epoch replaces by another of the same software kind.
    pub swap_names: f64,
}

type Name<'a> = &'a [Word<'a>];

impl Augmentation {
    pub fn check(&self) -> Result<()> {
        let are_shares = [self.balance, self.swap_names].iter().all(|share| (0.0..=1.0).contains(share));
        ensure!(are_shares, "model.variety.balance and swap_names must be from 0 to 1");
        Ok(())
    }

    /// Returns the augmented posts of each epoch. `chosen` lists each epoch's sentences.
    pub fn epochs<'a>(
        &self,
        articles: &'a [LabelledPost<'a>],
        chosen: &[Vec<usize>],
        context: bool,
        seed: u64,
    ) -> Vec<Vec<LabelledPost<'a>>> {
        let (repeats, names) = (self.repeats(&gold_tags(articles)), names_by_kind(articles));
        let epoch = |(index, chosen): (u64, &Vec<usize>)| {
            let generator = &mut seed::generator(seed, "variety", index);
            let times = |at: &usize| std::iter::repeat_n(*at, (repeats[*at] + generator.random::<f64>()) as usize);
            let mut posts = regroup(articles, chosen.iter().flat_map(times), context);
            posts.iter_mut().for_each(|post| self.swap(post, &names, generator));
            posts
        };
        (0..).zip(chosen).map(epoch).collect()
    }

    /// Returns each sentence's expected number of uses in an epoch. It depends on the sentence's rarest type, and its
    /// mean is 1.
    fn repeats(&self, tags: &[Vec<String>]) -> Vec<f64> {
        let (mentions, mut counts) =
            (Vec::from_iter(tags.iter().map(|tags| spans(tags, Rule::Conlleval))), HashMap::<_, u32>::new());
        mentions.iter().flatten().for_each(|span| *counts.entry(span.kind).or_default() += 1);
        let rarest = mentions.iter().map(|own| own.iter().map(|span| counts[span.kind]).min());
        let weights: Vec<_> = rarest.map(|count| Some(f64::from(count?).powf(-self.balance))).collect();
        let mean = weights.iter().flatten().sum::<f64>() / weights.iter().flatten().count() as f64;
        weights.into_iter().map(|weight| weight.map_or(1.0, |weight| weight / mean)).collect()
    }

    /// Replaces names at random. All of a post's mentions of one name get the same replacement.
    fn swap<'a>(&self, post: &mut LabelledPost<'a>, names: &BTreeMap<&str, Vec<Name<'a>>>, generator: &mut Generator) {
        let mut replacements = HashMap::new();
        for (words, tags) in post.sentences.iter_mut().zip(&mut post.tags) {
            for span in spans(&tags.clone(), Rule::Conlleval).into_iter().rev() {
                let Some(others) = names.get(software_kind(span.kind)) else { continue };
                let draw = || others.choose(generator).filter(|_| generator.random_bool(self.swap_names));
                let place = span.start..span.end;
                let Some(name) = *replacements
                    .entry((software_kind(span.kind).to_owned(), spelling(&words[place.clone()])))
                    .or_insert_with(draw)
                else {
                    continue;
                };
                let tag = |at| format!("{}-{}", if at == 0 { 'B' } else { 'I' }, span.kind);
                tags.splice(place.clone(), (0..name.len()).map(tag));
                words.splice(place, name.iter().copied());
            }
        }
    }
}

/// Returns the first half of a type, such as `PlugIn` of `PlugIn_Usage`.
pub fn software_kind(name: &str) -> &str {
    name.split_once('_').map_or(name, |(kind, _)| kind)
}

fn spelling<'a>(words: &[Word<'a>]) -> Vec<&'a str> {
    words.iter().map(|word| word.text).collect()
}

/// Returns the distinct names of each software kind.
fn names_by_kind<'a>(articles: &'a [LabelledPost<'a>]) -> BTreeMap<&'a str, Vec<Name<'a>>> {
    let mut names = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (words, tags) in articles.iter().flat_map(|article| article.sentences.iter().zip(&article.tags)) {
        for span in spans(tags, Rule::Conlleval) {
            let name = &words[span.start..span.end];
            names.entry(software_kind(span.kind)).or_default().insert(spelling(name), name);
        }
    }
    names.remove(NAMELESS_KIND);
    names.into_iter().map(|(kind, own)| (kind, own.into_values().collect())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn post(text: &'static str, tags: &str) -> LabelledPost<'static> {
        let words = text.split(' ').map(|text| Word { text, in_code: false }).collect();
        LabelledPost::of(vec![vec![words]], &[tags.split(' ').map(String::from).collect()]).remove(0)
    }

    fn shown(augmentation: Augmentation, posts: &[LabelledPost], epochs: usize) -> Vec<(String, String)> {
        let epochs = augmentation.epochs(posts, &vec![(0..posts.len()).collect(); epochs], false, 1);
        epochs.iter().flatten().map(|post| (spelling(&post.sentences[0]).join(" "), post.tags[0].join(" "))).collect()
    }

    #[test]
    fn balance_evens_out_the_types_and_leaves_sentences_without_a_mention_alone() {
        let mut posts = vec![post("SPSS", "B-Application_Usage"); 9];
        posts.extend([post("Linux", "B-OperatingSystem_Mention"), post("nothing", "O")]);
        let count = |balance, text: &str| {
            shown(Augmentation { balance, swap_names: 0.0 }, &posts, 100).iter().filter(|(own, _)| own == text).count()
        };
        assert_eq!(["SPSS", "Linux", "nothing"].map(|text| count(0.0, text)), [900, 100, 100]);
        assert_eq!(count(1.0, "nothing"), 100);
        assert!(["SPSS", "Linux"].iter().all(|text| (450..550).contains(&count(1.0, text))));
    }

    #[test]
    fn a_name_gives_way_to_one_of_its_kind_and_keeps_its_type() {
        let posts = [
            post("R and R with It", "B-Tool_Usage O B-Tool_Mention O B-SoftwareCoreference_Deposition"),
            post("C #", "B-Tool_Creation I-Tool_Creation"),
            post("Linux code", "B-System_Usage B-SoftwareCoreference_Deposition"),
        ];
        let shown = shown(Augmentation { balance: 0.0, swap_names: 1.0 }, &posts, 30);
        let texts = std::collections::BTreeSet::from_iter(shown.iter().map(|(text, _)| text.as_str()));
        assert_eq!(Vec::from_iter(texts), ["C #", "C # and C # with It", "Linux code", "R", "R and R with It"]);
        let longer = shown.iter().find(|(text, _)| text.starts_with("C # and")).unwrap();
        assert!(longer.1.starts_with("B-Tool_Usage I-Tool_Usage O B-Tool_Mention I-Tool_Mention O B-Soft"));
    }
}
