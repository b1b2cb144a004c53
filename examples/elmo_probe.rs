//! Our side of `tests/peers/test_elmo.py`: `elmo_probe FOLDER SENTENCES.json OUT.safetensors`.
//!
//! It writes every layer's vectors for the sentences' words, and each parameter's gradient of the sum of their tanh.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use stackmill::job::files;
use stackmill::nn::ops::{Kernel, Tanh};
use stackmill::nn::{Batch, Elmo, ElmoShape, NamedTensor, Params, write_tensors};

fn main() -> Result<()> {
    let paths: Vec<PathBuf> = std::env::args().skip(1).map(PathBuf::from).collect();
    let [folder, sentences, out] = &paths[..] else { bail!("give FOLDER SENTENCES.json OUT.safetensors") };
    Kernel::select_f32();
    let (sentences, mut params, mut batch) =
        (files::read_json::<Vec<Vec<String>>>(sentences)?, Params::default(), Batch::for_training());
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
