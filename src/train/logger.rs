//! What a run shows of itself: the progress bar and the metrics file.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Metrics, StepReport};
use crate::job::Progress;
use crate::job::metrics::{self, MetricsLog};
use crate::nn::Runtime;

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
    metrics: MetricsLog,
    /// The operations a second that all ranks could do in large matrix products.
    product_rate: f64,
    pub unlogged: PendingMetrics,
    /// Those of the unlogged steps that this process took.
    stretch: Vec<StepReport>,
    stretch_start: Instant,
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
            metrics: MetricsLog::resume(&folder.join(metrics::FILE), resumed_after.unwrap_or(0))?,
            product_rate: runtime.device()?.product_rate(runtime.kernel())? * f64::from(ranks),
            unlogged: PendingMetrics::default(),
            stretch: Vec::new(),
            stretch_start: Instant::now(),
        })
    }

    pub fn add_step(&mut self, report: StepReport) {
        self.unlogged.steps += 1.0;
        self.unlogged.count += report.count;
        self.unlogged.loss += report.loss * report.count;
        self.unlogged.gradient_norm += report.gradient_norm;
        self.stretch.push(report);
        self.progress.advance(1);
    }

    pub fn end_stretch(&mut self, step: u64, learning_rate: f64) -> Result<()> {
        let (reports, sums) = (std::mem::take(&mut self.stretch), std::mem::take(&mut self.unlogged));
        let seconds = std::mem::replace(&mut self.stretch_start, Instant::now()).elapsed().as_secs_f64();
        let total = |figure: fn(&StepReport) -> f64| reports.iter().map(figure).sum::<f64>();
        let loss = sums.loss / sums.count;
        let (speed, utilisation) =
            (total(|step| step.pieces) / seconds, total(|step| step.operations) / seconds / self.product_rate);
        self.progress
            .set_message(format!("loss {loss:.3}, {speed:.0} tokens/s, {:.0}% utilisation", 100.0 * utilisation));
        let figures = [
            ("loss", loss),
            ("pieces_per_second", speed),
            ("utilisation", utilisation),
            ("gradient_norm", sums.gradient_norm / sums.steps),
            ("learning_rate", learning_rate),
        ];
        self.metrics.record(step, &figures)
    }

    /// The time since `started` does not count towards the speed.
    pub fn add_evaluation(&mut self, step: u64, figures: &Metrics, started: Instant) -> Result<()> {
        self.stretch_start += started.elapsed();
        if !figures.is_empty() {
            self.metrics.record(step, figures)?;
            let words: Vec<_> = figures.iter().map(|(name, figure)| format!("{name} {figure:.3}")).collect();
            self.progress.note(&format!("step {step}, {}", words.join(", ")));
        }
        Ok(())
    }
}
