//! The logger shows a run's progress bar, and writes its metrics file.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Metrics;
use crate::job::Progress;
use crate::job::metrics::{self, MetricsLog};
use crate::nn::Runtime;

/// The measurements of one step, over all ranks.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepReport {
    pub loss: f64,
    pub gradient_norm: f64,
    pub pieces: f64,
    pub(super) count: f64,
    pub(super) operations: f64,
    /// Whether any rank has had the signal to stop.
    pub(super) is_signalled: bool,
}

impl StepReport {
    pub(super) fn is_finite(self) -> bool {
        self.loss.is_finite() && self.gradient_norm.is_finite()
    }
}

/// Sums over the steps since the last line of metrics. A checkpoint keeps them, so that resuming changes no line.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct PendingMetrics {
    steps: f64,
    count: f64,
    loss: f64,
    gradient_norm: f64,
}

pub struct MetricsLogger {
    progress: Progress,
    log: MetricsLog,
    /// The operations per second that all ranks could do in large matrix products.
    product_rate: f64,
    pub pending: PendingMetrics,
    /// The reports of the pending steps that this process ran.
    interval: Vec<StepReport>,
    interval_start: Instant,
}

impl MetricsLogger {
    pub fn open(
        name: &str,
        folder: &Path,
        resumed_after: Option<u64>,
        steps: u64,
        ranks: u32,
        runtime: Runtime,
    ) -> Result<Self> {
        let progress = Progress::new(name, "steps", Some(steps));
        if let Some(done) = resumed_after {
            progress.resume_at(done);
            progress.note(&format!("resuming after step {done}"));
        }
        Ok(MetricsLogger {
            progress,
            log: MetricsLog::resume(&folder.join(metrics::FILE), resumed_after.unwrap_or(0))?,
            product_rate: runtime.device()?.product_rate(runtime.kernel())? * f64::from(ranks),
            pending: PendingMetrics::default(),
            interval: Vec::new(),
            interval_start: Instant::now(),
        })
    }

    pub fn add_step(&mut self, report: StepReport) {
        self.pending.steps += 1.0;
        self.pending.count += report.count;
        self.pending.loss += report.loss * report.count;
        self.pending.gradient_norm += report.gradient_norm;
        self.interval.push(report);
        self.progress.advance(1);
    }

    /// Writes a line of metrics for the steps since the last line.
    pub fn log_interval(&mut self, step: u64, learning_rate: f64) -> Result<()> {
        let (reports, sums) = (std::mem::take(&mut self.interval), std::mem::take(&mut self.pending));
        let seconds = std::mem::replace(&mut self.interval_start, Instant::now()).elapsed().as_secs_f64();
        let total = |field: fn(&StepReport) -> f64| reports.iter().map(field).sum::<f64>();
        let loss = sums.loss / sums.count;
        let (speed, utilisation) =
            (total(|step| step.pieces) / seconds, total(|step| step.operations) / seconds / self.product_rate);
        self.progress
            .set_message(format!("loss {loss:.3}, {speed:.0} tokens/s, {:.0}% utilisation", 100.0 * utilisation));
        let metrics = [
            ("loss", loss),
            ("pieces_per_second", speed),
            ("utilisation", utilisation),
            ("gradient_norm", sums.gradient_norm / sums.steps),
            ("learning_rate", learning_rate),
        ];
        self.log.record(step, &metrics)
    }

    /// Records an evaluation. The time since `started` does not count towards the speed.
    pub fn add_evaluation(&mut self, step: u64, metrics: &Metrics, started: Instant) -> Result<()> {
        self.interval_start += started.elapsed();
        if !metrics.is_empty() {
            self.log.record(step, metrics)?;
            let words: Vec<_> = metrics.iter().map(|(name, value)| format!("{name} {value:.3}")).collect();
            self.progress.note(&format!("step {step}, {}", words.join(", ")));
        }
        Ok(())
    }
}
