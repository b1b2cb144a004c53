//! Each family's masked language model in plain candle, written from transformers' definitions.
//!
//! It shares no code with our encoder, runs one sequence at a time, and leaves the gradients to candle. candle's
//! `LayerNorm`, `softmax_last_dim` and `rope` silently give no gradient, so they are composed here from plain ops.

use candle_core::{D, Device, Module, Result, Tensor};
use candle_nn::{VarBuilder, embedding, linear, linear_b};
use serde_json::Value;

/// A model's `config.json`, which must state every key that the model reads, and its tensors in f64.
pub struct Reference<'a> {
    pub config: Value,
    pub weights: VarBuilder<'a>,
}

/// A model's last hidden states and its masked-word logits, each with a row for each piece.
pub type Outputs = Result<[Tensor; 2]>;

impl Reference<'_> {
    /// Runs `BertForMaskedLM`.
    pub fn bert(&self, ids: &[u32], types: &[u32]) -> Outputs {
        let positions = Vec::from_iter(0..ids.len() as u32);
        let hidden = self.bert_model(self.weights.pp("bert"), ids, types, &positions)?;
        let head = self.weights.pp("cls.predictions");
        let x = gelu(&self.dense(&hidden, "hidden_size", head.pp("transform.dense"))?)?;
        let x = self.bert_norm(&x, head.pp("transform.LayerNorm"))?;
        Ok([hidden, self.bert_decoder(&x, head, "bert")?])
    }

    /// Runs `RobertaForMaskedLM`, which `XLMRobertaForMaskedLM` copies.
    pub fn roberta(&self, ids: &[u32], types: &[u32]) -> Outputs {
        let padding = self.size("pad_token_id") as u32;
        assert!(!ids.contains(&padding));
        let positions = Vec::from_iter((1..=ids.len() as u32).map(|count| padding + count));
        let hidden = self.bert_model(self.weights.pp("roberta"), ids, types, &positions)?;
        let head = self.weights.pp("lm_head");
        let x = gelu(&self.dense(&hidden, "hidden_size", head.pp("dense"))?)?;
        let x = self.bert_norm(&x, head.pp("layer_norm"))?;
        Ok([hidden, self.bert_decoder(&x, head, "roberta")?])
    }

    fn bert_model(&self, model: VarBuilder, ids: &[u32], types: &[u32], positions: &[u32]) -> Result<Tensor> {
        let tables = model.pp("embeddings");
        let sum = (self.embed(ids, "vocab_size", tables.pp("word_embeddings"))?
            + self.embed(types, "type_vocab_size", tables.pp("token_type_embeddings"))?
            + self.embed(positions, "max_position_embeddings", tables.pp("position_embeddings"))?)?;
        let mut x = self.bert_norm(&sum, tables.pp("LayerNorm"))?;
        for index in 0..self.size("num_hidden_layers") {
            let layer = model.pp("encoder.layer").pp(index);
            let project =
                |name| self.split_heads(&self.dense(&x, "hidden_size", layer.pp("attention.self").pp(name))?);
            let context = attention(&project("query")?, &project("key")?, &project("value")?, None)?;
            let attended = self.dense(&context, "hidden_size", layer.pp("attention.output.dense"))?;
            x = self.bert_norm(&(attended + x)?, layer.pp("attention.output.LayerNorm"))?;
            let inner = gelu(&self.dense(&x, "intermediate_size", layer.pp("intermediate.dense"))?)?;
            let output = self.dense(&inner, "hidden_size", layer.pp("output.dense"))?;
            x = self.bert_norm(&(output + x)?, layer.pp("output.LayerNorm"))?;
        }
        Ok(x)
    }

    fn bert_norm(&self, x: &Tensor, weights: VarBuilder) -> Result<Tensor> {
        layer_norm(x, self.number("layer_norm_eps"), true, weights)
    }

    fn bert_decoder(&self, x: &Tensor, head: VarBuilder, model: &str) -> Result<Tensor> {
        if !self.flag("tie_word_embeddings") {
            return self.dense(x, "vocab_size", head.pp("decoder"));
        }
        self.tied_decoder(x, self.weights.pp(model).pp("embeddings.word_embeddings"), head)
    }

    /// Runs `ModernBertForMaskedLM`.
    pub fn modernbert(&self, ids: &[u32]) -> Outputs {
        let (model, width, inner) =
            (self.weights.pp("model"), self.size("hidden_size"), self.size("intermediate_size"));
        let norm = |x: &Tensor, weights| layer_norm(x, self.number("norm_eps"), self.flag("norm_bias"), weights);
        let project = |x: &Tensor, outputs, bias_key, weights| {
            linear_b(x.dim(1)?, outputs, self.flag(bias_key), weights)?.forward(x)
        };
        let table = model.pp("embeddings.tok_embeddings");
        let mut x = norm(&self.embed(ids, "vocab_size", table.clone())?, model.pp("embeddings.norm"))?;
        for index in 0..self.size("num_hidden_layers") {
            let layer = model.pp("layers").pp(index);
            let (theta, window) = match index % self.size("global_attn_every_n_layers") {
                0 => (self.number("global_rope_theta"), None),
                _ => (self.number("local_rope_theta"), Some(self.size("local_attention") / 2)),
            };
            let normed = if index == 0 { x.clone() } else { norm(&x, layer.pp("attn_norm"))? };
            let qkv = project(&normed, 3 * width, "attention_bias", layer.pp("attn.Wqkv"))?;
            let part = |index| self.split_heads(&qkv.narrow(1, index * width, width)?);
            let context = attention(&rope(&part(0)?, theta)?, &rope(&part(1)?, theta)?, &part(2)?, window)?;
            x = (x + project(&context, width, "attention_bias", layer.pp("attn.Wo"))?)?;
            let both = project(&norm(&x, layer.pp("mlp_norm"))?, 2 * inner, "mlp_bias", layer.pp("mlp.Wi"))?;
            let gated = (gelu(&both.narrow(1, 0, inner)?)? * both.narrow(1, inner, inner)?)?;
            x = (x + project(&gated, width, "mlp_bias", layer.pp("mlp.Wo"))?)?;
        }
        let hidden = norm(&x, model.pp("final_norm"))?;
        let x = gelu(&project(&hidden, width, "classifier_bias", self.weights.pp("head.dense"))?)?;
        let (x, decoder) = (norm(&x, self.weights.pp("head.norm"))?, self.weights.pp("decoder"));
        let logits = match self.flag("tie_word_embeddings") {
            true => self.tied_decoder(&x, table, decoder)?,
            false => self.dense(&x, "vocab_size", decoder)?,
        };
        Ok([hidden, logits])
    }

    fn tied_decoder(&self, x: &Tensor, table: VarBuilder, bias: VarBuilder) -> Result<Tensor> {
        let words = self.size("vocab_size");
        candle_nn::Linear::new(table.get((words, x.dim(1)?), "weight")?, Some(bias.get(words, "bias")?)).forward(x)
    }

    fn embed(&self, indices: &[u32], rows_key: &str, weights: VarBuilder) -> Result<Tensor> {
        embedding(self.size(rows_key), self.size("hidden_size"), weights)?.forward(&Tensor::new(indices, &Device::Cpu)?)
    }

    fn dense(&self, x: &Tensor, outputs_key: &str, weights: VarBuilder) -> Result<Tensor> {
        linear(x.dim(1)?, self.size(outputs_key), weights)?.forward(x)
    }

    /// Turns `[pieces, hidden]` into `[heads, pieces, head size]`.
    fn split_heads(&self, x: &Tensor) -> Result<Tensor> {
        x.reshape((x.dim(0)?, self.size("num_attention_heads"), ()))?.transpose(0, 1)?.contiguous()
    }

    fn number(&self, key: &str) -> f64 {
        self.config[key].as_f64().expect(key)
    }

    fn size(&self, key: &str) -> usize {
        self.number(key) as usize
    }

    fn flag(&self, key: &str) -> bool {
        self.config[key].as_bool().expect(key)
    }
}

fn layer_norm(x: &Tensor, epsilon: f64, biased: bool, weights: VarBuilder) -> Result<Tensor> {
    let centred = x.broadcast_sub(&x.mean_keepdim(1)?)?;
    let deviation = (centred.sqr()?.mean_keepdim(1)? + epsilon)?.sqrt()?;
    let scaled = centred.broadcast_div(&deviation)?.broadcast_mul(&weights.get(x.dim(1)?, "weight")?)?;
    if biased { scaled.broadcast_add(&weights.get(x.dim(1)?, "bias")?) } else { Ok(scaled) }
}

fn gelu(x: &Tensor) -> Result<Tensor> {
    (x * 0.5)? * ((x / 2f64.sqrt())?.erf()? + 1.0)?
}

/// Attends within `window` pieces to each side, and joins the heads again.
fn attention(query: &Tensor, key: &Tensor, value: &Tensor, window: Option<usize>) -> Result<Tensor> {
    let (_, length, size) = query.dims3()?;
    let is_hidden = |at: usize| window.is_some_and(|window| (at / length).abs_diff(at % length) > window);
    let mask = Vec::from_iter((0..length * length).map(|at| if is_hidden(at) { -1e30f64 } else { 0.0 }));
    let scores = (query.matmul(&key.t()?)? / (size as f64).sqrt())?;
    let scores = scores.broadcast_add(&Tensor::from_vec(mask, (length, length), &Device::Cpu)?)?;
    candle_nn::ops::softmax(&scores, D::Minus1)?.matmul(value)?.transpose(0, 1)?.reshape((length, ()))
}

/// Computes `x * cos + rotate_half(x) * sin`.
fn rope(x: &Tensor, theta: f64) -> Result<Tensor> {
    let (_, length, size) = x.dims3()?;
    let frequencies = Vec::from_iter((0..size).step_by(2).map(|at| theta.powf(-(at as f64) / size as f64)));
    let positions = Tensor::arange(0.0, length as f64, &Device::Cpu)?.unsqueeze(1)?;
    let angles = positions.broadcast_mul(&Tensor::new(frequencies.repeat(2), &Device::Cpu)?)?;
    let (first, second) = (x.narrow(2, 0, size / 2)?, x.narrow(2, size / 2, size / 2)?);
    x.broadcast_mul(&angles.cos()?)? + Tensor::cat(&[second.neg()?, first], 2)?.broadcast_mul(&angles.sin()?)?
}
