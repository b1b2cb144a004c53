//! Our side of `tests/peers/test_elmo.py`: `elmo_probe FOLDER SENTENCES.json OUT.safetensors`.
//!
//! It writes every layer's vectors for the sentences' words, and each parameter's gradient of the sum of their tanh.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use stackmill::internals::job::files;
use stackmill::internals::nn::ops::Tanh;
use stackmill::internals::nn::{Batch, Elmo, ElmoShape, NamedTensor, Params, Precision, Runtime, write_tensors};

fn main() -> Result<()> {
    let paths: Vec<PathBuf> = std::env::args().skip(1).map(PathBuf::from).collect();
    let [folder, sentences, out] = &paths[..] else { bail!("give FOLDER SENTENCES.json OUT.safetensors") };
    let runtime = Runtime { precision: Precision::F32, ..Runtime::default() };
    let (sentences, mut params, mut batch) =
        (files::read_json::<Vec<Vec<String>>>(sentences)?, Params::new(runtime), Batch::for_training(runtime));
    let elmo = Elmo::declare(&ElmoShape::read(folder)?, 0.0, &mut params);
    params.load_plain(folder)?;
    params.allocate_gradients();
    for words in &sentences {
        batch.push(&vec![0; words.len()], words.len(), 0);
    }
    let (chain, batch) =
        (elmo.all_layers(&Vec::from_iter(sentences.iter().flatten().map(String::as_bytes))), Arc::new(batch));
    let layers = chain.evaluate(&batch)?;
    chain.then(Tanh).learn(&batch)?;
    let gradients = params.with_gradients(|all| all.to_vec());
    let mut tensors =
        vec![NamedTensor { name: "layers", shape: vec![layers.rows, layers.columns], values: &layers.data }];
    for slot in params.slots() {
        tensors.push(NamedTensor {
            name: &slot.name,
            shape: slot.shape.clone(),
            values: &gradients[slot.range.clone()],
        });
    }
    write_tensors(out, &tensors, HashMap::new())
}
