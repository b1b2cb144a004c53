//! The gated recurrent unit.

use anyhow::Result;

use super::kernels::Grid;
use super::{GpuOp, Pass, Rows};
use crate::nn::ops::Gru;

impl GpuOp for Gru {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let (gpu, size, sequences) = (pass.gpu, self.size(), input.rows / self.steps);
        let from_input = self.input.forward_on_gpu(input, pass)?;
        let (output, mut state) = (Rows::unwritten(gpu, from_input.rows, size)?, Rows::zeros(gpu, sequences, size)?);
        for step in self.order() {
            let (from_state, next) = (self.recurrent.forward_on_gpu(state.clone(), pass)?, state.alike()?);
            let cell = (from_input.clone(), from_state, state);
            gpu.launch("gru_cell", Grid::warps(sequences), (sequences, size, self.steps, step, &cell, &next, &output))?;
            pass.save(cell);
            state = next;
        }
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let (gpu, size, sequences) = (pass.gpu, self.size(), gradient.rows / self.steps);
        let to_from_input = Rows::unwritten(gpu, gradient.rows, 3 * size)?;
        let mut of_next = Rows::zeros(gpu, sequences, size)?;
        for step in self.order().rev() {
            let cell: (Rows, Rows, Rows) = pass.restore();
            let (to_from_state, to_state) = (cell.1.alike()?, of_next.alike()?);
            let results = (&to_from_input, &to_from_state, &to_state);
            let arguments = (sequences, size, self.steps, step, cell, &gradient, of_next, results);
            gpu.launch("gru_cell_backward", Grid::warps(sequences), arguments)?;
            of_next = self.recurrent.backward_on_gpu(to_from_state, pass)?.plus(&to_state, pass)?;
        }
        self.input.backward_on_gpu(to_from_input, pass)
    }
}
