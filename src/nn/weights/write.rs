//! Writes parameters: a whole model or its adapter, in f32 or in 8 bits.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo, TensorView};

use crate::job::files;
use crate::nn::adapter::AdapterConfig;
use crate::nn::backbones::Family;
use crate::nn::names::{LORA_DOWN, LORA_UP, SCALES, WEIGHTS_FILE, is_adapter_tensor};
use crate::nn::ops::{Matrix, Params, Slot, merge_low_rank};

/// The number format in which weights are saved.
#[derive(Clone, Copy, Default)]
pub enum Storage {
    #[default]
    F32,
    /// Each matrix is saved as 8-bit integers, beside a tensor that holds each row's scale.
    Int8,
}

pub struct NamedTensor<'a> {
    pub name: &'a str,
    pub shape: Vec<usize>,
    pub values: &'a [f32],
}

/// Writes f32 tensors in the given order, with `notes` as the file's metadata.
///
/// The `safetensors` crate's writer does not fit here. It sorts the tensors by name, which would change every stored
/// file, and it either copies them all into memory or makes a temporary file that [`files`] does not know of.
pub fn write_tensors(path: &Path, tensors: &[NamedTensor], notes: HashMap<String, String>) -> Result<()> {
    let mut end = 0;
    let place = |tensor: &NamedTensor| {
        let start = end;
        end += size_of_val(tensor.values);
        let info = TensorInfo { dtype: Dtype::F32, shape: tensor.shape.clone(), data_offsets: (start, end) };
        (tensor.name.to_owned(), info)
    };
    let mut header = serde_json::to_vec(&Metadata::new(Some(notes), tensors.iter().map(place).collect())?)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    files::write_with(path, |file| {
        file.write_all(&(header.len() as u64).to_le_bytes())?;
        file.write_all(&header)?;
        Ok(tensors.iter().try_for_each(|tensor| file.write_all(bytemuck::cast_slice(tensor.values)))?)
    })
}

impl Params {
    pub fn save(&self, folder: &Path) -> Result<()> {
        self.save_whole(folder, Storage::F32)
    }

    /// Saves a model that needs no other file. Any adapters are merged into its matrices.
    pub fn save_whole(&self, folder: &Path, storage: Storage) -> Result<()> {
        let values = self.values();
        let own = self.slots().iter().filter(|slot| !is_adapter_tensor(&slot.name));
        let merged = Vec::from_iter(own.map(|slot| (slot, self.merged(slot, &values))));
        storage.write(&folder.join(WEIGHTS_FILE), merged.iter().map(|(slot, values)| named(slot, values)).collect())
    }

    /// Saves only what learns beside the base model's matrices.
    pub fn save_adapter(&self, folder: &Path, config: &AdapterConfig, family: Family, storage: Storage) -> Result<()> {
        let values = self.values();
        let own = self.slots().iter().filter(|slot| !slot.is_base_matrix(family));
        let tensors = own.map(|slot| named(slot, &values[slot.range.clone()]));
        storage.write(&folder.join(AdapterConfig::WEIGHTS_FILE), tensors.collect())?;
        config.save(folder)
    }

    /// Returns a tensor's values, plus its adapter's product if it has one.
    fn merged<'a>(&self, slot: &Slot, all: &'a [f32]) -> Cow<'a, [f32]> {
        let mut values = Cow::from(&all[slot.range.clone()]);
        let part = |end: &str| {
            let part = self.slot(&format!("{}{end}", slot.name.strip_suffix(".weight")?))?;
            Some(Matrix::new(part.shape[0], part.shape[1], all[part.range.clone()].to_vec()))
        };
        if let (Some(down), Some(up)) = (part(LORA_DOWN), part(LORA_UP)) {
            merge_low_rank(values.to_mut(), &down, &up);
        }
        values
    }
}

fn named<'a>(slot: &'a Slot, values: &'a [f32]) -> NamedTensor<'a> {
    NamedTensor { name: &slot.name, shape: slot.shape.clone(), values }
}

impl Storage {
    fn write(self, path: &Path, tensors: Vec<NamedTensor>) -> Result<()> {
        match self {
            Storage::F32 => write_tensors(path, &tensors, [("format".to_owned(), "pt".to_owned())].into()),
            Storage::Int8 => write_int8(path, tensors),
        }
    }
}

fn write_int8(path: &Path, real: Vec<NamedTensor>) -> Result<()> {
    let mut tensors = Vec::<(String, Dtype, Vec<usize>, Vec<u8>)>::new();
    for NamedTensor { name, shape, values } in real {
        let [rows, columns] = shape[..] else {
            tensors.push((name.to_owned(), Dtype::F32, shape, bytemuck::cast_slice(values).to_vec()));
            continue;
        };
        let scale = |row: &[f32]| row.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs() / 127.0));
        let scales: Vec<f32> = values.chunks(columns).map(scale).collect();
        let rounded = values.iter().enumerate().map(|(at, value)| (value / scales[at / columns]).round() as i8 as u8);
        tensors.push((format!("{name}{SCALES}"), Dtype::F32, vec![rows], bytemuck::cast_slice(&scales).to_vec()));
        tensors.push((name.to_owned(), Dtype::I8, shape, rounded.collect()));
    }
    let views =
        tensors.iter().map(|(name, kind, shape, bytes)| Ok((name, TensorView::new(*kind, shape.clone(), bytes)?)));
    files::write(path, safetensors::serialize(views.collect::<Result<Vec<_>>>()?, None)?)
}
