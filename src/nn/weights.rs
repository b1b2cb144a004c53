//! Parameters to and from `model.safetensors`.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use candle_core::safetensors::Load;
use candle_core::{DType, Device};
use rayon::prelude::*;
use safetensors::tensor::{Metadata, TensorInfo, TensorView};
use safetensors::{Dtype, SafeTensors};

use super::{Family, Params, Slot};
use crate::job::{Manifest, files};

pub const WEIGHTS_FILE: &str = "model.safetensors";
const SCALES: &str = ".scales";
/// So many are still in the cache when they are checked.
const COPIED_VALUES: usize = 1 << 16;

pub struct NamedTensor<'a> {
    pub name: &'a str,
    pub shape: Vec<usize>,
    pub values: &'a [f32],
}

/// Writes straight from the slices, and under a name that a rerun knows as unfinished.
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
        let values = self.values();
        let tensors = self.slots().iter().map(|slot| NamedTensor {
            name: &slot.name,
            shape: slot.shape.clone(),
            values: &values[slot.range.clone()],
        });
        write_tensors(
            &folder.join(WEIGHTS_FILE),
            &tensors.collect::<Vec<_>>(),
            [("format".to_owned(), "pt".to_owned())].into(),
        )
    }

    /// Stores each matrix as 8-bit integers, with a tensor beside it that has each row's scale.
    pub fn save_int8(&self, folder: &Path) -> Result<()> {
        let (all, mut tensors) = (self.values(), Vec::<(String, Dtype, Vec<usize>, Vec<u8>)>::new());
        for slot in self.slots() {
            let (name, shape, values) = (slot.name.clone(), slot.shape.clone(), &all[slot.range.clone()]);
            let [rows, columns] = shape[..] else {
                tensors.push((name, Dtype::F32, shape, bytemuck::cast_slice(values).to_vec()));
                continue;
            };
            let scale = |row: &[f32]| row.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs() / 127.0));
            let scales: Vec<f32> = values.chunks(columns).map(scale).collect();
            let rounded =
                values.iter().enumerate().map(|(at, value)| (value / scales[at / columns]).round() as i8 as u8);
            tensors.push((name.clone() + SCALES, Dtype::F32, vec![rows], bytemuck::cast_slice(&scales).to_vec()));
            tensors.push((name, Dtype::I8, shape, rounded.collect()));
        }
        let views =
            tensors.iter().map(|(name, kind, shape, bytes)| Ok((name, TensorView::new(*kind, shape.clone(), bytes)?)));
        files::write(&folder.join(WEIGHTS_FILE), safetensors::serialize(views.collect::<Result<Vec<_>>>()?, None)?)
    }

    /// Reads every tensor of a finished model.
    pub fn load(&self, folder: &Path, family: Family) -> Result<()> {
        self.read(folder, family.prefix(), |_| Source::File).map(drop)
    }

    /// Refuses a file with more tensors than these, as when its configuration has lost a layer.
    pub fn check_none_unused(&self, folder: &Path) -> Result<()> {
        let path = folder.join(WEIGHTS_FILE);
        let stored = SafeTensors::read_metadata(&files::map(&path)?)?.1.offset_keys();
        match stored.iter().find(|name| self.slots().iter().all(|slot| slot.name != name.trim_end_matches(SCALES))) {
            Some(name) => bail!("{} has the tensor {name}, which the configuration does not call for", path.display()),
            None => Ok(()),
        }
    }

    /// Reads a finished model that has no encoder.
    pub fn load_plain(&self, folder: &Path) -> Result<()> {
        self.read(folder, "", |_| Source::File).map(drop)
    }

    /// Reads an encoder to train further. Its classifier, and any part of a head that the file lacks, is drawn from
    /// `seed`. Gives the names of those tensors.
    pub fn load_pretrained(&self, folder: &Path, family: Family, seed: u64) -> Result<Vec<String>> {
        self.load_pretrained_under(folder, family.prefix(), seed)
    }

    /// The same, for a model whose own tensors have names that start with `prefix`.
    pub fn load_pretrained_under(&self, folder: &Path, prefix: &str, seed: u64) -> Result<Vec<String>> {
        self.read(folder, prefix, |slot| match slot.name.strip_prefix(prefix) {
            Some(name) if !name.starts_with("pooler.") => Source::File,
            _ if slot.name.starts_with(super::Head::CLASSIFIER) => Source::Seed(seed),
            _ => Source::FileOrSeed(seed),
        })
    }

    fn read(&self, folder: &Path, prefix: &str, source: impl Fn(&Slot) -> Source) -> Result<Vec<String>> {
        let path = folder.join(WEIGHTS_FILE);
        let bytes = files::map(&path)?;
        let file = SafeTensors::deserialize(&bytes)
            .with_context(|| format!("{} is cut off or damaged; copy or download it again", path.display()))?;
        Manifest::check_file(folder, WEIGHTS_FILE)?;
        let mut drawn = Vec::new();
        self.write_values(|values| {
            for slot in self.slots() {
                let values = &mut values[slot.range.clone()];
                let found = stored_names(&slot.name, prefix).find_map(|name| file.tensor(&name).ok());
                match (source(slot), found) {
                    (Source::Seed(seed), _) | (Source::FileOrSeed(seed), None) => {
                        slot.initialize(values, seed);
                        drawn.push(slot.name.clone());
                    }
                    (_, Some(tensor)) => {
                        let (name, found, wanted) = (&slot.name, tensor.shape(), &slot.shape);
                        ensure!(
                            found == wanted,
                            "{name} has the shape {found:?}, and the configuration calls for {wanted:?}"
                        );
                        ensure!(copy_values(&file, name, &tensor, values)?, "{name} holds values that are not finite");
                    }
                    (Source::File, None) => {
                        bail!("there is no tensor {}, which the configuration calls for", slot.name)
                    }
                }
            }
            Ok(())
        })
        .with_context(|| path.display().to_string())?;
        Ok(drawn)
    }
}

/// Gives whether all are finite.
fn copy_values(file: &SafeTensors, name: &str, tensor: &TensorView, values: &mut [f32]) -> Result<bool> {
    let converted = (tensor.dtype() != Dtype::F32).then(|| real_values(file, name, tensor)).transpose()?;
    let bytes = converted.as_deref().map_or(tensor.data(), bytemuck::cast_slice);
    Ok(values.par_chunks_mut(COPIED_VALUES).zip(bytes.par_chunks(4 * COPIED_VALUES)).all(|(values, bytes)| {
        bytemuck::cast_slice_mut(values).copy_from_slice(bytes);
        values.iter().fold(true, |finite, value| finite & value.is_finite())
    }))
}

fn real_values(file: &SafeTensors, name: &str, tensor: &TensorView) -> Result<Vec<f32>> {
    let real = |tensor: &TensorView| tensor.load(&Device::Cpu)?.to_dtype(DType::F32)?.flatten_all()?.to_vec1::<f32>();
    let (Dtype::I8, &[rows, columns]) = (tensor.dtype(), tensor.shape()) else { return Ok(real(tensor)?) };
    let scales = real(&file.tensor(&format!("{name}{SCALES}")).with_context(|| format!("{name} has no scales"))?)?;
    ensure!(scales.len() == rows, "{name} has {rows} rows and {} scales", scales.len());
    let scaled = tensor.data().chunks(columns).zip(scales);
    Ok(scaled.flat_map(|(row, scale)| row.iter().map(move |byte| f32::from(byte.cast_signed()) * scale)).collect())
}

enum Source {
    File,
    Seed(u64),
    FileOrSeed(u64),
}

/// A model saved without a head has no prefix, and those converted from TensorFlow call a norm's parts gamma and beta.
/// transformers 4 saves the bias of an untied decoder under the name of a tied one.
fn stored_names(name: &str, prefix: &str) -> impl Iterator<Item = String> {
    [name, name.strip_prefix(prefix).unwrap_or(name)].into_iter().flat_map(|name| {
        [
            name.to_owned(),
            name.replace(".decoder.bias", ".bias"),
            name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta"),
        ]
    })
}
