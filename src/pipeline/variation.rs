//! A job with some settings varied, whose changed stages get folders of their own.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::STAGE_KINDS;
use super::StageKind;
use super::plan::Job;
use crate::job::fingerprint;
use crate::stages::Origin;

impl Job {
    /// As [`Job::load`], with `variations` over `assignments`. Two variations share each stage that they have alike.
    pub fn varied(job: &str, assignments: &[String], variations: &[String]) -> Result<Job> {
        let base = Job::load(job, assignments)?;
        if variations.is_empty() {
            return Ok(base);
        }
        let mut varied = Job::load(job, &[assignments, variations].concat())?;
        for kind in STAGE_KINDS {
            let (own, usual) = (varied.ingredients(kind), base.ingredients(kind));
            // Only what differs goes into the name, so that leaving out DUMP or DATA later finds the same folder.
            let changed = own.iter().filter(|(name, value)| usual.get(*name) != Some(value));
            if own != usual {
                let mark = fingerprint::of_bytes(json!(BTreeMap::from_iter(changed)).to_string().as_bytes());
                varied.marks.insert(kind.name, format!("{mark:.8}"));
            }
        }
        Ok(varied)
    }

    /// What decides a stage's recipe, short of reading its inputs.
    fn ingredients(&self, kind: &StageKind) -> BTreeMap<String, Value> {
        let described = |origin| match origin {
            Origin::Stage { name, inside } => json!([name, inside, self.marks.get(name.as_str())]),
            Origin::Path(path) => json!(path.to_string_lossy()),
            Origin::Shipped(shipped) => json!(shipped.name),
            Origin::Hub(name) => json!(name),
            Origin::Unset { .. } => Value::Null,
        };
        let inputs =
            self.inputs(kind).into_iter().map(|input| (format!("input {}", input.role), described(input.origin)));
        let inputs: BTreeMap<_, _> = inputs.collect();
        let own =
            [("settings".to_owned(), self.settings(kind)), ("roles".to_owned(), json!(Vec::from_iter(inputs.keys())))];
        inputs.into_iter().chain(own).collect()
    }
}
