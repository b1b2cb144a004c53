//! The record of a finished stage.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fingerprint;

pub const FORMAT_VERSION: u32 = 1;

/// Records kept and dropped, by name. Names of drops start with `dropped_`.
pub type Counts = BTreeMap<String, u64>;

/// All that decides a stage's outputs. Equal recipes give equal outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub stage: String,
    pub settings: Value,
    /// The fingerprint of each input, by its role.
    pub inputs: BTreeMap<String, String>,
}

impl Recipe {
    pub fn fingerprint(&self) -> String {
        fingerprint::of_bytes(serde_json::json!(self).to_string().as_bytes())
    }

    /// The first thing in which `earlier` differs, in words.
    pub fn change_from(&self, earlier: &Recipe) -> Option<String> {
        if self.stage != earlier.stage {
            return Some(format!("it was made by {}", earlier.stage));
        }
        if let Some(key) = changed_key(&self.settings, &earlier.settings) {
            return Some(format!("setting {} changed", key.trim_end_matches('.')));
        }
        let mut roles = self.inputs.keys().chain(earlier.inputs.keys());
        roles
            .find(|role| self.inputs.get(*role) != earlier.inputs.get(*role))
            .map(|role| format!("input {role} changed"))
    }
}

fn changed_key(now: &Value, earlier: &Value) -> Option<String> {
    match (now, earlier) {
        (Value::Object(now_keys), Value::Object(earlier_keys)) => (now_keys.keys().chain(earlier_keys.keys()))
            .find_map(|key| Some(format!("{key}.{}", changed_key(&now[key], &earlier[key])?))),
        _ => (now != earlier).then(String::new),
    }
}

/// What a stage reports when it ends.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub counts: Counts,
    /// Measured figures, such as a loss or a score.
    pub results: BTreeMap<String, f64>,
    /// What to print on standard output, now and on each rerun.
    pub summary: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    pub stackmill_version: String,
    #[serde(flatten)]
    pub recipe: Recipe,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Wall time of the run that finished the stage.
    pub seconds: f64,
    /// The size in bytes of each output file, by its path in the folder.
    pub outputs: BTreeMap<String, u64>,
}
