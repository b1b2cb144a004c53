//! A checkpoint holds all that a run needs to resume: weights, moments, the step, and metrics not yet logged. The order
//! of the data and the masks follow from the step.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use safetensors::SafeTensors;
use xxhash_rust::xxh3::Xxh3;

use super::logger::PendingMetrics;
use super::optimizer::AdamW;
use crate::job::files;
use crate::nn::{NamedTensor, Params, write_tensors};

const FORMAT_VERSION: u32 = 1;
const TENSORS: [&str; 3] = ["values", "means", "squares"];

pub fn save(path: &Path, params: &Params, optimizer: &AdamW, pending: PendingMetrics) -> Result<()> {
    let pending = serde_json::to_string(&pending)?;
    let metadata = [
        ("format_version", FORMAT_VERSION.to_string()),
        ("step", optimizer.step.to_string()),
        ("checksum", checksum(params, optimizer, &pending)),
        ("unlogged", pending),
    ];
    let values = params.values();
    let buffers = TENSORS.into_iter().zip([&*values, &optimizer.means, &optimizer.squares]);
    let tensors: Vec<_> =
        buffers.map(|(name, values)| NamedTensor { name, shape: vec![values.len()], values }).collect();
    write_tensors(path, &tensors, metadata.map(|(key, value)| (key.to_owned(), value)).into())
}

/// Loads the weights and the optimizer's state, and returns the metrics that were not yet logged.
pub fn restore(path: &Path, params: &Params, optimizer: &mut AdamW) -> Result<PendingMetrics> {
    let damaged = || format!("{} is damaged; restore it, or remove it to train from the start", path.display());
    let bytes = files::map(path)?;
    let (_, header) = SafeTensors::read_metadata(&bytes).with_context(damaged)?;
    let entry = |key: &str| header.metadata().as_ref().and_then(|metadata| metadata.get(key)).with_context(damaged);
    files::check_version(path, entry("format_version")?.parse().with_context(damaged)?, FORMAT_VERSION)?;
    optimizer.step = entry("step")?.parse().with_context(damaged)?;
    let file = SafeTensors::deserialize(&bytes).with_context(damaged)?;
    params.write_values(|values| {
        for (name, buffer) in TENSORS.into_iter().zip([values, &mut optimizer.means, &mut optimizer.squares]) {
            let stored = file.tensor(name).with_context(damaged)?.data();
            ensure!(stored.len() == size_of_val(buffer), damaged());
            bytemuck::cast_slice_mut(buffer).copy_from_slice(stored);
        }
        Ok(())
    })?;
    let pending = entry("unlogged").ok();
    ensure!(*entry("checksum")? == checksum(params, optimizer, pending.map_or("", String::as_str)), damaged());
    pending.map_or(Ok(PendingMetrics::default()), |sums| serde_json::from_str(sums).with_context(damaged))
}

/// Hashes the state. The hash covers the order of the tensors, since the flat buffers mean nothing in another order.
fn checksum(params: &Params, optimizer: &AdamW, pending: &str) -> String {
    let mut hasher = Xxh3::new();
    hasher.update(&optimizer.step.to_le_bytes());
    hasher.update(pending.as_bytes());
    params.slots().iter().for_each(|slot| hasher.update(slot.name.as_bytes()));
    for buffer in [&*params.values(), &optimizer.means, &optimizer.squares] {
        hasher.update(bytemuck::cast_slice(buffer));
    }
    format!("{:016x}", hasher.digest())
}
