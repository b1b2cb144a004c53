//! The gated recurrent unit.

use anyhow::Result;

use super::kernels::Grid;
use super::{GpuOp, Pass, Rows};
use crate::nn::ops::Gru;

impl GpuOp for Gru {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let (gpu, size, timeline) = (pass.gpu, self.size(), self.timeline(input.rows, &pass.batch));
        let from_input = self.input.forward_on_gpu(input.picked(&timeline.rows)?, pass)?;
        let (output, mut state) =
            (Rows::unwritten(gpu, input.rows, size)?, Rows::zeros(gpu, timeline.sequences(), size)?);
        for places in timeline.steps.iter().map(|step| &step.places) {
            state.rows = places.len();
            let (from_state, next) = (self.recurrent.forward_on_gpu(state.clone(), pass)?, state.alike()?);
            let cell = (from_input.clone(), from_state, state);
            gpu.launch(
                "gru_cell",
                Grid::warps(places.len()),
                (places.len(), size, places.start, &cell, &next, &output),
            )?;
            pass.save(cell);
            state = next;
        }
        output.picked(&timeline.places())
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let (gpu, size, timeline) = (pass.gpu, self.size(), self.timeline(gradient.rows, &pass.batch));
        let (gradient, to_from_input) =
            (gradient.picked(&timeline.rows)?, Rows::unwritten(gpu, gradient.rows, 3 * size)?);
        let mut of_next = Rows::unwritten(gpu, 0, size)?;
        for places in timeline.steps.iter().rev().map(|step| &step.places) {
            let cell: (Rows, Rows, Rows) = pass.restore();
            let (to_from_state, to_state) = (cell.1.alike()?, cell.2.alike()?);
            let results = (&to_from_input, &to_from_state, &to_state);
            let arguments = (places.len(), size, places.start, cell, &gradient, of_next.rows, &of_next, results);
            gpu.launch("gru_cell_backward", Grid::warps(places.len()), arguments)?;
            of_next = self.recurrent.backward_on_gpu(to_from_state, pass)?.plus(&to_state, pass)?;
        }
        self.input.backward_on_gpu(to_from_input, pass)?.picked(&timeline.places())
    }
}
