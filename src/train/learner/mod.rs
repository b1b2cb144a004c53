//! What the loop asks of a device: gradients, their sums over all ranks, and updates.

#[cfg(feature = "cuda")]
mod gpu;

use anyhow::Result;

use super::optimizer::AdamW;
use super::{Loss, Ranks};
use crate::nn::ops::{AdamUpdate, sum_of_squares};
use crate::nn::{Device, Params};

/// The number of losses, and then other numbers of the loop's that are summed over the ranks.
pub type Tallies = [f32; 4];

/// Of one step, over all ranks.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub losses: f64,
    pub tallies: Tallies,
    /// Of the gradients.
    pub squares: f64,
}

pub trait Learner: Send {
    /// Finds a step's gradients, and sums them over all ranks. `tally` is called once the passes have run or are queued.
    fn forward_backward(&mut self, passes: &[Loss], ranks: &Ranks, tally: &dyn Fn() -> Tallies) -> Result<()>;

    /// Waits for the step that was gathered last, and for its update if that has been asked for.
    fn totals(&self, ranks: &Ranks) -> Result<Totals>;

    /// Also zeroes the gradients.
    fn update(&mut self, update: AdamUpdate, state: &mut AdamW) -> Result<()>;

    /// Brings the host's weights up to date, and its moments if `state` is given.
    fn fetch(&self, _state: Option<&mut AdamW>) -> Result<()> {
        Ok(())
    }
}

/// It starts from the host's weights and moments.
#[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
pub fn on_device<'a>(params: &'a Params, state: &AdamW) -> Result<Box<dyn Learner + 'a>> {
    Ok(match params.runtime().device()? {
        Device::Cpu => {
            params.allocate_gradients();
            Box::new(OnCpu { params, totals: Totals::default() })
        }
        #[cfg(feature = "cuda")]
        Device::Cuda(gpu) => Box::new(gpu::OnGpu::new(gpu, params, state)?),
    })
}

struct OnCpu<'a> {
    params: &'a Params,
    totals: Totals,
}

impl Learner for OnCpu<'_> {
    fn forward_backward(&mut self, passes: &[Loss], ranks: &Ranks, tally: &dyn Fn() -> Tallies) -> Result<()> {
        let losses = passes.iter().map(|pass| pass.losses.learn(&pass.batch)).sum::<Result<f32>>()?;
        let mut sums = [&[losses], &tally()[..]].concat();
        ranks.sum(&mut sums)?;
        self.params.with_gradients(|gradients| {
            ranks.sum(gradients)?;
            let trained = self.params.slots().iter().filter(|slot| !slot.is_frozen());
            let squares = trained.map(|slot| sum_of_squares(&gradients[slot.range.clone()])).sum();
            self.totals = Totals { losses: sums[0].into(), tallies: sums[1..].try_into()?, squares };
            Ok(())
        })
    }

    fn totals(&self, _: &Ranks) -> Result<Totals> {
        Ok(self.totals)
    }

    fn update(&mut self, update: AdamUpdate, state: &mut AdamW) -> Result<()> {
        let Totals { squares, tallies: [count, ..], .. } = self.totals;
        state.update(self.params, update, update.gradient_scale(squares, count.into()));
        Ok(())
    }
}
