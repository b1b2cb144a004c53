//! What the planner and the launcher know of a stage before its settings are read.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Stage;
use crate::job::settings;

#[derive(Clone, Copy)]
pub enum Area {
    Corpus,
    Checkpoints,
}

/// How several processes can share a stage's work.
#[derive(Clone, Copy, PartialEq)]
pub enum Spread {
    Alone,
    Shards,
    Ranks,
}

/// A stage with its settings read.
pub struct Configured {
    pub stage: Box<dyn Stage>,
    pub resolved_settings: Value,
}

pub struct Kind {
    pub name: &'static str,
    pub area: Area,
    pub spread: Spread,
    /// Whether it is worth a GPU.
    pub uses_device: bool,
    /// Whether a stopped run goes on from where it was.
    pub resumes: bool,
    /// TOML that goes under the job's table, where kinds share a stage and differ in its defaults.
    pub defaults: &'static [&'static str],
    pub configure: fn(name: &str, table: &Value) -> Result<Configured>,
}

impl Kind {
    pub const fn of<S: Stage + Serialize + DeserializeOwned + 'static>(name: &'static str, area: Area) -> Self {
        Kind {
            name,
            area,
            spread: Spread::Alone,
            uses_device: false,
            resumes: false,
            defaults: &[],
            configure: |name, table| {
                let stage: S = settings::typed(name, table)?;
                stage.check().map_err(|cause| cause.context(format!("[{name}]")))?;
                Ok(Configured { resolved_settings: serde_json::to_value(&stage)?, stage: Box::new(stage) })
            },
        }
    }

    pub const fn over(self, spread: Spread) -> Self {
        Kind { spread, ..self.resuming() }
    }

    pub const fn with_defaults(self, defaults: &'static [&'static str]) -> Self {
        Kind { defaults, ..self }
    }

    pub const fn on_device(self) -> Self {
        Kind { uses_device: true, ..self.resuming() }
    }

    pub const fn resuming(self) -> Self {
        Kind { resumes: true, ..self }
    }
}
