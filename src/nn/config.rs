//! An encoder's `config.json`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::job::files;

pub const CONFIG_FILE: &str = "config.json";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Family {
    #[serde(rename = "bert")]
    Bert,
    #[serde(rename = "roberta")]
    Roberta,
    #[serde(rename = "xlm-roberta")]
    XlmRoberta,
    #[serde(rename = "modernbert")]
    ModernBert,
}

impl Family {
    /// What transformers puts before the names of the encoder's tensors in a model with a head.
    pub fn prefix(self) -> &'static str {
        match self {
            Family::Bert => "bert.",
            Family::Roberta | Family::XlmRoberta => "roberta.",
            Family::ModernBert => "model.",
        }
    }

    fn class_prefix(self) -> &'static str {
        match self {
            Family::Bert => "Bert",
            Family::Roberta => "Roberta",
            Family::XlmRoberta => "XLMRoberta",
            Family::ModernBert => "ModernBert",
        }
    }
}

/// How one of ModernBERT's layers attends.
pub struct LayerAttention {
    pub reach: Option<usize>,
    pub rotary_base: f32,
}

/// The fields have transformers' names. Keys that we do not read are kept, and saved again.
#[derive(Clone, Debug)]
pub struct Config {
    pub family: Family,
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    json: Value,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Config> {
        let path = folder.join(CONFIG_FILE);
        Config::from_json(files::read_json(&path)?).with_context(|| path.display().to_string())
    }

    pub fn from_json(json: Value) -> Result<Config> {
        let size = |key: &str| match json[key].as_u64() {
            Some(size @ 1..=0xff_ffff) => Ok(size as usize),
            _ => bail!("{key} must be a whole number from 1 to 16,777,215"),
        };
        // The first BERT configurations name no type.
        let family = json.get("model_type").cloned().unwrap_or("bert".into());
        let config = Config {
            family: serde_json::from_value(family).context("model_type")?,
            vocab_size: size("vocab_size")?,
            hidden_size: size("hidden_size")?,
            intermediate_size: size("intermediate_size")?,
            num_hidden_layers: size("num_hidden_layers")?,
            num_attention_heads: size("num_attention_heads")?,
            max_position_embeddings: size("max_position_embeddings")?,
            json,
        };
        config.check()?;
        Ok(config)
    }

    fn check(&self) -> Result<()> {
        let (hidden, heads) = (self.hidden_size, self.num_attention_heads);
        ensure!(hidden.is_multiple_of(heads), "a hidden size of {hidden} does not divide among {heads} heads");
        ensure!(self.first_position() + 8 <= self.max_position_embeddings, "max_position_embeddings is too small");
        let mut supported = vec![
            ("/hidden_act", json!("gelu")),
            ("/hidden_activation", json!("gelu")),
            ("/classifier_activation", json!("gelu")),
            ("/is_decoder", json!(false)),
        ];
        if self.family == Family::ModernBert {
            ensure!(self.head_size().is_multiple_of(2), "rotary positions need an even size of head");
            supported.push(("/rope_parameters/full_attention/rope_type", json!("default")));
            supported.push(("/rope_parameters/sliding_attention/rope_type", json!("default")));
            supported.push(("/rope_scaling", Value::Null));
        } else {
            supported.push(("/position_embedding_type", json!("absolute")));
        }
        for (key, only) in supported {
            if let Some(found) = self.json.pointer(key).filter(|found| !found.is_null()) {
                ensure!(*found == only, "{} is {found}, and stackmill supports only {only}", &key[1..]);
            }
        }
        Ok(())
    }

    pub fn check_dropout(rate: Option<f64>) -> Result<()> {
        ensure!(rate.is_none_or(|rate| (0.0..1.0).contains(&rate)), "dropout must be from 0 to below 1");
        Ok(())
    }

    pub fn check_tokenizer(&self, pieces: usize) -> Result<()> {
        let rows = self.vocab_size;
        ensure!(
            pieces <= rows,
            "the tokenizer has {pieces} pieces and the model only {rows}; they do not belong together"
        );
        Ok(())
    }

    pub fn check_length(&self, setting: &str, length: usize) -> Result<()> {
        let longest = self.longest_sequence();
        ensure!(length <= longest, "{setting} is {length}, and the model has only {longest} positions; lower it");
        Ok(())
    }

    /// Saves it for the transformers class that ends in `task`, such as `ForMaskedLM`.
    pub fn save(&self, folder: &Path, task: &str) -> Result<()> {
        let mut json = self.json.clone();
        json["architectures"] = json!([format!("{}{task}", self.family.class_prefix())]);
        json["model_type"] = json.get("model_type").cloned().unwrap_or("bert".into());
        json["dtype"] = "float32".into();
        if let Some(keys) = json.as_object_mut() {
            keys.retain(|key, _| !["_name_or_path", "torch_dtype", "transformers_version"].contains(&key.as_str()));
        }
        files::write_json(&folder.join(CONFIG_FILE), &json)
    }

    /// Drops the layers above the lowest `layers`.
    pub fn keep_layers(&mut self, layers: usize) -> Result<()> {
        let all = self.num_hidden_layers;
        ensure!((1..=all).contains(&layers), "model.layers must be from 1 to the encoder's {all}");
        (self.num_hidden_layers, self.json["num_hidden_layers"]) = (layers, layers.into());
        if let Some(Value::Array(types)) = self.json.get_mut("layer_types") {
            types.truncate(layers);
        }
        Ok(())
    }

    pub fn set_vocabulary_size(&mut self, pieces: usize) {
        (self.vocab_size, self.json["vocab_size"]) = (pieces, pieces.into());
    }

    pub fn set_segment_types(&mut self, types: usize) -> Result<()> {
        ensure!(self.family != Family::ModernBert, "ModernBERT has no token types; leave model.word_shapes out");
        self.json["type_vocab_size"] = types.into();
        Ok(())
    }

    pub fn set_labels(&mut self, labels: &[String]) {
        self.json["id2label"] = labels.iter().enumerate().map(|(id, label)| (id.to_string(), label.as_str())).collect();
        self.json["label2id"] = labels.iter().enumerate().map(|(id, label)| (label, id)).collect();
        self.json["num_labels"] = labels.len().into();
    }

    /// Sets the rate of every dropout in the encoder.
    pub fn set_dropout(&mut self, rate: f64) {
        let keys: &[&str] = match self.family {
            Family::ModernBert => &["attention_dropout", "embedding_dropout", "mlp_dropout"],
            _ => &["attention_probs_dropout_prob", "hidden_dropout_prob"],
        };
        keys.iter().for_each(|key| self.json[key] = rate.into());
    }

    pub(super) fn number(&self, key: &str, default: f32) -> f32 {
        self.json[key].as_f64().map_or(default, |number| number as f32)
    }

    pub(super) fn flag(&self, key: &str, default: bool) -> bool {
        self.json[key].as_bool().unwrap_or(default)
    }

    pub fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    pub fn segment_types(&self) -> usize {
        self.number("type_vocab_size", 2.0).clamp(1.0, 1e6) as usize
    }

    /// RoBERTa's positions start after its padding id.
    pub(super) fn first_position(&self) -> usize {
        match self.family {
            Family::Roberta | Family::XlmRoberta => self.number("pad_token_id", 1.0).min(1e8) as usize + 1,
            Family::Bert | Family::ModernBert => 0,
        }
    }

    pub fn longest_sequence(&self) -> usize {
        self.max_position_embeddings - self.first_position()
    }

    /// Reads the keys of transformers 5, or else those of transformers 4.
    pub(super) fn layer_attention(&self, layer: usize) -> LayerAttention {
        let by_period = layer.is_multiple_of(self.number("global_attn_every_n_layers", 3.0) as usize);
        let global = self.json["layer_types"][layer].as_str().map_or(by_period, |kind| kind == "full_attention");
        let global_base = self.number("global_rope_theta", 160_000.0);
        let (kind, old_base) = match global {
            true => ("full_attention", global_base),
            // A null is not a missing key: it stands for the global base.
            false if self.json.get("local_rope_theta") == Some(&Value::Null) => ("sliding_attention", global_base),
            false => ("sliding_attention", self.number("local_rope_theta", 10_000.0)),
        };
        LayerAttention {
            reach: (!global).then(|| self.number("local_attention", 128.0) as usize / 2),
            rotary_base: self.json["rope_parameters"][kind]["rope_theta"].as_f64().map_or(old_base, |base| base as f32),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_null_local_base_is_the_global_one() {
        for (local, expected) in [(None, 10_000.0), (Some(Value::Null), 500.0), (Some(json!(70)), 70.0)] {
            let mut json = json!({
                "model_type": "modernbert", "vocab_size": 9, "hidden_size": 8, "intermediate_size": 8,
                "num_hidden_layers": 2, "num_attention_heads": 1, "max_position_embeddings": 16, "global_rope_theta": 500,
            });
            local.into_iter().for_each(|base| json["local_rope_theta"] = base);
            let config = Config::from_json(json).unwrap();
            assert_eq!([0, 1].map(|layer| config.layer_attention(layer).rotary_base), [500.0, expected]);
        }
    }
}
