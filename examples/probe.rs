//! Our side of `tests/peers/test_encoder.py`: `probe MODEL_FOLDER SEQUENCES.json OUT.safetensors`.
//!
//! It packs the sequences into one batch, and writes the masked-word logits at every piece, the next-sentence logits
//! if asked, and each parameter's gradient of the summed cross-entropy against the ids themselves.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use candle_core::{Device, Tensor};
use serde::Deserialize;
use stackmill::job::files;
use stackmill::nn::ops::Kernel;
use stackmill::nn::{Batch, Config};
use stackmill::train::pretraining::MaskedModel;

#[derive(Deserialize)]
struct Request {
    sequences: Vec<Vec<u32>>,
    /// Where the second segment of each sequence starts, for a model with a next-sentence head.
    second_segment: Option<usize>,
}

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [folder, request, out] = &arguments[..] else { bail!("give MODEL_FOLDER SEQUENCES.json OUT.safetensors") };
    let request: Request = files::read_json(request)?;
    Kernel::select_f32();
    let mut config = Config::read(folder)?;
    config.set_dropout(0.0);
    let model = MaskedModel::declare(config, request.second_segment.is_some());
    model.params.load(folder, model.encoder.config.family)?;
    model.params.allocate_gradients();

    let mut batch = Batch::for_training();
    let starts =
        request.sequences.iter().map(|ids| batch.push(ids, request.second_segment.unwrap_or(ids.len()), 0)).collect();
    let (pieces, batch) = (Vec::from_iter(0..batch.len()), Arc::new(batch));
    let hidden = model.encoder.forward(&batch)?;
    let mut tensors = HashMap::from([("logits", model.words.logits(&hidden, &batch, pieces.clone())?)]);
    if let Some(head) = &model.next_sentence {
        tensors.insert("next_sentence_logits", head.logits(&hidden, &batch, starts)?);
    }
    model.words.loss(&hidden, &batch, pieces, batch.ids().to_vec())?.backward()?;
    for slot in model.params.slots() {
        let gradient = model.params.with_gradients(|all| all[slot.range.clone()].to_vec());
        tensors.insert(&slot.name, Tensor::from_vec(gradient, slot.shape.clone(), &Device::Cpu)?);
    }
    Ok(candle_core::safetensors::save(&tensors, out)?)
}
