//! AdamW keeps its state on the host, and updates the flat buffers in place.

use crate::nn::Params;
use crate::nn::ops::AdamUpdate;

pub struct AdamW {
    /// The number of updates so far.
    pub step: u64,
    pub means: Vec<f32>,
    pub squares: Vec<f32>,
}

impl AdamW {
    pub fn new(params: &Params) -> Self {
        AdamW { step: 0, means: vec![0.0; params.len()], squares: vec![0.0; params.len()] }
    }

    /// Takes one step along the gradients times `gradient_scale`, and zeroes them.
    pub fn update(&mut self, params: &Params, update: AdamUpdate, gradient_scale: f32) {
        params.write_values(|values| {
            params.with_gradients(|gradients| {
                for slot in params.slots().iter().filter(|slot| !slot.is_frozen()) {
                    let buffers = [&mut *values, &mut *gradients, &mut self.means, &mut self.squares];
                    let [values, gradients, means, squares] = buffers.map(|buffer| &mut buffer[slot.range.clone()]);
                    update.of_slot(slot).apply(gradient_scale, values, gradients, means, squares);
                }
            })
        });
    }
}
