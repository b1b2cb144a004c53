//! What the planner and the launcher know of a stage before its settings are read.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::job::settings;
use crate::stages::Stage;

#[derive(Clone, Copy)]
pub enum OutputArea {
    Corpus,
    Checkpoints,
}

/// How several processes can share a stage's work.
#[derive(Clone, Copy, PartialEq)]
pub enum Parallelism {
    Alone,
    Shards,
    Ranks,
}

/// A stage with its settings read.
pub struct Configured {
    pub stage: Box<dyn Stage>,
    pub resolved_settings: Value,
}

pub struct StageKind {
    pub name: &'static str,
    pub area: OutputArea,
    pub parallelism: Parallelism,
    /// Whether it is worth a GPU.
    pub uses_device: bool,
    /// Whether a stopped run goes on from where it was.
    pub resumes: bool,
    /// TOML that goes under the job's table, where kinds share a stage and differ in its defaults.
    pub defaults: &'static [&'static str],
    pub configure: fn(name: &str, table: &Value) -> Result<Configured>,
}

impl StageKind {
    pub const fn of<S: Stage + Serialize + DeserializeOwned + 'static>(name: &'static str, area: OutputArea) -> Self {
        StageKind {
            name,
            area,
            parallelism: Parallelism::Alone,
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

    pub const fn over(self, parallelism: Parallelism) -> Self {
        StageKind { parallelism, ..self.resuming() }
    }

    pub const fn with_defaults(self, defaults: &'static [&'static str]) -> Self {
        StageKind { defaults, ..self }
    }

    pub const fn on_device(self) -> Self {
        StageKind { uses_device: true, ..self.resuming() }
    }

    pub const fn resuming(self) -> Self {
        StageKind { resumes: true, ..self }
    }
}
