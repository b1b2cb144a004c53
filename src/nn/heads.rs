//! Heads on the encoder, laid out as transformers' classes have them.

use super::fusion::FusionLayers;
use super::layers::Layers;
use super::ops::{Chain, CrossEntropy, Dropout, Gelu, Linear, SelectRows, Tanh};
use super::{Encoder, Family, Fusion, Param, Params};

/// Gives logits at chosen pieces only.
pub struct Head {
    dropout: Dropout,
    transform: Chain,
    fusion: FusionLayers,
    logits: Chain,
    /// The weight and the bias of the logits.
    pub weight: Param,
    pub bias: Option<Param>,
}

impl Head {
    /// The classifier's tensors have names that start with this.
    pub const CLASSIFIER: &str = "classifier";

    pub fn masked_words(encoder: &Encoder, params: &mut Params) -> Self {
        let config = &encoder.config;
        let layers = &mut Layers { params, config };
        let (transform, output) = match config.family {
            Family::Bert => {
                let name = "cls.predictions.transform";
                (transform(layers, &format!("{name}.dense"), &format!("{name}.LayerNorm")), "cls.predictions")
            }
            Family::Roberta | Family::XlmRoberta => {
                (transform(layers, "lm_head.dense", "lm_head.layer_norm"), "lm_head")
            }
            Family::ModernBert => (transform(layers, "head.dense", "head.norm"), "decoder"),
        };
        // Untied, the decoder of BERT and RoBERTa has a bias of its own too.
        let is_tied = config.flag("tie_word_embeddings", true);
        let decoder =
            if is_tied || config.family == Family::ModernBert { output } else { &format!("{output}.decoder") };
        let bias = config.flag("decoder_bias", true).then(|| layers.bias(decoder, config.vocab_size));
        let weight = if is_tied { encoder.word_embeddings.clone() } else { layers.table(decoder, config.vocab_size) };
        Head::of(0.0, transform, FusionLayers::default(), Linear { weight, bias })
    }

    /// With `factors`, the logits are made from that many scores and not from the words' vectors. With `is_plain`,
    /// ModernBERT's vectors do not first pass the layer that it shares with its masked-word head.
    pub fn token_classes_with(
        fusion: &Fusion,
        encoder: &Encoder,
        params: &mut Params,
        classes: usize,
        factors: Option<usize>,
        is_plain: bool,
    ) -> Self {
        let config = &encoder.config;
        let layers = &mut Layers { params, config };
        let (before, usual_rate) = match config.family {
            Family::ModernBert if is_plain => (Chain::default(), 0.0),
            Family::ModernBert => (transform(layers, "head.dense", "head.norm"), 0.0),
            _ => (Chain::default(), config.number("hidden_dropout_prob", 0.1)),
        };
        let (fusion, size) = FusionLayers::declare(fusion, config.hidden_size, layers.params);
        let scores = factors.map(|count| layers.linear(&format!("{}.factors", Head::CLASSIFIER), size, count, false));
        let classifier = layers.linear(Head::CLASSIFIER, factors.unwrap_or(size), classes, true);
        let head = Head::of(config.number("classifier_dropout", usual_rate), before, fusion, classifier);
        Head { logits: scores.map_or_else(Chain::default, Chain::of).then(head.logits), ..head }
    }

    fn of(dropout_rate: f32, transform: Chain, fusion: FusionLayers, last: Linear) -> Self {
        let (dropout, bias) = (Dropout::new(dropout_rate, "head"), last.bias.clone());
        Head { dropout, transform, fusion, weight: last.weight.clone(), logits: Chain::of(last), bias }
    }

    /// From the encoder's output to the logits at `pieces`, for each of which `features` has a row.
    pub fn at(&self, pieces: Vec<usize>, features: &[f32]) -> Chain {
        let words = Chain::of(self.dropout).then(SelectRows(pieces)).then(self.transform.clone());
        words.then(self.fusion.with(features)).then(self.logits.clone())
    }

    /// From the encoder's output to a column with the cross-entropy at each of `pieces`.
    pub fn losses(&self, pieces: Vec<usize>, targets: Vec<u32>) -> Chain {
        self.at(pieces, &[]).then(CrossEntropy(targets))
    }
}

fn transform(layers: &mut Layers, dense: &str, norm: &str) -> Chain {
    let config = layers.config;
    let biased = config.family != Family::ModernBert || config.flag("classifier_bias", false);
    Chain::of(layers.linear(dense, config.hidden_size, config.hidden_size, biased)).then(Gelu).then(layers.norm(norm))
}

/// BERT's pooler and next-sentence classifier. Class 0 says that the second segment follows the first.
pub struct NextSentenceHead {
    pooler: Chain,
    classifier: Chain,
}

impl NextSentenceHead {
    pub fn declare(encoder: &Encoder, params: &mut Params) -> Self {
        let (layers, hidden) = (&mut Layers { params, config: &encoder.config }, encoder.config.hidden_size);
        NextSentenceHead {
            pooler: Chain::of(layers.linear("bert.pooler.dense", hidden, hidden, true)),
            classifier: Chain::of(layers.linear("cls.seq_relationship", hidden, 2, true)),
        }
    }

    /// From the encoder's output to the logits for each of `first_pieces`.
    pub fn at(&self, first_pieces: Vec<usize>) -> Chain {
        Chain::of(SelectRows(first_pieces)).then(self.pooler.clone()).then(Tanh).then(self.classifier.clone())
    }
}
