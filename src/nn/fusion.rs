//! The layers that join a word's other features to the encoder's vector for it.

use super::names::CLASSIFIER;
use super::ops::{Chain, Concat, ConstantRows, Gru, Init, Linear, Matrix, Norm, Params, SplitRows, Tanh, WeightedSum};

/// The features that a classifier reads beside the encoder's vectors, and how it joins them.
#[derive(Clone, Debug, Default)]
pub struct Fusion {
    pub features: Vec<Feature>,
    /// The size of each direction of SoftNER's embedding-level attention. Without it the vectors lie side by side.
    pub attention: Option<usize>,
}

/// A feature has a few numbers for each word, which are embedded as a vector.
#[derive(Clone, Copy, Debug)]
pub struct Feature {
    /// The count of numbers for each word.
    pub width: usize,
    /// The size of the vector. `None` stands for the encoder's size, which attention needs.
    pub size: Option<usize>,
}

#[derive(Default)]
pub(super) struct FusionLayers {
    /// The width of each feature, and the layer that embeds it.
    embeddings: Vec<(usize, Chain)>,
    attention: Chain,
}

impl FusionLayers {
    /// Returns the layers and the size of the joined vectors.
    pub fn declare(fusion: &Fusion, hidden: usize, params: &mut Params) -> (Self, usize) {
        let name = |part: &str| format!("{CLASSIFIER}.{part}");
        let (mut layers, mut joined) = (FusionLayers::default(), hidden);
        for (index, Feature { width, size }) in fusion.features.iter().enumerate() {
            let size = size.unwrap_or(hidden);
            let weight = params.declare(&name(&format!("features.{index}.weight")), &[size, *width], Init::Normal(0.3));
            layers.embeddings.push((*width, Chain::of(Linear { weight, bias: None })));
            joined += size;
        }
        let Some(size) = fusion.attention else { return (layers, joined) };
        let steps = fusion.features.len() + 1;
        assert_eq!(joined, steps * hidden, "attention takes vectors of one size");
        let (states, score) = declare_attention_gru(CLASSIFIER, hidden, size, Some(steps), params);
        // The GRU's states start small, and without a norm after them the classifier learns several times slower.
        let norm = Norm::declare(&name("attention.norm"), 2 * size, params);
        let scored = states.then(Concat(vec![Chain::default(), score]));
        layers.attention = Chain::of(SplitRows(steps)).then(scored).then(WeightedSum(steps)).then(norm);
        (layers, 2 * size)
    }

    /// Returns the ops that join `features`, which has a row for each word with its features side by side.
    pub fn with(&self, features: &[f32]) -> Chain {
        let width: usize = self.embeddings.iter().map(|(width, _)| width).sum();
        if width == 0 {
            return self.attention.clone();
        }
        let (features, mut end) = (Matrix::new(features.len() / width, width, features.to_vec()), 0);
        let embedded = self.embeddings.iter().map(|(width, embedding)| {
            end += width;
            Chain::of(ConstantRows(features.par_columns(end - width..end))).then(embedding.clone())
        });
        Chain::of(Concat([Chain::default()].into_iter().chain(embedded).collect())).then(self.attention.clone())
    }
}

/// Declares a GRU of `size` in each direction. Returns it, and the ops that score each of its states for attention.
pub(super) fn declare_attention_gru(
    name: &str,
    inputs: usize,
    size: usize,
    steps: Option<usize>,
    params: &mut Params,
) -> (Chain, Chain) {
    let mut linear = |part: &str, inputs, outputs| Linear::declare(&format!("{name}.{part}"), inputs, outputs, params);
    let directions = [("forward", false), ("backward", true)].map(|(direction, reversed)| {
        let input = linear(&format!("gru.{direction}.input"), inputs, 3 * size);
        let recurrent = linear(&format!("gru.{direction}.recurrent"), size, 3 * size);
        Chain::of(Gru { input, recurrent, steps, reversed })
    });
    let hidden = Chain::of(linear("attention.dense", 2 * size, size)).then(Tanh);
    // A bias would add the same to all scores.
    let context = params.declare(&format!("{name}.attention.context.weight"), &[1, size], Init::for_inputs(size));
    let score = hidden.then(Linear { weight: context, bias: None });
    (Chain::of(Concat(directions.into())), score)
}
