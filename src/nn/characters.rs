//! A character CNN, which computes a word's vector from its bytes with convolutions and highway layers.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::ops::{Chain, Concat, Highway, Init, JoinRows, Linear, LookUp, MaxPool, Norm, Param, Params, SelectRows};

// UTF-8 has none of these bytes, so no text spells them.
const WORD_START: u8 = 0xf8;
const WORD_END: u8 = 0xf9;
const PADDING: u8 = 0xfa;
pub const SENTENCE_START: &[u8] = &[0xfe];
pub const SENTENCE_END: &[u8] = &[0xff];
/// Only this many bytes at each end of a long word are read.
const BYTES_AT_EACH_END: usize = 24;

/// The sizes of a character CNN.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CharacterShape {
    pub embedding: usize,
    /// The number of filters of width 1, of width 2, and so on.
    pub filters: Vec<usize>,
    pub highways: usize,
}

impl Default for CharacterShape {
    fn default() -> Self {
        CharacterShape { embedding: 16, filters: vec![32, 32, 64, 128, 256, 512, 1024], highways: 2 }
    }
}

impl CharacterShape {
    pub fn check(&self) -> Result<()> {
        ensure!((1..=1024).contains(&self.embedding), "characters.embedding must be from 1 to 1024");
        let fit = (1..=16).contains(&self.filters.len()) && self.filters.iter().all(|count| (1..=4096).contains(count));
        ensure!(fit, "characters.filters must list 1 to 16 numbers, each from 1 to 4096");
        ensure!(self.highways <= 8, "characters.highways must be at most 8");
        Ok(())
    }
}

pub struct CharacterCnn {
    table: Param,
    /// There is one layer of filters for each width, from 1 on.
    filters: Vec<Chain>,
    /// The highway layers, the projection and the norm.
    top: Chain,
}

impl CharacterCnn {
    pub fn declare(name: &str, shape: &CharacterShape, size: usize, params: &mut Params) -> Self {
        let table = params.declare(&format!("{name}.bytes.weight"), &[256, shape.embedding], Init::Normal(1.0));
        let mut linear = |part: String, inputs, outputs| {
            Chain::of(Linear::declare(&format!("{name}.{part}"), inputs, outputs, params))
        };
        let filter =
            |(width, count): (usize, &usize)| linear(format!("filters.{width}"), width * shape.embedding, *count);
        let (filters, all) = ((1..).zip(&shape.filters).map(filter).collect(), shape.filters.iter().sum::<usize>());
        let highways = (0..shape.highways).fold(Chain::default(), |earlier, layer| {
            let changed_and_gates = linear(format!("highways.{layer}"), all, 2 * all);
            earlier.then(Concat(vec![Chain::default(), changed_and_gates])).then(Highway)
        });
        let top = highways.then(linear("projection".to_owned(), all, size));
        CharacterCnn { table, filters, top: top.then(Norm::declare(&format!("{name}.norm"), size, params)) }
    }

    /// Returns the ops that compute a row for each of `words`. A repeated word is computed only once.
    pub fn chain(&self, words: &[&[u8]]) -> Chain {
        let (mut spellings, mut known) = (Vec::new(), HashMap::new());
        let row = |word| {
            *known.entry(word).or_insert_with(|| {
                spellings.push(marked_bytes(word));
                spellings.len() - 1
            })
        };
        let rows = words.iter().copied().map(row).collect();
        let convolved = (1..).zip(&self.filters).map(|(width, filter)| {
            let (mut indices, mut runs) = (Vec::new(), Vec::new());
            for spelling in &spellings {
                let start = indices.len() / width;
                indices.extend(spelling.windows(width.min(spelling.len())).flatten().map(|byte| u32::from(*byte)));
                indices.resize(indices.len().next_multiple_of(width), PADDING.into());
                runs.push(start..indices.len() / width);
            }
            let windows = Chain::of(LookUp { table: self.table.clone(), indices }).then(JoinRows(width));
            windows.then(filter.clone()).then(MaxPool(runs))
        });
        Chain::of(Concat(convolved.collect())).then(self.top.clone()).then(SelectRows(rows))
    }
}

/// Returns the bytes that the CNN reads for a word, between their start and end marks.
fn marked_bytes(word: &[u8]) -> Vec<u8> {
    let (head, rest) = word.split_at(word.len().min(BYTES_AT_EACH_END));
    [&[WORD_START], head, &rest[rest.len().saturating_sub(BYTES_AT_EACH_END)..], &[WORD_END]].concat()
}
