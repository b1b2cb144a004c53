//! Pools the vectors of a text's pieces into one, as a sentence-transformers folder specifies.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::job::{files, hub};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Cls,
    Max,
    Mean,
    #[serde(rename = "mean_sqrt_len_tokens")]
    MeanSqrtLength,
    WeightedMean,
    LastToken,
}

/// The older form of the settings, in the order in which the modes' vectors are joined.
const FLAGS: [(&str, Mode); 6] = [
    ("pooling_mode_cls_token", Mode::Cls),
    ("pooling_mode_max_tokens", Mode::Max),
    ("pooling_mode_mean_tokens", Mode::Mean),
    ("pooling_mode_mean_sqrt_len_tokens", Mode::MeanSqrtLength),
    ("pooling_mode_weightedmean_tokens", Mode::WeightedMean),
    ("pooling_mode_lasttoken", Mode::LastToken),
];

/// A model's settings for preparing a text and pooling its pieces.
#[derive(Debug, PartialEq, Serialize)]
pub struct Pooling {
    modes: Vec<Mode>,
    lowers_case: bool,
    /// The prefix that the model puts before every text.
    prompt: String,
}

impl Default for Pooling {
    fn default() -> Self {
        Pooling { modes: vec![Mode::Mean], lowers_case: false, prompt: String::new() }
    }
}

/// An entry of `modules.json`.
#[derive(Deserialize)]
struct Module {
    path: String,
    #[serde(rename = "type")]
    class: String,
}

impl Pooling {
    /// Reads a model's settings. A folder that has none gets the mean.
    pub fn read(folder: &Path) -> Result<Self> {
        let optional =
            |name: &str| hub::settings_file(folder, name).map_or(Ok(Value::Null), |at| files::read_json(&at));
        let named = pooling_folder(folder)?.map(|own| format!("{own}/config.json"));
        let settings = optional(named.as_deref().unwrap_or("1_Pooling/config.json"))?;
        if let Some(name) = named.filter(|_| settings.is_null()) {
            bail!("{} lacks {name}, which says how the model pools; put it there", folder.display());
        }
        let prompts = optional("config_sentence_transformers.json")?;
        let prompt = prompts["default_prompt_name"].as_str().and_then(|name| prompts["prompts"][name].as_str());
        let prompt = prompt.unwrap_or_default().to_owned();
        ensure!(
            prompt.is_empty() || settings["include_prompt"] != false,
            "{} pools a text without its prompt, which stackmill cannot; give another model",
            folder.display()
        );
        let modes = modes(&settings).with_context(|| format!("{}: pooling_mode", folder.display()))?;
        Ok(Pooling { modes, lowers_case: optional("sentence_bert_config.json")?["do_lower_case"] == true, prompt })
    }

    /// Returns the length of a text's vector, where that of a piece is `hidden`.
    pub fn width(&self, hidden: usize) -> usize {
        self.modes.len() * hidden
    }

    /// Returns the text as the model reads it.
    pub fn prepared(&self, text: &str) -> String {
        let text = format!("{}{text}", self.prompt);
        if self.lowers_case { text.to_lowercase() } else { text }
    }

    /// Returns what one window adds to its text's vector.
    pub fn of_window(&self, pieces: &[&[f32]]) -> Pooled {
        let count = pieces.len();
        let accumulator = |mode: &Mode| {
            let mut accumulator = Accumulator::empty(*mode, pieces[0].len());
            for (at, piece) in pieces.iter().enumerate() {
                let weight = match mode {
                    Mode::Cls if at > 0 => continue,
                    Mode::LastToken if at + 1 < count => continue,
                    Mode::WeightedMean => (at + 1) as f32,
                    _ => 1.0,
                };
                accumulator.add(piece, weight, weight);
            }
            accumulator
        };
        Pooled(self.modes.iter().map(accumulator).collect())
    }
}

/// Returns the folder that `modules.json` gives for the pooling's settings. Refuses a model with any further layer.
fn pooling_folder(folder: &Path) -> Result<Option<String>> {
    let Some(path) = hub::settings_file(folder, "modules.json") else { return Ok(None) };
    let mut found = None;
    for Module { path: own, class } in files::read_json::<Vec<_>>(&path)? {
        match class.rsplit('.').next().unwrap_or_default() {
            "Pooling" => found = Some(own),
            "Transformer" | "Normalize" => {}
            other => bail!(
                "{} has a {other} module, which stackmill cannot run; give a model with only an encoder and a pooling",
                path.display()
            ),
        }
    }
    Ok(found)
}

fn modes(settings: &Value) -> Result<Vec<Mode>> {
    let modes = match &settings["pooling_mode"] {
        Value::Null => FLAGS.iter().filter(|(key, _)| settings[key] == true).map(|(_, mode)| *mode).collect(),
        several @ Value::Array(_) => Vec::deserialize(several)?,
        one => vec![Mode::deserialize(one)?],
    };
    Ok(if modes.is_empty() { vec![Mode::Mean] } else { modes })
}

/// One mode's sum or maximum so far.
struct Accumulator {
    mode: Mode,
    values: Vec<f32>,
    weight: f32,
}

impl Accumulator {
    fn empty(mode: Mode, hidden: usize) -> Self {
        Accumulator { mode, values: vec![if mode == Mode::Max { f32::NEG_INFINITY } else { 0.0 }; hidden], weight: 0.0 }
    }

    fn add(&mut self, values: &[f32], factor: f32, weight: f32) {
        for (own, value) in self.values.iter_mut().zip(values) {
            *own = if self.mode == Mode::Max { own.max(*value) } else { *own + factor * value };
        }
        self.weight += weight;
    }
}

/// The pooled pieces of one or more windows of a text.
pub struct Pooled(Vec<Accumulator>);

impl Pooled {
    pub fn joined(mut self, other: Pooled) -> Pooled {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| own.add(&other.values, 1.0, other.weight));
        self
    }

    /// Joins the modes' vectors, and scales the result to length 1.
    pub fn into_vector(self) -> Result<Vec<f32>> {
        let scaled = |Accumulator { mode, values, weight }| {
            let divisor = match mode {
                Mode::Max => 1.0,
                Mode::MeanSqrtLength => f32::sqrt(weight),
                _ => weight,
            };
            values.into_iter().map(move |value| value / divisor)
        };
        let vector: Vec<f32> = self.0.into_iter().flat_map(scaled).collect();
        let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
        ensure!(length.is_finite(), "the model's vectors are not finite; give another model");
        Ok(vector.into_iter().map(|value| value / length.max(f32::MIN_POSITIVE)).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_mode_pools_its_pieces_over_all_windows() {
        let windows: [&[&[f32]]; 2] = [&[&[1.0, 0.0], &[0.0, 2.0]], &[&[2.0, -2.0], &[1.0, 4.0]]];
        for (settings, expected) in [
            (json!({}), vec![4.0, 4.0]),
            (json!({"pooling_mode": "cls", "pooling_mode_max_tokens": true}), vec![3.0, -2.0]),
            (json!({"pooling_mode_max_tokens": true}), vec![2.0, 4.0]),
            (json!({"pooling_mode": "lasttoken"}), vec![1.0, 6.0]),
            (json!({"pooling_mode": "weightedmean"}), vec![5.0, 10.0]),
            (json!({"pooling_mode": ["mean_sqrt_len_tokens", "mean"]}), vec![2.0, 2.0, 1.0, 1.0]),
            (json!({"pooling_mode_mean_tokens": true, "pooling_mode_cls_token": true}), vec![1.5, -1.0, 1.0, 1.0]),
        ] {
            let pooling = Pooling { modes: modes(&settings).unwrap(), ..Pooling::default() };
            let found = pooling.of_window(windows[0]).joined(pooling.of_window(windows[1])).into_vector().unwrap();
            let length = expected.iter().map(|value: &f32| value * value).sum::<f32>().sqrt();
            assert_eq!(found.len(), pooling.width(2));
            assert!(found.iter().zip(&expected).all(|(a, b)| (a - b / length).abs() < 1e-6), "{settings}: {found:?}");
        }
        assert!(modes(&json!({"pooling_mode": "median"})).is_err());
    }
}
