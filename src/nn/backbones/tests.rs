//! Holds each family to its reference in candle, and the guide to the source.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use candle_core::{DType, Device, Tensor, Var};
use candle_nn::VarBuilder;
use rand::Rng;
use serde_json::{Value, json};

use super::Family;
use super::reference::{Outputs, Reference};
use crate::job::{files, seed};
use crate::nn::ops::{Chain, Concat, Matrix};
use crate::nn::{Batch, CONFIG_FILE, Config, Encoder, Head, Params, Precision, Runtime, WEIGHTS_FILE};

/// The longest sequence is longer than a local layer's window.
const LENGTHS: [usize; 4] = [7, 1, 19, 4];
const VOCABULARY: u32 = 23;
/// The largest difference that passes, as a share of a tensor's largest value.
const TOLERANCE: f64 = 2e-4;

fn run_reference(family: Family, reference: &Reference, ids: &[u32], types: &[u32]) -> Outputs {
    match family {
        Family::Bert => reference.bert(ids, types),
        Family::Roberta | Family::XlmRoberta => reference.roberta(ids, types),
        Family::ModernBert => reference.modernbert(ids),
    }
}

/// Returns a configuration with the keys of all families. `is_usual` ties the decoder, and omits the optional biases.
fn tiny_config(model_type: &str, is_usual: bool) -> Value {
    json!({
        "model_type": model_type, "vocab_size": VOCABULARY, "hidden_size": 24, "intermediate_size": 20,
        "num_hidden_layers": 3, "num_attention_heads": 3, "max_position_embeddings": 32,
        "tie_word_embeddings": is_usual, "type_vocab_size": 2, "pad_token_id": 2, "layer_norm_eps": 0.01,
        "norm_eps": 0.02, "global_attn_every_n_layers": 2, "local_attention": 6, "global_rope_theta": 500,
        "local_rope_theta": 20, "norm_bias": !is_usual, "attention_bias": !is_usual, "mlp_bias": !is_usual,
        "classifier_bias": !is_usual,
    })
}

#[test]
fn each_family_has_the_outputs_and_gradients_of_its_reference() {
    for (family, model_type) in Family::ALL {
        for is_usual in [true, false] {
            compare(*family, tiny_config(model_type, is_usual)).unwrap();
        }
    }
}

fn compare(family: Family, config: Value) -> Result<()> {
    let runtime = Runtime { precision: Precision::F32, ..Runtime::default() };
    let (mut params, generator) = (Params::new(runtime), &mut seed::generator(1, "backbones", 0));
    let encoder = Encoder::declare(Config::from_json(config)?, &mut params);
    let head = Head::masked_words(&encoder, &mut params);
    // The noise moves the gains off 1 and the biases off 0, and makes attention far from uniform.
    params.initialize(1);
    params.write_values(|values| values.iter_mut().for_each(|value| *value += generator.random_range(-0.4..0.4)));
    let folder = tempfile::tempdir()?;
    params.save(folder.path())?;
    encoder.config.save(folder.path(), "ForMaskedLM")?;

    // A batch for inference has no dropout. No id is that of the padding.
    let mut batch = Batch::for_inference(runtime);
    for length in LENGTHS {
        batch.push(&Vec::from_iter((0..length).map(|_| generator.random_range(3..VOCABULARY))), length / 2, 0);
    }
    let (rows, hidden, batch) = (batch.len(), encoder.config.hidden_size, Arc::new(batch));
    let columns = hidden + VOCABULARY as usize;
    // The loss is a random weighted sum of the hidden states and the logits, which lie side by side.
    let weights = Matrix::new(rows, columns, (0..rows * columns).map(|_| generator.random_range(-1.0..1.0)).collect());
    let chain = encoder.chain().then(Concat(vec![Chain::default(), head.at((0..rows).collect(), &[])]));
    params.allocate_gradients();
    let [output, _] = chain.differentiate(&batch, Matrix::zeros(1, 1), |_| weights.clone());

    let (reference, variables) = load_reference(folder.path())?;
    let sequences = batch.sequences().map(|pieces| {
        Tensor::cat(&run_reference(family, &reference, &batch.ids()[pieces.clone()], &batch.segments()[pieces])?, 1)
    });
    let expected = Tensor::cat(&sequences.collect::<Result<Vec<_>, _>>()?, 0)?;
    for (name, part) in [("the hidden states", 0..hidden), ("the logits", hidden..columns)] {
        let expected = expected.narrow(1, part.start, part.len())?;
        assert_close(&output.par_columns(part).data, &expected, &format!("{family:?}: {name}"))?;
    }

    let weights = Tensor::from_slice(&weights.data, (rows, columns), &Device::Cpu)?.to_dtype(DType::F64)?;
    let expected = (expected * weights)?.sum_all()?.backward()?;
    let gradients = params.with_gradients(|all| all.to_vec());
    for slot in params.slots() {
        let (found, name) = (&gradients[slot.range.clone()], format!("{family:?}: the gradient of {}", slot.name));
        let expected = expected.get(&variables[&slot.name]).with_context(|| format!("{name} is missing in candle"))?;
        if slot.name.ends_with("key.bias") {
            // A softmax ignores what is added to all its scores, so this gradient is 0 but for rounding.
            assert!(largest(expected)? < 1e-9 && found.iter().all(|value| value.abs() < 1e-4), "{name} is not 0");
        } else {
            assert_close(found, expected, &name)?;
        }
    }
    Ok(())
}

/// Loads a saved model with each of its tensors as a variable, and returns the variables too.
fn load_reference(folder: &Path) -> Result<(Reference<'static>, HashMap<String, Tensor>)> {
    let mut variables = candle_core::safetensors::load(folder.join(WEIGHTS_FILE), &Device::Cpu)?;
    for tensor in variables.values_mut() {
        *tensor = Var::from_tensor(&tensor.to_dtype(DType::F64)?)?.into_inner();
    }
    let weights = VarBuilder::from_tensors(variables.clone(), DType::F64, &Device::Cpu);
    Ok((Reference { config: files::read_json(&folder.join(CONFIG_FILE))?, weights }, variables))
}

fn largest(tensor: &Tensor) -> Result<f64> {
    Ok(tensor.abs()?.max_all()?.to_scalar()?)
}

fn assert_close(found: &[f32], expected: &Tensor, name: &str) -> Result<()> {
    let (scale, expected) = (largest(expected)?, expected.flatten_all()?.to_vec1::<f64>()?);
    assert!(scale > 1e-3, "{name} is 0 in candle");
    assert_eq!(found.len(), expected.len(), "{name}");
    for (found, expected) in found.iter().zip(expected) {
        assert!((f64::from(*found) - expected).abs() < TOLERANCE * scale, "{name} has {found} for {expected}");
    }
    Ok(())
}

#[test]
fn the_guide_quotes_the_source() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let paths = files::list(&root.join("src/nn/backbones")).unwrap();
    let sources = Vec::from_iter(paths.iter().map(|path| files::read_text(path).unwrap()));
    let guide = files::read_text(&root.join("docs/guides/add-a-backbone.md")).unwrap();
    let blocks = Vec::from_iter(guide.split("```").skip(1).step_by(2));
    assert!(!blocks.is_empty());
    for block in blocks {
        let (_language, code) = block.split_once('\n').unwrap();
        assert!(sources.iter().any(|source| source.contains(code)), "no backbone has this code of the guide:\n{code}");
    }
}
