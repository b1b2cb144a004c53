//! ELMo (Peters et al., 2018): a character CNN under a stack of projected LSTMs in each direction.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::characters::{CharacterCnn, CharacterShape};
use super::names::CONFIG_FILE;
use super::ops::{Chain, Concat, Dropout, Lstm, Params, Residual};
use crate::job::files;

const FORMAT_VERSION: u32 = 1;

/// The sizes of an ELMo model. The defaults are those of the original.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ElmoShape {
    pub characters: CharacterShape,
    pub layers: usize,
    pub cells: usize,
    /// The size of each direction's vectors.
    pub projection: usize,
}

impl Default for ElmoShape {
    fn default() -> Self {
        ElmoShape { characters: CharacterShape::default(), layers: 2, cells: 4096, projection: 512 }
    }
}

/// The contents of an ELMo model's `config.json`.
#[derive(Serialize, Deserialize)]
struct StoredConfig {
    model_type: String,
    format_version: u32,
    shape: ElmoShape,
}

impl ElmoShape {
    pub const MODEL_TYPE: &str = "stackmill-elmo";

    pub fn check(&self) -> Result<()> {
        ensure!((1..=8).contains(&self.layers), "layers must be from 1 to 8");
        let fit = [self.cells, self.projection].iter().all(|size| (1..=16_384).contains(size));
        ensure!(fit, "cells and projection must be from 1 to 16384");
        self.characters.check()
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(CONFIG_FILE);
        let StoredConfig { shape, .. } = files::read_versioned(&path, FORMAT_VERSION)?;
        shape.check().with_context(|| path.display().to_string())?;
        Ok(shape)
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let model_type = ElmoShape::MODEL_TYPE.to_owned();
        files::write_json(
            &folder.join(CONFIG_FILE),
            &StoredConfig { model_type, format_version: FORMAT_VERSION, shape: self.clone() },
        )
    }
}

pub struct Elmo {
    pub characters: CharacterCnn,
    /// The layers that read forward, and those that read backward.
    directions: [Vec<Chain>; 2],
}

impl Elmo {
    /// The names of ELMo's tensors start with this.
    pub const PREFIX: &str = "elmo.";

    pub fn declare(shape: &ElmoShape, dropout: f32, params: &mut Params) -> Self {
        let (size, prefix) = (shape.projection, Elmo::PREFIX);
        let characters = CharacterCnn::declare(&format!("{prefix}characters"), &shape.characters, size, params);
        let directions = [("forward", false), ("backward", true)].map(|(direction, reversed)| {
            let layer = |index: usize| {
                let name = format!("{prefix}{direction}.{index}");
                let lstm = Lstm::declare(&name, size, shape.cells, Some(size), reversed, params);
                let (branch, dropout) = (Chain::of(lstm), Dropout::new(dropout, &name));
                if index == 0 { branch.then(dropout) } else { Chain::of(Residual { branch, dropout }) }
            };
            (0..shape.layers).map(layer).collect()
        });
        Elmo { characters, directions }
    }

    /// Returns the forward and the backward ops that turn the words' vectors into the last layer's states.
    pub fn last_layers(&self) -> [Chain; 2] {
        self.directions.each_ref().map(|layers| layers.iter().cloned().fold(Chain::default(), Chain::then))
    }

    /// Returns the ops that compute a row for each word. For each direction, the row holds the word's own vector and
    /// then each layer's state.
    pub fn all_layers(&self, words: &[&[u8]]) -> Chain {
        let concat_with_input =
            |above: Chain, layer: &Chain| Chain::of(Concat(vec![Chain::default(), layer.clone().then(above)]));
        let directions = self.directions.iter().map(|layers| layers.iter().rfold(Chain::default(), concat_with_input));
        self.characters.chain(words).then(Concat(directions.collect()))
    }
}
