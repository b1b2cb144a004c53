//! The one encoder, for training and inference: BERT, RoBERTa, XLM-R or ModernBERT.

use std::collections::HashMap;

use super::layers::Layers;
use super::ops::{
    AddEmbedding, Attention, Chain, Dropout, Frozen, GatedGelu, Gelu, NormedResidual, Residual, Rotary, ZeroRows,
};
use super::{Batch, Config, Family, Param, Params};

pub struct Encoder {
    pub config: Config,
    pub word_embeddings: Param,
    /// The embeddings, each layer, and what follows the last.
    blocks: Vec<Block>,
    frozen_blocks: usize,
}

struct Block {
    chain: Chain,
    /// Where its parameters end in the flat buffers.
    end: usize,
}

impl Block {
    fn just_declared(chain: Chain, layers: &Layers) -> Self {
        Block { chain, end: layers.params.len() }
    }
}

impl Encoder {
    pub fn declare(config: Config, params: &mut Params) -> Self {
        Encoder::with_adapters(config, None, params)
    }

    /// With a `rank`, each linear layer gets an adapter.
    pub fn with_adapters(config: Config, rank: Option<usize>, params: &mut Params) -> Self {
        let layers = &mut Layers { params, config: &config };
        let table = if config.family == Family::ModernBert { "tok_embeddings" } else { "word_embeddings" };
        let words = layers.table(&format!("{}embeddings.{table}", config.family.prefix()), config.vocab_size);
        let look_up = Chain::of(ZeroRows(config.hidden_size)).then(AddEmbedding {
            table: words.clone(),
            indices: Batch::ids,
            first_row: 0,
        });
        let blocks = match config.family {
            Family::ModernBert => modern_bert(look_up, layers, rank),
            _ => bert(look_up, layers, rank),
        };
        Encoder { config, word_embeddings: words, blocks, frozen_blocks: 0 }
    }

    /// Makes each layer learn `decay` times as fast as the one above it. If `frozen_layers` is not 0, that many of the
    /// lowest layers and the embeddings do not learn, and the backward pass stops above them.
    pub fn slow_lower_layers(&mut self, params: &mut Params, decay: f32, frozen_layers: usize) {
        self.frozen_blocks = if frozen_layers > 0 { frozen_layers + 1 } else { 0 };
        params.scale_rates(|slot| match self.blocks.partition_point(|block| block.end <= slot.range.start) {
            block if block < self.frozen_blocks => 0.0,
            block => decay.powi(self.config.num_hidden_layers.saturating_sub(block) as i32),
        });
    }

    /// Gives a row for each piece of a batch.
    pub fn chain(&self) -> Chain {
        let joined = |blocks: &[Block]| blocks.iter().fold(Chain::default(), |all, next| all.then(next.chain.clone()));
        let (frozen, trained) = self.blocks.split_at(self.frozen_blocks);
        if frozen.is_empty() { joined(trained) } else { Chain::of(Frozen(joined(frozen))).then(joined(trained)) }
    }
}

fn bert(look_up: Chain, layers: &mut Layers, rank: Option<usize>) -> Vec<Block> {
    let config = layers.config;
    let (prefix, hidden, inner) = (config.family.prefix(), config.hidden_size, config.intermediate_size);
    let dropout = |place: &str| Dropout::new(config.number("hidden_dropout_prob", 0.1), place);
    let positions = layers.table(&format!("{prefix}embeddings.position_embeddings"), config.max_position_embeddings);
    let segments = layers.table(&format!("{prefix}embeddings.token_type_embeddings"), config.segment_types());
    let embeddings = look_up
        .then(AddEmbedding { table: segments, indices: Batch::segments, first_row: 0 })
        .then(AddEmbedding { table: positions, indices: Batch::positions, first_row: config.first_position() })
        .then(layers.norm(&format!("{prefix}embeddings.LayerNorm")))
        .then(dropout("embeddings"));
    let mut blocks = vec![Block::just_declared(embeddings, layers)];
    for layer in 0..config.num_hidden_layers {
        let name = |part: &str| format!("{prefix}encoder.layer.{layer}.{part}");
        let projections = ["query", "key", "value"].map(|part| name(&format!("attention.self.{part}")));
        let weight_dropout = Dropout::new(config.number("attention_probs_dropout_prob", 0.1), &name("attention.self"));
        let attention = layers
            .adaptable(&projections, [hidden, hidden], true, rank)
            .then(Attention { heads: config.num_attention_heads, reach: None, dropout: weight_dropout })
            .then(layers.adaptable(&[name("attention.output.dense")], [hidden, hidden], true, rank));
        let feed_forward = layers
            .adaptable(&[name("intermediate.dense")], [hidden, inner], true, rank)
            .then(Gelu)
            .then(layers.adaptable(&[name("output.dense")], [inner, hidden], true, rank));
        let mut normed = |branch, output: &str| NormedResidual {
            residual: Residual { branch, dropout: dropout(&name(output)) },
            norm: layers.norm(&name(&format!("{output}.LayerNorm"))),
        };
        let chain = Chain::of(normed(attention, "attention.output")).then(normed(feed_forward, "output"));
        blocks.push(Block::just_declared(chain, layers));
    }
    blocks
}

fn modern_bert(look_up: Chain, layers: &mut Layers, rank: Option<usize>) -> Vec<Block> {
    let config = layers.config;
    let (hidden, inner) = (config.hidden_size, config.intermediate_size);
    let (attention_bias, mlp_bias) = (config.flag("attention_bias", false), config.flag("mlp_bias", false));
    let dropout = |key: &str, place: &str| Dropout::new(config.number(key, 0.0), place);
    let embeddings =
        look_up.then(layers.norm("model.embeddings.norm")).then(dropout("embedding_dropout", "embeddings"));
    let mut blocks = vec![Block::just_declared(embeddings, layers)];
    let mut rotaries = HashMap::new();
    for layer in 0..config.num_hidden_layers {
        let name = |part: &str| format!("model.layers.{layer}.{part}");
        let pattern = config.layer_attention(layer);
        let rotary = (rotaries.entry(pattern.rotary_base.to_bits()))
            .or_insert_with(|| Rotary::new(config.head_size(), pattern.rotary_base, config.longest_sequence()));
        // The embeddings' norm serves the first layer.
        let normed = if layer == 0 { Chain::default() } else { Chain::of(layers.norm(&name("attn_norm"))) };
        let weight_dropout = dropout("attention_dropout", &name("attn"));
        let attention = normed
            .then(layers.adaptable(&[name("attn.Wqkv")], [hidden, 3 * hidden], attention_bias, rank))
            .then(rotary.clone())
            .then(Attention { heads: config.num_attention_heads, reach: pattern.reach, dropout: weight_dropout })
            .then(layers.adaptable(&[name("attn.Wo")], [hidden, hidden], attention_bias, rank));
        let feed_forward = Chain::of(layers.norm(&name("mlp_norm")))
            .then(layers.adaptable(&[name("mlp.Wi")], [hidden, 2 * inner], mlp_bias, rank))
            .then(GatedGelu)
            .then(dropout("mlp_dropout", &name("mlp")))
            .then(layers.adaptable(&[name("mlp.Wo")], [inner, hidden], mlp_bias, rank));
        let chain = Chain::of(Residual { branch: attention, dropout: dropout("attention_dropout", &name("attn.Wo")) })
            .then(Residual { branch: feed_forward, dropout: Dropout::NONE });
        blocks.push(Block::just_declared(chain, layers));
    }
    blocks.push(Block::just_declared(Chain::of(layers.norm("model.final_norm")), layers));
    blocks
}
