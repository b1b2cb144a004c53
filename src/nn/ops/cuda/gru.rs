//! The gated recurrent unit.

use anyhow::Result;

use super::kernels::Grid;
use super::{GpuMatrix, GpuOp, GpuTape};
use crate::nn::ops::Gru;

impl GpuOp for Gru {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (gpu, size, time_order) = (tape.gpu, self.size(), self.time_order(input.rows, &tape.batch));
        let from_input = self.input.forward_on_gpu(input.gather_rows(&time_order.rows)?, tape)?;
        let (output, mut state) =
            (GpuMatrix::unwritten(gpu, input.rows, size)?, GpuMatrix::zeros(gpu, time_order.sequences(), size)?);
        for places in time_order.steps.iter().map(|step| &step.places) {
            state.rows = places.len();
            let (from_state, next) = (self.recurrent.forward_on_gpu(state.clone(), tape)?, state.unwritten_like()?);
            let cell = (from_input.clone(), from_state, state);
            gpu.launch(
                "gru_cell",
                Grid::warps(places.len()),
                (places.len(), size, places.start, &cell, &next, &output),
            )?;
            tape.save(cell);
            state = next;
        }
        output.gather_rows(&time_order.places())
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (gpu, size, time_order) = (tape.gpu, self.size(), self.time_order(gradient.rows, &tape.batch));
        let (gradient, grad_from_input) =
            (gradient.gather_rows(&time_order.rows)?, GpuMatrix::unwritten(gpu, gradient.rows, 3 * size)?);
        let mut of_next = GpuMatrix::unwritten(gpu, 0, size)?;
        for places in time_order.steps.iter().rev().map(|step| &step.places) {
            let cell: (GpuMatrix, GpuMatrix, GpuMatrix) = tape.restore();
            let (grad_from_state, grad_state) = (cell.1.unwritten_like()?, cell.2.unwritten_like()?);
            let results = (&grad_from_input, &grad_from_state, &grad_state);
            let arguments = (places.len(), size, places.start, cell, &gradient, of_next.rows, &of_next, results);
            gpu.launch("gru_cell_backward", Grid::warps(places.len()), arguments)?;
            of_next = self.recurrent.backward_on_gpu(grad_from_state, tape)?.plus(&grad_state, tape)?;
        }
        self.input.backward_on_gpu(grad_from_input, tape)?.gather_rows(&time_order.places())
    }
}
