//! The loop: passes, clipping, updates, metrics and checkpoints.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use candle_core::Tensor;

use super::optimizer::{AdamW, gradient_norm};
use super::{Schedule, TrainingSettings, checkpoint};
use crate::job::metrics::MetricsLog;
use crate::job::{Progress, files};
use crate::nn::{Params, runs_within};

const METRICS_FILE: &str = "metrics.jsonl";
const CHECKPOINT_FILE: &str = "checkpoint.safetensors";

/// Named measurements, such as a held-out loss.
pub type Figures = Vec<(&'static str, f64)>;

/// A step's loss is the total of its passes' `sum` over the total of their `count`.
pub struct Loss {
    pub sum: Tensor,
    pub count: usize,
}

pub trait Task: Sync {
    type Sample: Send + Sync;

    /// The samples of the step that follows `done` others. They depend on nothing else, so resuming is exact.
    fn samples(&self, done: u64) -> Vec<Self::Sample>;

    fn pieces(sample: &Self::Sample) -> usize;

    fn loss(&self, samples: &[Self::Sample]) -> Result<Loss>;

    /// How many steps lie between evaluations. One always follows the last step.
    fn evaluation_steps(&self) -> u64;

    fn evaluate(&self) -> Result<Figures>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct StepReport {
    pub loss: f64,
    pub gradient_norm: f64,
    pub pieces: usize,
    count: usize,
}

pub struct Trainer<'a, T> {
    task: &'a T,
    params: &'a Params,
    settings: &'a TrainingSettings,
    schedule: Schedule,
    optimizer: AdamW,
}

impl<'a, T: Task> Trainer<'a, T> {
    pub fn new(task: &'a T, params: &'a Params, settings: &'a TrainingSettings, schedule: Schedule) -> Self {
        params.allocate_gradients();
        Trainer { task, params, settings, schedule, optimizer: AdamW::new(params) }
    }

    /// Trains to the end, from the checkpoint in `folder` if there is one, and gives the last evaluation.
    pub fn run(mut self, name: &str, folder: &Path) -> Result<Figures> {
        // On a thread of the pool, ops hand out their work without waking or waiting for anyone.
        rayon::scope(move |_| self.run_in_pool(name, folder))
    }

    /// One step with no bookkeeping.
    pub fn step(&mut self) -> Result<StepReport> {
        rayon::scope(|_| {
            let report = self.gather_gradients()?;
            self.update(report);
            Ok(report)
        })
    }

    fn run_in_pool(&mut self, name: &str, folder: &Path) -> Result<Figures> {
        let checkpoint_path = files::interim_folder(folder).join(CHECKPOINT_FILE);
        fs_err::create_dir_all(files::interim_folder(folder))?;
        let progress = Progress::new(name, "steps", Some(self.schedule.steps));
        let mut saved_step = None;
        if checkpoint_path.exists() {
            checkpoint::restore(&checkpoint_path, self.params, &mut self.optimizer)?;
            saved_step = Some(self.optimizer.step);
            progress.resume_at(self.optimizer.step);
            progress.note(&format!("resuming after step {}", self.optimizer.step));
        }
        let mut metrics = MetricsLog::resume(&folder.join(METRICS_FILE), self.optimizer.step)?;
        let (mut last_save, mut stretch) = (Instant::now(), Stretch::new());
        loop {
            let done = self.optimizer.step;
            let report = self.gather_gradients()?;
            ensure!(
                report.loss.is_finite() && report.gradient_norm.is_finite(),
                diverged(done + 1, saved_step, &checkpoint_path)
            );
            // Saved only now, when these weights have given a finite loss and gradient.
            let stopping = self.settings.stop_after.is_some_and(|step| step <= done);
            if stopping || last_save.elapsed().as_secs_f64() >= self.settings.checkpoint_seconds {
                checkpoint::save(&checkpoint_path, self.params, &self.optimizer)?;
                (saved_step, last_save) = (Some(done), Instant::now());
            }
            if stopping {
                bail!("stopped after step {done}, as training.stop_after asks; run again without it to go on");
            }
            self.update(report);
            stretch.reports.push(report);
            let (step, is_last) = (done + 1, done + 1 == self.schedule.steps);
            if is_last || step.is_multiple_of(self.settings.log_steps) {
                let figures = std::mem::replace(&mut stretch, Stretch::new()).figures(self.schedule.rate(done));
                metrics.record(step, &figures)?;
                progress.set_message(format!("loss {:.3}, {:.0} pieces/s", figures[0].1, figures[1].1));
            }
            progress.advance(1);
            if is_last || step.is_multiple_of(self.task.evaluation_steps()) {
                let clock = Instant::now();
                let figures = self.task.evaluate()?;
                stretch.start += clock.elapsed();
                ensure!(
                    figures.iter().all(|(_, figure)| figure.is_finite()),
                    diverged(step, saved_step, &checkpoint_path)
                );
                if !figures.is_empty() {
                    metrics.record(step, &figures)?;
                    let words: Vec<_> = figures.iter().map(|(name, figure)| format!("{name} {figure:.3}")).collect();
                    progress.note(&format!("step {step}, {}", words.join(", ")));
                }
                if is_last {
                    return Ok(figures);
                }
            }
        }
    }

    fn gather_gradients(&self) -> Result<StepReport> {
        let samples = self.task.samples(self.optimizer.step);
        let (mut sum, mut count) = (0.0, 0);
        for pass in runs_within(&samples, self.settings.pass_pieces, T::pieces) {
            let loss = self.task.loss(pass)?;
            loss.sum.backward()?;
            sum += f64::from(loss.sum.to_scalar::<f32>()?);
            count += loss.count;
        }
        let (count, pieces) = (count.max(1), samples.iter().map(T::pieces).sum());
        Ok(StepReport {
            loss: sum / count as f64,
            gradient_norm: gradient_norm(self.params) / count as f64,
            pieces,
            count,
        })
    }

    fn update(&mut self, report: StepReport) {
        let clip = self.settings.clip;
        let clipping = if clip > 0.0 && report.gradient_norm > clip { clip / report.gradient_norm } else { 1.0 };
        let rate = self.schedule.rate(self.optimizer.step);
        self.optimizer.update(self.params, self.settings, rate, clipping / report.count as f64);
    }
}

fn diverged(step: u64, saved_step: Option<u64>, checkpoint: &Path) -> String {
    let kept = match saved_step {
        Some(saved) => format!("the last good checkpoint, of step {saved}, is kept at {}", checkpoint.display()),
        None => "no checkpoint had been saved".to_owned(),
    };
    format!("the loss or its gradient is not finite at step {step}; {kept}; lower learning_rate or lengthen warmup")
}

/// The steps since the last line of metrics.
struct Stretch {
    start: Instant,
    reports: Vec<StepReport>,
}

impl Stretch {
    fn new() -> Self {
        Stretch { start: Instant::now(), reports: Vec::new() }
    }

    fn figures(self, rate: f64) -> [(&'static str, f64); 4] {
        let total = |figure: fn(&StepReport) -> f64| self.reports.iter().map(figure).sum::<f64>();
        [
            ("loss", total(|step| step.loss * step.count as f64) / total(|step| step.count as f64)),
            ("pieces_per_second", total(|step| step.pieces as f64) / self.start.elapsed().as_secs_f64()),
            ("gradient_norm", total(|step| step.gradient_norm) / self.reports.len() as f64),
            ("learning_rate", rate),
        ]
    }
}
