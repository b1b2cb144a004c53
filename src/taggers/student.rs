//! A small student starts from an encoder's lowest layers, and from the pieces that a text uses most.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::{LabelledPost, shapes};
use crate::lexical::Subwords;
use crate::nn::{Config, Encoder, Params};

const POSTS_AT_ONCE: usize = 1024;

/// The ways in which a student's encoder differs from the one that it starts from.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct StudentShape {
    pub layers: Option<usize>,
    pub pieces: Option<usize>,
    pub word_shapes: bool,
}

/// Writes to `to` the encoder in `from`, with at most the layers and pieces of `shape`.
pub fn shrink(from: &Path, to: &Path, shape: StudentShape, text: &[LabelledPost]) -> Result<()> {
    let StudentShape { layers, pieces, word_shapes } = shape;
    let (mut config, mut subwords) = (Config::read(from)?, Subwords::load(from)?);
    layers.map(|layers| config.keep_layers(layers)).transpose()?;
    let (mut whole, mut shrunk) = (Params::default(), Params::default());
    let table = Encoder::declare(config.clone(), &mut whole).word_embeddings;
    whole.load(from, config.family)?;
    let mut rows: Vec<u32> = (0..config.vocab_size as u32).collect();
    if let Some(pieces) = pieces.filter(|pieces| *pieces < subwords.len()) {
        rows = commonest_pieces(&subwords, pieces, text)?;
        subwords = subwords.keeping(&rows)?;
        config.set_vocabulary_size(pieces);
    }
    if word_shapes {
        config.set_segment_types(shapes::TYPES)?;
    }
    let shrunk_table = Encoder::declare(config.clone(), &mut shrunk).word_embeddings;
    shrunk.write_values(|values| {
        for (to, from) in shrunk.slots().iter().zip(whole.slots()) {
            let (own, all) = (&mut values[to.range.clone()], whole.values());
            let given = &all[from.range.clone()];
            // A resized table starts with its first row in every row. For token types, that changes no output.
            let part = if to.shape == from.shape { given } else { &given[..config.hidden_size] };
            own.chunks_mut(part.len()).for_each(|own| own.copy_from_slice(part));
        }
    });
    let vectors = table.values();
    let vector = |id: &u32| &vectors[*id as usize * config.hidden_size..][..config.hidden_size];
    shrunk_table.set(&Vec::from_iter(rows.iter().flat_map(vector).copied()));
    fs_err::create_dir_all(to)?;
    shrunk.save(to)?;
    subwords.save(to)?;
    config.save(to, "Model")
}

/// Returns the old id of each new one. A kept piece whose id is below `count` keeps it, as all special pieces do.
fn commonest_pieces(subwords: &Subwords, count: usize, text: &[LabelledPost]) -> Result<Vec<u32>> {
    let uses = piece_counts(subwords, text)?;
    let spelling = |id: u32| subwords.piece(id).unwrap_or_default();
    // Keeping every ASCII character means that a word of code is never unknown.
    let is_needed = |id: &u32| subwords.is_special(*id) || spelling(*id).trim_start_matches("##").len() == 1;
    let mut ids: Vec<u32> = (0..subwords.len() as u32).collect();
    let fewest = ids.iter().filter(|id| is_needed(id)).count();
    let fewest = fewest.max(ids.iter().rposition(|id| subwords.is_special(*id)).unwrap_or(0) + 1);
    ensure!(count >= fewest, "this tokenizer needs model.pieces to be at least {fewest}");
    ids.sort_by_cached_key(|id| (!is_needed(id), Reverse(uses[*id as usize]), spelling(*id).starts_with("[unused")));
    ids.truncate(count);
    ids.sort_unstable();
    let mut moved = ids.iter().copied().filter(|id| *id as usize >= count);
    let old_id = |id: u32| if ids.binary_search(&id).is_ok() { Some(id) } else { moved.next() };
    Ok((0..count as u32).filter_map(old_id).collect())
}

fn piece_counts(subwords: &Subwords, text: &[LabelledPost]) -> Result<Vec<u64>> {
    let zeros = || vec![0u64; subwords.len()];
    let count = |posts: &[LabelledPost]| {
        let mut uses = zeros();
        for sentence in posts.iter().flat_map(|post| &post.sentences) {
            subwords
                .encode_each(sentence.iter().copied(), |ids, _| ids.iter().for_each(|id| uses[*id as usize] += 1))?;
        }
        Ok(uses)
    };
    let sum = |left: Vec<u64>, right: Vec<u64>| Ok(left.iter().zip(right).map(|(left, right)| left + right).collect());
    text.par_chunks(POSTS_AT_ONCE).map(count).try_reduce(zeros, sum)
}
