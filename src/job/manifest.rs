//! The record of a finished stage.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Deserializer, Serialize};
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
        let mut recipe = serde_json::json!(self);
        remove_nulls(&mut recipe);
        recipe.sort_all_objects();
        fingerprint::of_bytes(recipe.to_string().as_bytes())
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

/// A setting that is not set equals one that an earlier version did not have, as in [`changed_key`].
fn remove_nulls(value: &mut Value) {
    if let Value::Object(table) = value {
        table.retain(|_, value| !value.is_null());
        table.values_mut().for_each(remove_nulls);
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
    #[serde(deserialize_with = "null_as_nan")]
    pub results: BTreeMap<String, f64>,
    /// What to print on standard output, now and on each rerun.
    pub summary: String,
}

impl Outcome {
    pub fn new<'a>(
        summary: String,
        counts: impl IntoIterator<Item = (&'a str, u64)>,
        results: impl IntoIterator<Item = (&'a str, f64)>,
    ) -> Self {
        Outcome {
            counts: counts.into_iter().map(|(name, count)| (name.to_owned(), count)).collect(),
            results: results.into_iter().map(|(name, figure)| (name.to_owned(), figure)).collect(),
            summary,
        }
    }
}

/// JSON has no NaN or infinity, so they are written as null.
fn null_as_nan<'de, D: Deserializer<'de>>(source: D) -> Result<BTreeMap<String, f64>, D::Error> {
    let figures = BTreeMap::<String, Option<f64>>::deserialize(source)?;
    Ok(figures.into_iter().map(|(name, figure)| (name, figure.unwrap_or(f64::NAN))).collect())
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
    /// The fingerprint of each output but the tables' files, which hold their own.
    #[serde(default)]
    pub checksums: BTreeMap<String, String>,
}

impl Manifest {
    /// Finds damage that leaves a file's size as it was. It reads the files, so only their reader calls it.
    pub fn check_outputs(&self, folder: &Path) -> Result<()> {
        self.checksums.iter().try_for_each(|(name, written)| {
            let path = folder.join(name);
            let is_whole = fingerprint::checksum(&path)? == *written;
            ensure!(is_whole, "{} is damaged; restore it, or remove it and run again", path.display());
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn recipe(settings: Value, dump: &str) -> Recipe {
        Recipe { stage: "corpus".to_owned(), settings, inputs: [("dump".to_owned(), dump.to_owned())].into() }
    }

    #[test]
    fn the_fingerprint_changes_just_when_a_change_is_named() {
        let earlier = recipe(json!({"a": {"b": 1}}), "x");
        for (now, change) in [
            (recipe(json!({"a": {"b": 1, "added_later": null}}), "x"), None),
            (recipe(json!({"a": {"b": 2}}), "x"), Some("setting a.b changed")),
            (recipe(json!({}), "x"), Some("setting a changed")),
            (recipe(json!({"a": {"b": 1}}), "y"), Some("input dump changed")),
            (Recipe { stage: "tag".to_owned(), ..earlier.clone() }, Some("it was made by corpus")),
        ] {
            assert_eq!(now.change_from(&earlier).as_deref(), change);
            assert_eq!(now.fingerprint() == earlier.fingerprint(), change.is_none());
        }
    }

    #[test]
    fn a_result_that_is_not_a_number_leaves_the_manifest_readable() {
        let results = [("f1".to_owned(), f64::NAN), ("loss".to_owned(), 0.1)].into();
        let written = serde_json::to_string(&Outcome { results, ..Outcome::default() }).unwrap();
        let read: Outcome = serde_json::from_str(&written).unwrap();
        assert!(read.results["f1"].is_nan() && read.results["loss"] == 0.1);
    }
}
