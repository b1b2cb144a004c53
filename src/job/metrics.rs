//! Writes a training run's metrics as JSON Lines, each line with its `step`.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::files;

pub const FILE: &str = "metrics.jsonl";
const FORMAT_VERSION: u32 = 1;

pub struct MetricsLog {
    file: fs_err::File,
}

impl MetricsLog {
    /// Opens the log for appending, and drops the lines that a killed run wrote after its checkpoint at `step`.
    pub fn resume(path: &Path, step: u64) -> Result<Self> {
        let earlier = if path.exists() { files::read_text(path)? } else { String::new() };
        let step_of = |line: &str| serde_json::from_str::<Value>(line).ok()?["step"].as_u64();
        let kept = earlier.split_inclusive('\n').filter(|line| step_of(line).is_some_and(|at| at <= step));
        files::write(path, kept.collect::<String>())?;
        Ok(MetricsLog { file: fs_err::OpenOptions::new().append(true).open(path)? })
    }

    pub fn record(&mut self, step: u64, figures: &[(&str, f64)]) -> Result<()> {
        let mut line = serde_json::json!({ "format_version": FORMAT_VERSION, "step": step });
        for (name, figure) in figures {
            line[name] = (*figure).into();
        }
        Ok(self.file.write_all(format!("{line}\n").as_bytes())?)
    }
}
