//! The training loop runs passes, sums over ranks, clips gradients, updates weights and saves checkpoints.

use std::path::Path;
use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::learner::{self, Learner, Totals};
use super::logger::{MetricsLogger, PendingMetrics, StepReport};
use super::optimizer::AdamW;
use super::{Loss, Metrics, Ranks, Schedule, Task, TrainingSettings, checkpoint};
use crate::job::{TimeLimit, files};
use crate::nn::ops::AdamUpdate;
use crate::nn::{Params, runs_within};

const CHECKPOINT_FILE: &str = "checkpoint.safetensors";
const STEPS_AHEAD: usize = 2;

/// The run was asked to stop, and its checkpoint is saved. All ranks get this error together.
#[derive(Debug)]
pub struct Stopped(String);

impl std::fmt::Display for Stopped {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

impl std::error::Error for Stopped {}

pub struct Trainer<'a, T> {
    task: &'a T,
    params: &'a Params,
    settings: &'a TrainingSettings,
    schedule: Schedule,
    ranks: &'a Ranks,
    optimizer: AdamW,
    learner: Box<dyn Learner + 'a>,
    save_model: Option<SaveModel<'a>>,
}

type SaveModel<'a> = &'a (dyn Fn(&Path) -> Result<()> + Sync);

impl<'a, T: Task> Trainer<'a, T> {
    pub fn new(task: &'a T, params: &'a Params, settings: &'a TrainingSettings, schedule: Schedule) -> Result<Self> {
        let optimizer = AdamW::new(params);
        let learner = learner::on_device(params, &optimizer)?;
        Ok(Trainer { task, params, settings, schedule, ranks: Ranks::ALONE, optimizer, learner, save_model: None })
    }

    /// Trains together with the other `ranks`. The task must give each rank its own share of a step's samples.
    pub fn among(self, ranks: &'a Ranks) -> Self {
        Trainer { ranks, ..self }
    }

    /// Makes a run that `stop_after` ends also leave its model, which `save` writes into a folder.
    pub fn saving_with(self, save: SaveModel<'a>) -> Self {
        Trainer { save_model: Some(save), ..self }
    }

    /// Trains to the end, from the checkpoint in `folder` if there is one. The leading rank alone writes there, and
    /// gets the last evaluation.
    pub fn run(mut self, name: &str, folder: &Path) -> Result<Metrics> {
        let checkpoint_path = files::interim_folder(folder).join(CHECKPOINT_FILE);
        fs_err::create_dir_all(files::interim_folder(folder))?;
        let resumes = checkpoint_path.exists();
        let mut pending = PendingMetrics::default();
        if resumes {
            pending = checkpoint::restore(&checkpoint_path, self.params, &mut self.optimizer)?;
            // The device's memory is freed before it is taken again.
            drop(self.learner);
            self.learner = learner::on_device(self.params, &self.optimizer)?;
        }
        let (first, steps) = (self.optimizer.step, self.schedule.steps);
        self.ranks.ensure_same("their checkpoints", &first.to_le_bytes())?;
        let _listening = TimeLimit::listen()?;
        let logger = self.ranks.is_leader().then(|| {
            MetricsLogger::open(
                name,
                folder,
                resumes.then_some(first),
                steps,
                self.ranks.own.count,
                self.params.runtime(),
            )
        });
        let (mut logger, task, pass_pieces) = (logger.transpose()?, self.task, self.pass_pieces()?);
        if let Some(logger) = &mut logger {
            logger.pending = pending;
        }
        // Preparation has its own pool, since the loop may hold the global pool's only thread.
        let preparer = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
        preparer.in_place_scope(|ahead| {
            let (prepared, passes) = mpsc::sync_channel(STEPS_AHEAD);
            ahead.spawn(move |_| {
                drop((first..steps).try_for_each(|done| prepared.send(prepare(task, done, pass_pieces))))
            });
            // On a thread of the pool, ops hand out their work without waking or waiting for anyone.
            rayon::scope(move |_| self.run_steps(passes, logger, &checkpoint_path))
        })
    }

    /// Does one step with no logs or checkpoints, for the benchmarks and the tests.
    #[cfg(feature = "internals")]
    pub fn step(&mut self) -> Result<StepReport> {
        rayon::scope(|_| {
            self.compute_gradients(prepare(self.task, self.optimizer.step, self.pass_pieces()?))?;
            self.update()?;
            self.report()
        })
    }

    fn pass_pieces(&self) -> Result<usize> {
        Ok(self.settings.pass_pieces_on(self.params.runtime().device()?.is_gpu()))
    }

    fn run_steps(
        &mut self,
        steps: mpsc::Receiver<Vec<Loss>>,
        mut logger: Option<MetricsLogger>,
        checkpoint: &Path,
    ) -> Result<Metrics> {
        let mut saved_step = checkpoint.exists().then_some(self.optimizer.step);
        let (mut last_save, mut metrics, mut report) = (Instant::now(), Metrics::new(), StepReport::default());
        for passes in steps {
            let (done, stop) = (self.optimizer.step, self.reason_to_stop(report));
            self.compute_gradients(passes)?;
            let is_due = stop.is_some() || last_save.elapsed().as_secs_f64() >= self.settings.checkpoint_seconds;
            if let Some(logger) = logger.as_ref().filter(|_| is_due) {
                // Weights are saved only once they have given a finite loss and gradient.
                ensure!(self.report()?.is_finite(), self.diverged(done + 1, saved_step, checkpoint));
                self.learner.fetch(Some(&mut self.optimizer))?;
                checkpoint::save(checkpoint, self.params, &self.optimizer, logger.pending)?;
                (saved_step, last_save) = (Some(done), Instant::now());
            }
            if let Some(reason) = stop {
                let saved = logger.as_ref().map(|_| self.save_if_asked(checkpoint)).transpose()?.unwrap_or_default();
                // A launcher kills all ranks once one has ended, so none ends before the checkpoint is whole.
                self.ranks.any(true)?;
                return Err(Stopped(format!("stopped after step {done}, {reason}{saved}")).into());
            }
            self.update()?;
            report = self.report()?;
            ensure!(report.is_finite(), self.diverged(done + 1, saved_step, checkpoint));
            let (step, is_last) = (done + 1, done + 1 == self.schedule.steps);
            let Some(logger) = &mut logger else { continue };
            logger.add_step(report);
            if is_last || step.is_multiple_of(self.settings.log_steps) {
                logger.log_interval(step, self.schedule.rate(done))?;
            }
            if is_last || step.is_multiple_of(self.task.evaluation_steps()) {
                let clock = Instant::now();
                self.learner.fetch(None)?;
                metrics = self.task.evaluate()?;
                ensure!(
                    metrics.iter().all(|(_, value)| value.is_finite()),
                    self.diverged(step, saved_step, checkpoint)
                );
                logger.add_evaluation(step, &metrics, clock)?;
            }
        }
        Ok(metrics)
    }

    fn is_asked_to_stop(&self) -> bool {
        self.settings.stop_after.is_some_and(|step| step <= self.optimizer.step)
    }

    fn reason_to_stop(&self, last: StepReport) -> Option<&'static str> {
        let asked = self.is_asked_to_stop().then_some("as training.stop_after asks; run again without it to go on");
        asked.or(last.is_signalled.then_some("on the signal SIGUSR1; run again to go on"))
    }

    /// Saves the model if `stop_after` ended the run, and returns the end of the message. A signal leaves no time for
    /// this.
    fn save_if_asked(&self, checkpoint: &Path) -> Result<String> {
        let Some(save) = self.save_model.filter(|_| self.is_asked_to_stop()) else { return Ok(String::new()) };
        let folder = checkpoint.with_file_name("model");
        fs_err::create_dir_all(&folder)?;
        save(&folder)?;
        Ok(format!("; the model so far is in {}, to be copied from there", folder.display()))
    }

    fn diverged(&self, step: u64, saved_step: Option<u64>, checkpoint: &Path) -> String {
        let mut kept = match saved_step {
            Some(saved) => format!("the last good checkpoint, of step {saved}, is kept at {}", checkpoint.display()),
            None => "no checkpoint had been saved".to_owned(),
        };
        if saved_step.and(self.save_model).is_some() {
            kept += ", and a run with training.stop_after=0 saves it as a model";
        }
        let remedy = "lower learning_rate or lengthen warmup, and the stage starts again";
        format!("the loss or its gradient is not finite at step {step}; {kept}; {remedy}")
    }

    fn compute_gradients(&mut self, passes: Vec<Loss>) -> Result<()> {
        let total = |field: fn(&Loss) -> u64| passes.iter().map(field).sum::<u64>() as f32;
        let read_counters = || {
            let (count, pieces) = (total(|pass| pass.count as u64), total(|pass| pass.batch.len() as u64));
            [count, pieces, total(|pass| pass.batch.operations()), f32::from(TimeLimit::is_near())]
        };
        self.learner.forward_backward(&passes, self.ranks, &read_counters)
    }

    fn report(&self) -> Result<StepReport> {
        let Totals { losses, counters, squares } = self.learner.totals(self.ranks)?;
        let [count, pieces, operations, signals] = counters.map(f64::from);
        let (count, is_signalled) = (count.max(1.0), signals > 0.0);
        let (loss, gradient_norm) = (losses / count, squares.sqrt() / count);
        Ok(StepReport { loss, gradient_norm, pieces, count, operations, is_signalled })
    }

    fn update(&mut self) -> Result<()> {
        let TrainingSettings { clip, weight_decay, beta1, beta2, epsilon, .. } = *self.settings;
        let rate = self.schedule.rate(self.optimizer.step);
        self.optimizer.step += 1;
        let [clip, rate, weight_decay, beta1, beta2, epsilon] =
            [clip, rate, weight_decay, beta1, beta2, epsilon].map(|number| number as f32);
        let update = AdamUpdate { clip, rate, weight_decay, beta1, beta2, epsilon, step: self.optimizer.step };
        self.learner.update(update, &mut self.optimizer)
    }
}

/// Builds the passes of the step that follows `done` others.
fn prepare<T: Task>(task: &T, done: u64, pass_pieces: usize) -> Vec<Loss> {
    runs_within(&task.samples(done), pass_pieces, T::pieces).into_iter().map(|pass| task.loss(pass)).collect()
}
