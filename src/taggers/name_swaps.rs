//! Name swapping copies training sentences with other software names in them, so that a tagger learns to use context.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rand::Rng;
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use super::{LabelledPost, soft_labels};
use crate::job::{files, seed};
use crate::score::{Rule, spans};
use crate::text::Word;

/// The share of the swaps that use a made-up name, which no model can have memorized.
const MADE_UP_SHARE: f64 = 0.25;
/// The number of made-up names for each real one.
const MADE_UP_FOR_EACH: usize = 8;

/// A name's words, as they are usually written and in lower case.
struct Spellings([Vec<String>; 2]);

#[derive(Default)]
struct NamesOfType {
    real: Vec<Spellings>,
    made_up: Vec<Spellings>,
}

/// The names that swaps draw from, by entity type.
pub struct NameTable {
    by_type: BTreeMap<String, NamesOfType>,
    /// The real names, in lower case. Only these are replaced, since a mention may be a common noun such as "server".
    known: HashSet<String>,
}

impl Spellings {
    fn of(name: &str) -> Self {
        Spellings([name, &name.to_lowercase()].map(|name| name.split_whitespace().map(String::from).collect()))
    }
}

impl NameTable {
    /// Reads lines of a name and its type, with a tab between them. A header is skipped.
    pub fn read(path: &Path, labels: &[String], seed: u64) -> Result<Self> {
        NameTable::parse(&files::read_text(path)?, labels, seed).with_context(|| path.display().to_string())
    }

    fn parse(text: &str, labels: &[String], seed: u64) -> Result<Self> {
        let mut names = BTreeMap::<&str, Vec<&str>>::new();
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            if line.is_empty() || line.eq_ignore_ascii_case("name\ttype") {
                continue;
            }
            let pair = line.split_once('\t').map(|(name, kind)| (name.trim(), kind.trim()));
            let (name, kind) =
                pair.with_context(|| format!("line {number} has no tab; write a name, a tab and its type"))?;
            ensure!(labels.contains(&format!("B-{kind}")), "line {number}: the training data has no type {kind:?}");
            names.entry(kind).or_default().push(name);
        }
        ensure!(!names.is_empty(), "there are no names; write a name, a tab and its type on each line");
        let of_type = |(kind, names): (&&str, &Vec<&str>)| {
            let mut generator = seed::generator(seed, kind, 0);
            let made_up =
                (0..MADE_UP_FOR_EACH * names.len()).map(|_| Spellings::of(&made_up_name(names, &mut generator)));
            (
                kind.to_string(),
                NamesOfType {
                    real: names.iter().map(|name| Spellings::of(name)).collect(),
                    made_up: made_up.collect(),
                },
            )
        };
        let known = names.values().flatten().map(|name| name.to_lowercase()).collect();
        Ok(NameTable { by_type: names.iter().map(of_type).collect(), known })
    }

    /// Copies the sentences that have a known name from a `share` of the posts, with another name of the same type.
    pub fn swapped<'a>(&'a self, posts: &[LabelledPost<'a>], share: f64, seed: u64) -> Vec<LabelledPost<'a>> {
        let copy = |(at, post): (usize, &LabelledPost<'a>)| {
            let mut generator = seed::generator(seed, "name swaps", at as u64);
            (generator.random::<f64>() < share).then(|| self.swap_in(post, &mut generator))
        };
        posts.par_iter().enumerate().filter_map(copy).filter(|post| !post.sentences.is_empty()).collect()
    }

    fn swap_in<'a>(&'a self, post: &LabelledPost<'a>, generator: &mut impl Rng) -> LabelledPost<'a> {
        let (mut copy, mut chosen) = (LabelledPost::default(), HashMap::new());
        // These count the words before the current sentence, in the post and in its copy.
        let (mut read, mut written) = (0, 0);
        for (words, tags) in post.sentences.iter().zip(&post.tags) {
            let (mut new_words, mut new_tags, mut done) = (Vec::new(), Vec::new(), 0);
            let mut keep =
                |own: std::ops::Range<usize>, words_so_far: &mut Vec<Word<'a>>, tags_so_far: &mut Vec<String>| {
                    let in_post = read + own.start..read + own.end;
                    copy.soft_labels.extend(soft_labels::renumbered(
                        &post.soft_labels,
                        in_post,
                        written + words_so_far.len(),
                    ));
                    words_so_far.extend(&words[own.clone()]);
                    tags_so_far.extend_from_slice(&tags[own]);
                };
            for span in spans(tags, Rule::Conlleval) {
                let text = Vec::from_iter(words[span.start..span.end].iter().map(|word| word.text)).join(" ");
                let lower = text.to_lowercase();
                let Some(names) = self.by_type.get(span.kind).filter(|_| self.known.contains(&lower)) else { continue };
                let is_lower = lower == text;
                let name: &Spellings = chosen.entry((lower, span.kind)).or_insert_with(|| names.choose(generator));
                keep(done..span.start, &mut new_words, &mut new_tags);
                for (at, text) in name.0[usize::from(is_lower)].iter().enumerate() {
                    new_words.push(Word { text, in_code: words[span.start].in_code });
                    new_tags.push(format!("{}-{}", if at == 0 { 'B' } else { 'I' }, span.kind));
                }
                done = span.end;
            }
            if done > 0 {
                keep(done..words.len(), &mut new_words, &mut new_tags);
                written += new_words.len();
                copy.sentences.push(new_words);
                copy.tags.push(new_tags);
            }
            read += words.len();
        }
        copy
    }
}

impl NamesOfType {
    fn choose(&self, generator: &mut impl Rng) -> &Spellings {
        let names = if generator.random::<f64>() < MADE_UP_SHARE { &self.made_up } else { &self.real };
        names.choose(generator).expect("a type has a name")
    }
}

/// Joins the first half of one name to the second half of another.
fn made_up_name(names: &[&str], generator: &mut impl Rng) -> String {
    let [first, second] = [(); 2].map(|()| *names.choose(generator).expect("a type has a name"));
    let middle = |name: &str| name.ceil_char_boundary(name.len().div_ceil(2));
    [&first[..middle(first)], &second[middle(second)..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::taggers::SoftLabel;

    const LABELS: [&str; 3] = ["O", "B-Library", "I-Library"];

    fn table(text: &str) -> Result<NameTable> {
        NameTable::parse(text, &LABELS.map(String::from), 1)
    }

    #[test]
    fn a_known_name_is_swapped_alike_through_its_post_and_the_other_words_keep_their_labels() {
        let words = |text: &'static str| Vec::from_iter(text.split(' ').map(|text| Word { text, in_code: false }));
        let tags = |text: &str| Vec::from_iter(text.bytes().map(|digit| LABELS[usize::from(digit - b'0')].to_owned()));
        let soft_label = |word| SoftLabel { word, label: 0, probability: 1.0 };
        let post = LabelledPost {
            sentences: ["the API", "Vue or vue fails"].map(words).into(),
            tags: ["01", "1010"].map(tags).into(),
            soft_labels: [0, 2, 5].map(soft_label).into(),
            ..Default::default()
        };
        let table = table("Name\tType\r\n\nVue\tLibrary\nReact Native\tLibrary\n").unwrap();
        let copies = table.swapped(&vec![post; 200], 0.5, 1);
        assert!((70..130).contains(&copies.len()));
        let mut first_names = HashSet::new();
        for copy in &copies {
            let text = Vec::from_iter(copy.words().map(|word| word.text)).join(" ");
            let (first, second) = text.strip_suffix(" fails").unwrap().split_once(" or ").unwrap();
            assert_eq!(first.to_lowercase(), second);
            let name = "1".to_owned() + &"2".repeat(first.matches(' ').count());
            assert_eq!(copy.tags, [tags(&format!("{name}0{name}0"))]);
            assert_eq!(copy.soft_labels, [soft_label(copy.tags[0].len() as u32 - 1)]);
            first_names.insert(first.to_owned());
        }
        assert_eq!(first_names, ["Vue", "React Native", "VuNative", "React e"].map(String::from).into());
    }

    #[test]
    fn a_bad_line_is_refused_by_its_number() {
        let error = |text| table(text).err().unwrap().to_string();
        assert!(error("Vue\tLibrary\nVue,Library").starts_with("line 2 has no tab"));
        assert!(error("Vue\tLibary").starts_with("line 1: the training data has no type"));
        assert!(error("name\ttype\n").starts_with("there are no names"));
    }
}
