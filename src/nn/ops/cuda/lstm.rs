//! The long short-term memory. Its cells' memories are f32.

use anyhow::Result;

use super::kernels::Grid;
use super::product::{Addend, Block};
use super::{Buffer, GpuMatrix, GpuOp, GpuTape};
use crate::nn::ops::Lstm;
use crate::nn::ops::time_order::Step;

impl GpuOp for Lstm {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (gpu, time_order, (cells, size)) = (tape.gpu, self.time_order(&tape.batch), self.sizes());
        let sums = self.input.forward_on_gpu(input.gather_rows(&time_order.rows)?, tape)?;
        let (memories, outputs) =
            (gpu.unwritten::<f32>(sums.rows * cells)?, GpuMatrix::unwritten(gpu, sums.rows, cells)?);
        let states =
            if self.projection.is_some() { GpuMatrix::unwritten(gpu, sums.rows, size)? } else { outputs.clone() };
        for Step { places, earlier } in &time_order.steps {
            if let Some(earlier) = earlier {
                gpu.multiply(
                    states.row_range(earlier),
                    self.recurrent.block_on(gpu)?.t(),
                    Addend::Output,
                    sums.row_range(places),
                )?;
            }
            let before = earlier.as_ref().map(|earlier| memories.from(earlier.start * cells));
            let results = (memories.from(places.start * cells), outputs.span_from_row(places.start));
            let arguments = (places.len(), cells, sums.span_from_row(places.start), before, results);
            gpu.launch("lstm_cell", Grid::elementwise(places.len(), cells), arguments)?;
            if let Some(projection) = &self.projection {
                gpu.multiply(
                    outputs.row_range(places),
                    projection.block_on(gpu)?.t(),
                    Addend::Zero,
                    states.row_range(places),
                )?;
            }
        }
        self.count_products(&tape.batch, 1);
        tape.save((sums, memories, outputs, states.clone()));
        states.gather_rows(&time_order.places())
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let (gpu, time_order, (cells, size)) = (tape.gpu, self.time_order(&tape.batch), self.sizes());
        let (sums, memories, outputs, states): (GpuMatrix, Buffer<f32>, GpuMatrix, GpuMatrix) = tape.restore();
        let (grad_states, grad_memories) =
            (gradient.gather_rows(&time_order.rows)?, gpu.zeros::<f32>(time_order.sequences() * cells)?);
        let grad_outputs = if self.projection.is_some() { outputs.unwritten_like()? } else { grad_states.clone() };
        for Step { places, earlier } in time_order.steps.iter().rev() {
            if let Some(projection) = &self.projection {
                gpu.multiply(
                    grad_states.row_range(places),
                    projection.block_on(gpu)?,
                    Addend::Zero,
                    grad_outputs.row_range(places),
                )?;
            }
            let before = earlier.as_ref().map(|earlier| memories.from(earlier.start * cells));
            let gradients = (grad_outputs.span_from_row(places.start), &grad_memories);
            let arguments = (places.len(), cells, sums.span_from_row(places.start), before, gradients);
            gpu.launch("lstm_cell_backward", Grid::elementwise(places.len(), cells), arguments)?;
            if let Some(earlier) = earlier {
                gpu.multiply(
                    sums.row_range(places),
                    self.recurrent.block_on(gpu)?,
                    Addend::Output,
                    grad_states.row_range(earlier),
                )?;
            }
        }
        if let Some(total) = self.recurrent.gradient_on(gpu)? {
            let (later, earlier) =
                (time_order.sequences()..sums.rows, states.gather_rows(&time_order.earlier_places())?);
            gpu.multiply(
                sums.row_range(&later).t(),
                earlier.block(),
                Addend::Output,
                Block::whole(total, 4 * cells, size),
            )?;
        }
        if let Some(projection) = &self.projection
            && let Some(total) = projection.gradient_on(gpu)?
        {
            gpu.multiply(grad_states.block().t(), outputs.block(), Addend::Output, Block::whole(total, size, cells))?;
        }
        self.count_products(&tape.batch, 2);
        self.input.backward_on_gpu(sums, tape)?.gather_rows(&time_order.places())
    }
}
