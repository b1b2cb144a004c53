//! AdamW, in place on the flat buffers.

use super::TrainingSettings;
use crate::nn::Params;
use crate::nn::ops::{AdamUpdate, sum_of_squares};

pub struct AdamW {
    /// Updates so far.
    pub step: u64,
    pub means: Vec<f32>,
    pub squares: Vec<f32>,
}

impl AdamW {
    pub fn new(params: &Params) -> Self {
        AdamW { step: 0, means: vec![0.0; params.len()], squares: vec![0.0; params.len()] }
    }

    /// Takes one step along the gradients times `gradient_scale`, and zeroes them.
    pub fn update(&mut self, params: &Params, settings: &TrainingSettings, rate: f64, gradient_scale: f64) {
        self.step += 1;
        params.write_values(|values| {
            params.with_gradients(|gradients| {
                for slot in params.slots().iter().filter(|slot| !slot.is_frozen()) {
                    let update = AdamUpdate {
                        gradient_scale: gradient_scale as f32,
                        rate: rate as f32 * slot.rate_factor,
                        weight_decay: if slot.shape.len() > 1 { settings.weight_decay as f32 } else { 0.0 },
                        beta1: settings.beta1 as f32,
                        beta2: settings.beta2 as f32,
                        epsilon: settings.epsilon as f32,
                        step: self.step,
                    };
                    let buffers = [&mut *values, &mut *gradients, &mut self.means, &mut self.squares];
                    let [values, gradients, means, squares] = buffers.map(|buffer| &mut buffer[slot.range.clone()]);
                    update.apply(values, gradients, means, squares);
                }
            })
        });
    }
}

pub fn gradient_norm(params: &Params) -> f64 {
    let trained = params.slots().iter().filter(|slot| !slot.is_frozen());
    params.with_gradients(|gradients| {
        trained.map(|slot| sum_of_squares(&gradients[slot.range.clone()])).sum::<f64>().sqrt()
    })
}
