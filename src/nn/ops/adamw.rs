//! The optimizer's passes over flat buffers.

use rayon::prelude::*;

use super::math;

const CHUNK: usize = 1 << 14;

/// The numbers of one AdamW update.
#[derive(Clone, Copy)]
pub struct AdamUpdate {
    /// Multiplies each gradient first, for averaging and clipping.
    pub gradient_scale: f32,
    pub rate: f32,
    pub weight_decay: f32,
    pub beta1: f32,
    pub beta2: f32,
    pub epsilon: f32,
    /// Counts from 1.
    pub step: u64,
}

impl AdamUpdate {
    /// Updates `values` and both moments, and zeroes `gradients`, in one pass.
    pub fn apply(self, values: &mut [f32], gradients: &mut [f32], means: &mut [f32], squares: &mut [f32]) {
        let chunks = [values, gradients, means, squares].map(|buffer| buffer.par_chunks_mut(CHUNK));
        let [values, gradients, means, squares] = chunks;
        (values, gradients, means, squares)
            .into_par_iter()
            .for_each(|(values, gradients, means, squares)| update(self, values, gradients, means, squares));
    }
}

/// The same at any thread count.
pub fn sum_of_squares(values: &[f32]) -> f64 {
    values.par_chunks(CHUNK).map(|chunk| f64::from(squares(chunk))).collect::<Vec<_>>().iter().sum()
}

vectorized! {
    fn squares(values: &[f32]) -> f32 {
        math::sum(values, |value| value * value)
    }

    fn update(with: AdamUpdate, values: &mut [f32], gradients: &mut [f32], means: &mut [f32], squares: &mut [f32]) {
        let correction = |beta: f32| (1.0 - f64::from(beta).powf(with.step as f64)) as f32;
        let (step_size, root_scale) = (with.rate / correction(with.beta1), 1.0 / correction(with.beta2).sqrt());
        let kept = 1.0 - with.rate * with.weight_decay;
        // The moments of an unused embedding decay into subnormal numbers, which are slow.
        let flush = |moment: f32| if moment.abs() < 1e-30 { 0.0 } else { moment };
        for (((value, gradient), mean), square) in values.iter_mut().zip(gradients).zip(means).zip(squares) {
            let scaled = std::mem::take(gradient) * with.gradient_scale;
            *mean = flush(with.beta1 * *mean + (1.0 - with.beta1) * scaled);
            *square = flush(with.beta2 * *square + (1.0 - with.beta2) * scaled * scaled);
            *value = *value * kept - step_size * *mean / (square.sqrt() * root_scale + with.epsilon);
        }
    }
}
