//! The long short-term memory. Its cells' memories are f32.

use anyhow::Result;

use super::kernels::Grid;
use super::product::{Addend, Block};
use super::{Buffer, GpuOp, Pass, Rows};
use crate::nn::ops::Lstm;
use crate::nn::ops::timeline::Step;

impl GpuOp for Lstm {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let (gpu, timeline, (cells, size)) = (pass.gpu, self.timeline(&pass.batch), self.sizes());
        let sums = self.input.forward_on_gpu(input.picked(&timeline.rows)?, pass)?;
        let (memories, outputs) = (gpu.unwritten::<f32>(sums.rows * cells)?, Rows::unwritten(gpu, sums.rows, cells)?);
        let states = if self.projection.is_some() { Rows::unwritten(gpu, sums.rows, size)? } else { outputs.clone() };
        for Step { places, earlier } in &timeline.steps {
            if let Some(earlier) = earlier {
                gpu.multiply(
                    states.band(earlier),
                    self.recurrent.block_on(gpu)?.t(),
                    Addend::Output,
                    sums.band(places),
                )?;
            }
            let before = earlier.as_ref().map(|earlier| memories.from(earlier.start * cells));
            let results = (memories.from(places.start * cells), outputs.onward(places.start));
            let arguments = (places.len(), cells, sums.onward(places.start), before, results);
            gpu.launch("lstm_cell", Grid::spots(places.len(), cells), arguments)?;
            if let Some(projection) = &self.projection {
                gpu.multiply(outputs.band(places), projection.block_on(gpu)?.t(), Addend::Zero, states.band(places))?;
            }
        }
        self.count_products(&pass.batch, 1);
        pass.save((sums, memories, outputs, states.clone()));
        states.picked(&timeline.places())
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let (gpu, timeline, (cells, size)) = (pass.gpu, self.timeline(&pass.batch), self.sizes());
        let (sums, memories, outputs, states): (Rows, Buffer<f32>, Rows, Rows) = pass.restore();
        let (to_states, to_memories) =
            (gradient.picked(&timeline.rows)?, gpu.zeros::<f32>(timeline.sequences() * cells)?);
        let to_outputs = if self.projection.is_some() { outputs.alike()? } else { to_states.clone() };
        for Step { places, earlier } in timeline.steps.iter().rev() {
            if let Some(projection) = &self.projection {
                gpu.multiply(to_states.band(places), projection.block_on(gpu)?, Addend::Zero, to_outputs.band(places))?;
            }
            let before = earlier.as_ref().map(|earlier| memories.from(earlier.start * cells));
            let gradients = (to_outputs.onward(places.start), &to_memories);
            let arguments = (places.len(), cells, sums.onward(places.start), before, gradients);
            gpu.launch("lstm_cell_backward", Grid::spots(places.len(), cells), arguments)?;
            if let Some(earlier) = earlier {
                gpu.multiply(
                    sums.band(places),
                    self.recurrent.block_on(gpu)?,
                    Addend::Output,
                    to_states.band(earlier),
                )?;
            }
        }
        if let Some(total) = self.recurrent.gradient_on(gpu)? {
            let (later, earlier) = (timeline.sequences()..sums.rows, states.picked(&timeline.earlier_places())?);
            gpu.multiply(sums.band(&later).t(), earlier.block(), Addend::Output, Block::whole(total, 4 * cells, size))?;
        }
        if let Some(projection) = &self.projection
            && let Some(total) = projection.gradient_on(gpu)?
        {
            gpu.multiply(to_states.block().t(), outputs.block(), Addend::Output, Block::whole(total, size, cells))?;
        }
        self.count_products(&pass.batch, 2);
        self.input.backward_on_gpu(sums, pass)?.picked(&timeline.places())
    }
}
