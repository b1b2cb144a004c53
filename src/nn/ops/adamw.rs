//! The optimizer's passes over flat buffers.

use rayon::prelude::*;

use super::{Slot, math};

const CHUNK: usize = 1 << 14;

/// The hyperparameters of one AdamW update.
#[derive(Clone, Copy)]
pub struct AdamUpdate {
    /// The largest norm of the mean gradient, or 0 for no limit.
    pub clip: f32,
    pub rate: f32,
    pub weight_decay: f32,
    pub beta1: f32,
    pub beta2: f32,
    pub epsilon: f32,
    /// The number of this update, from 1 on.
    pub step: u64,
}

impl AdamUpdate {
    /// Returns the bias corrections: the factors for the means and for the roots of the squares.
    pub(super) fn corrections(self) -> (f32, f32) {
        let correction = |beta: f32| (1.0 - f64::from(beta).powf(self.step as f64)) as f32;
        (1.0 / correction(self.beta1), 1.0 / correction(self.beta2).sqrt())
    }

    /// Returns this update with a tensor's own learning rate and weight decay.
    pub fn of_slot(self, slot: &Slot) -> Self {
        let weight_decay = if slot.decays() { self.weight_decay } else { 0.0 };
        AdamUpdate { rate: self.rate * slot.rate_factor, weight_decay, ..self }
    }

    /// Returns the factor that averages gradients over `count` and clips them. `squares` is the sum of their squares.
    pub fn gradient_scale(self, squares: f64, count: f64) -> f32 {
        let (clip, count) = (f64::from(self.clip), count.max(1.0));
        let norm = squares.sqrt() / count;
        ((if clip > 0.0 && norm > clip { clip / norm } else { 1.0 }) / count) as f32
    }

    /// Updates `values` and both moments, and zeroes `gradients`, in one pass.
    pub fn apply(self, scale: f32, values: &mut [f32], gradients: &mut [f32], means: &mut [f32], squares: &mut [f32]) {
        let chunks = [values, gradients, means, squares].map(|buffer| buffer.par_chunks_mut(CHUNK));
        let [values, gradients, means, squares] = chunks;
        (values, gradients, means, squares)
            .into_par_iter()
            .for_each(|(values, gradients, means, squares)| update(self, scale, values, gradients, means, squares));
    }
}

/// Returns the sum of the squares. The result is the same at any thread count.
pub fn sum_of_squares(values: &[f32]) -> f64 {
    values.par_chunks(CHUNK).map(|chunk| f64::from(squares(chunk))).collect::<Vec<_>>().iter().sum()
}

vectorized! {
    fn squares(values: &[f32]) -> f32 {
        math::sum(values, |value| value * value)
    }

    fn update(
        with: AdamUpdate,
        scale: f32,
        values: &mut [f32],
        gradients: &mut [f32],
        means: &mut [f32],
        squares: &mut [f32],
    ) {
        let (mean_scale, root_scale) = with.corrections();
        let step_size = with.rate * mean_scale;
        let kept = 1.0 - with.rate * with.weight_decay;
        // The moments of an unused embedding decay into subnormal numbers, which are slow.
        let flush = |moment: f32| if moment.abs() < 1e-30 { 0.0 } else { moment };
        for (((value, gradient), mean), square) in values.iter_mut().zip(gradients).zip(means).zip(squares) {
            let scaled = std::mem::take(gradient) * scale;
            *mean = flush(with.beta1 * *mean + (1.0 - with.beta1) * scaled);
            *square = flush(with.beta2 * *square + (1.0 - with.beta2) * scaled * scaled);
            *value = *value * kept - step_size * *mean / (square.sqrt() * root_scale + with.epsilon);
        }
    }
}
