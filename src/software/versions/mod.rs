//! Joins each version to its software.

mod declared;
mod forms;
mod number;
mod phrases;
mod pieces;
mod releases;
mod tables;

use std::cell::LazyCell;
use std::ops::Range;

use foldhash::HashSet;

pub use self::declared::add_declared;
pub(super) use self::number::{Form, Number, is_among};
use self::pieces::{Piece, Pieces};
pub(super) use self::releases::release_starting;
use self::tables::Tables;
use super::Mention;
use crate::text::{Analysis, Block, Sentence, Snippet};

/// The rules look at most this many bytes to each side of a name, which keeps the time linear.
const WINDOW: usize = 64;

/// Sets the version of each of `mentions` that has a name and no version yet. They are in the order of the prose.
pub fn join<'a>(analysis: &'a Analysis, mentions: &mut [Mention<'a>]) {
    let tables = LazyCell::new(|| Tables::new(analysis));
    let named: Vec<usize> = (0..mentions.len()).filter(|&index| is_software(&mentions[index])).collect();
    let mut taken = HashSet::default();
    for rank in 0..named.len() {
        let mention = &mentions[named[rank]];
        let (Some(index), None) = (mention.sentence, &mention.version) else { continue };
        let place = Place::new(analysis, index, mentions, &named, rank);
        if forms::is_example(&place) {
            continue;
        }
        if let Some(version) = code_after(analysis, index).and_then(|code| forms::value_in_code(&place, code)) {
            mentions[named[rank]].version = Some(version.into());
            continue;
        }
        let is_free = |found: &Found| !taken.contains(&found.start);
        let found = match analysis.sentences[index].cell {
            Some(cell) => phrases::after(&place).or_else(|| tables.version(&place, cell)),
            None => {
                let next = analysis.sentences.get(index + 1).filter(|next| next.block != Some(Block::Heading));
                let value = forms::value(&place, next.map(|next| analysis.sentence_bytes(next)));
                // A value may repeat its label's name, and then both mentions have the version.
                let is_repeated = rank > 0 && mentions[named[rank - 1]].name == mention.name;
                value.or_else(|| phrases::after(&place).filter(|found| is_repeated || is_free(found)))
            }
        };
        if let Some(found) = found.or_else(|| phrases::before(&place).filter(is_free)) {
            taken.insert(found.start);
            mentions[named[rank]].version = Some(found.version.into());
        }
    }
}

/// The number after a device, as in `iPhone 15`, is its model.
fn is_software(mention: &Mention) -> bool {
    mention.name.is_some() && mention.name_type != Some("Device")
}

/// Returns the code block that lies between a sentence and the next one.
fn code_after(analysis: &Analysis, sentence: usize) -> Option<&str> {
    let start = |snippet: &Snippet| {
        analysis.snippet_source_range(snippet, 0..analysis.snippet_code(snippet).len()).map(|source| source.start)
    };
    let first_token = |sentence: &Sentence| analysis.tokens[sentence.tokens.start].start;
    let own = first_token(&analysis.sentences[sentence]);
    let next = analysis.sentences.get(sentence + 1).map_or(u32::MAX, first_token);
    let snippet = analysis.snippets.get(analysis.snippets.partition_point(|snippet| start(snippet) < Some(own)))?;
    (own..next).contains(&start(snippet)?).then(|| analysis.snippet_code(snippet))
}

/// A version, and where it starts in the prose.
#[derive(Clone, Copy)]
struct Found<'a> {
    version: &'a str,
    start: usize,
}

impl<'a> Found<'a> {
    fn of(piece: &Piece<'a>) -> Option<Self> {
        piece.number().map(|number| Found { version: number.bare, start: piece.start })
    }
}

/// A named mention and its surroundings. All ranges are bytes of the prose.
struct Place<'a, 'm> {
    prose: &'a str,
    name: &'m str,
    name_type: &'m str,
    bytes: Range<usize>,
    sentence: Range<usize>,
    /// Where the next named mention starts. What follows it is not this mention's.
    next_name: usize,
    mentions: &'m [Mention<'a>],
    /// The indexes of the earlier named mentions.
    earlier: &'m [usize],
}

impl<'a, 'm> Place<'a, 'm> {
    fn new(
        analysis: &'a Analysis,
        sentence: usize,
        mentions: &'m [Mention<'a>],
        named: &'m [usize],
        rank: usize,
    ) -> Self {
        let mention = &mentions[named[rank]];
        Place {
            prose: &analysis.prose,
            name: mention.name.as_deref().unwrap_or_default(),
            name_type: mention.name_type.unwrap_or(mention.kind),
            bytes: mention.bytes.clone(),
            sentence: analysis.sentence_bytes(&analysis.sentences[sentence]),
            next_name: named.get(rank + 1).map_or(usize::MAX, |&next| mentions[next].bytes.start),
            mentions,
            earlier: &named[..rank],
        }
    }

    fn is_system(&self) -> bool {
        self.name_type == "Operating_System"
    }

    /// Returns whether the tagger calls the piece a version. Some taggers have no such label.
    fn is_tagged_version(&self, piece: &Piece) -> bool {
        let index = self.mentions.partition_point(|mention| mention.bytes.end <= piece.start);
        self.mentions.get(index).is_some_and(|own| own.kind == "Version" && own.bytes.start < piece.end())
    }

    /// Counts the named mentions that come earlier in the sentence, up to a few.
    fn names_before(&self) -> usize {
        let earlier = self.earlier.iter().rev().take(4);
        earlier.take_while(|&&index| self.mentions[index].bytes.start >= self.sentence.start).count()
    }

    fn text_before(&self) -> &'a str {
        let start = self.prose.ceil_char_boundary(self.bytes.start.saturating_sub(WINDOW));
        &self.prose[start.max(self.sentence.start)..self.bytes.start]
    }

    fn text_after(&self) -> &'a str {
        &self.prose[self.bytes.end..self.prose.floor_char_boundary(self.sentence.end.min(self.bytes.end + WINDOW))]
    }

    /// Returns the pieces that lead up to the name, from the start of a word.
    fn before(&self) -> Vec<Piece<'a>> {
        let text = self.text_before();
        let is_cut = self.bytes.start - text.len() > self.sentence.start;
        let text = if is_cut { text.split_once(' ').map_or("", |(_, rest)| rest) } else { text };
        Pieces::new(self.prose, self.bytes.start - text.len()..self.bytes.start).collect()
    }
}

#[cfg(test)]
mod tests;
