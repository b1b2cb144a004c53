//! A long short-term memory over the batch's sequences, with PyTorch's gates and layout and an optional projection.

use std::ops::Range;

use rayon::prelude::*;

use super::product::{Addend, PackedRight, Threading};
use super::time_order::{Step, TimeMajorOrder};
use super::{Batch, Init, Linear, Matrix, Op, Param, Params, Tape, math};

/// A parallel task takes at least this many cells.
const TASK_CELLS: usize = 1 << 12;

/// Takes a row for each piece, and returns the state after each. It adds 1 to the forget gate's sum, so that an
/// untrained cell remembers.
pub struct Lstm {
    /// Both matrices compute the input gate, the forget gate, the candidate and the output gate, side by side.
    pub input: Linear,
    pub recurrent: Param,
    /// The projection computes the state from the cells' outputs.
    pub projection: Option<Param>,
    pub reversed: bool,
}

impl Lstm {
    pub fn declare(
        name: &str,
        inputs: usize,
        cells: usize,
        projection: Option<usize>,
        reversed: bool,
        params: &mut Params,
    ) -> Self {
        let mut matrix = |part: &str, rows: usize, columns: usize| {
            params.declare(
                &format!("{name}.{part}.weight"),
                &[rows, columns],
                Init::Normal((columns as f32).powf(-0.5)),
            )
        };
        let (weight, recurrent) =
            (matrix("input", 4 * cells, inputs), matrix("recurrent", 4 * cells, projection.unwrap_or(cells)));
        let projection = projection.map(|size| matrix("projection", size, cells));
        let bias = Some(params.declare(&format!("{name}.input.bias"), &[4 * cells], Init::Constant(0.0)));
        Lstm { input: Linear { weight, bias }, recurrent, projection, reversed }
    }

    /// Returns the number of cells and the size of the state.
    pub(super) fn sizes(&self) -> (usize, usize) {
        (self.recurrent.shape().0 / 4, self.recurrent.shape().1)
    }

    pub(super) fn time_order(&self, batch: &Batch) -> TimeMajorOrder {
        TimeMajorOrder::new(batch.sequences(), self.reversed)
    }

    pub(super) fn count_products(&self, batch: &Batch, times: usize) {
        for (outputs, inputs) in [&self.recurrent].into_iter().chain(&self.projection).map(Param::shape) {
            batch.count_product(times * batch.len(), outputs, inputs);
        }
    }

    /// Packs the recurrent matrix and the projection once for all steps of a pass.
    fn packed(&self, batch: &Batch, transposed: bool) -> (PackedRight, Option<PackedRight>) {
        let pack = |weight: &Param| {
            weight.with_view(|view| PackedRight::new(batch.kernel, if transposed { view.t() } else { view }))
        };
        (pack(&self.recurrent), self.projection.as_ref().map(pack))
    }
}

impl Op for Lstm {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        let (time_order, (cells, size), rows) = (self.time_order(&tape.batch), self.sizes(), input.rows);
        let (recurrent, projection) = self.packed(&tape.batch, true);
        let mut gates = self.input.forward(input.gather_rows(&time_order.rows), tape);
        let (mut memories, mut outputs) = (Matrix::zeros(rows, cells), Matrix::from_pool(rows, cells));
        let mut projected = projection.as_ref().map(|_| Matrix::zeros(rows, size));
        for Step { places, earlier } in &time_order.steps {
            if let Some(earlier) = earlier {
                recurrent.add_product(
                    projected.as_ref().unwrap_or(&outputs).row_range(earlier),
                    gates.row_range_mut(places),
                );
                memories.data.copy_within(earlier.start * cells..earlier.end * cells, places.start * cells);
            }
            let own = (rows_of(&mut gates, places), rows_of(&mut memories, places), rows_of(&mut outputs, places));
            let own = own.into_par_iter().with_min_len(TASK_CELLS.div_ceil(cells));
            own.for_each(|(gates, memory, output)| cell(gates, memory, output));
            if let (Some(projection), Some(projected)) = (&projection, &mut projected) {
                projection.add_product(outputs.row_range(places), projected.row_range_mut(places));
            }
        }
        self.count_products(&tape.batch, 1);
        let states = projected.as_ref().unwrap_or(&outputs);
        let result = states.gather_rows(&time_order.places());
        if tape.is_recording() {
            [states.gather_rows(&time_order.earlier_places()), gates, memories, outputs]
                .into_iter()
                .for_each(|kept| tape.save(kept));
        }
        result
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let (time_order, cells, kernel) = (self.time_order(&tape.batch), self.sizes().0, tape.batch.kernel);
        let (recurrent, projection) = self.packed(&tape.batch, false);
        let [outputs, memories, mut gates, earlier_states] = [(); 4].map(|()| tape.restore());
        let (mut grad_states, blank) = (gradient.gather_rows(&time_order.rows), vec![0.0; cells]);
        let [mut grad_memories, mut grad_outputs] = [(); 2].map(|()| Matrix::zeros(time_order.sequences(), cells));
        for Step { places, earlier } in time_order.steps.iter().rev() {
            let running = 0..places.len();
            let grad_outputs = match &projection {
                Some(projection) => {
                    grad_outputs.data[..places.len() * cells].fill(0.0);
                    projection.add_product(grad_states.row_range(places), grad_outputs.row_range_mut(&running));
                    grad_outputs.row_range(&running)
                }
                None => grad_states.row_range(places),
            };
            let own = rows_of(&mut gates, places).zip(rows_of(&mut grad_memories, &running)).enumerate();
            own.with_min_len(TASK_CELLS.div_ceil(cells)).for_each(|(at, (gates, grad_memory))| {
                let before = earlier.as_ref().map_or(&blank[..], |earlier| memories.row(earlier.start + at));
                cell_backward(gates, before, memories.row(places.start + at), grad_outputs.line(at), grad_memory);
            });
            earlier
                .iter()
                .for_each(|earlier| recurrent.add_product(gates.row_range(places), grad_states.row_range_mut(earlier)));
        }
        // The weights' gradients are sums over all steps, so each is one product.
        let later = time_order.sequences()..gates.rows;
        let recurrent = (!later.is_empty()).then(|| (&self.recurrent, gates.row_range(&later), earlier_states.view()));
        let projection = self.projection.as_ref().map(|weight| (weight, grad_states.view(), outputs.view()));
        for (weight, grad_results, operands) in recurrent.into_iter().chain(projection) {
            weight
                .add_to_view(|sums| kernel.multiply(grad_results.t(), operands, Addend::Output, sums, Threading::All));
        }
        self.count_products(&tape.batch, 2);
        self.input.backward(gates, tape).gather_rows(&time_order.places())
    }
}

fn rows_of<'a>(matrix: &'a mut Matrix, rows: &Range<usize>) -> rayon::slice::ChunksMut<'a, f32> {
    matrix.data[rows.start * matrix.columns..rows.end * matrix.columns].par_chunks_mut(matrix.columns)
}

#[inline(always)]
fn split_gates(gates: &mut [f32], cells: usize) -> [&mut [f32]; 4] {
    let (first, second) = gates.split_at_mut(2 * cells);
    let ((input_gate, forget_gate), (candidate, output_gate)) = (first.split_at_mut(cells), second.split_at_mut(cells));
    [input_gate, &mut forget_gate[..cells], candidate, &mut output_gate[..cells]]
}

vectorized! {
    /// Advances `memory`, and turns the sums in `gates` into the gates' values.
    fn cell(gates: &mut [f32], memory: &mut [f32], output: &mut [f32]) {
        let cells = memory.len();
        let [input_gate, forget_gate, candidate, output_gate] = split_gates(gates, cells);
        let output = &mut output[..cells];
        for at in 0..cells {
            (input_gate[at], forget_gate[at]) = (math::sigmoid(input_gate[at]), math::sigmoid(forget_gate[at] + 1.0));
            (candidate[at], output_gate[at]) = (math::tanh(candidate[at]), math::sigmoid(output_gate[at]));
            memory[at] = forget_gate[at] * memory[at] + input_gate[at] * candidate[at];
            output[at] = output_gate[at] * math::tanh(memory[at]);
        }
    }

    /// Turns the gates' values into the gradients of their sums, and takes `grad_memory` a step back.
    fn cell_backward(gates: &mut [f32], before: &[f32], memory: &[f32], grad_output: &[f32], grad_memory: &mut [f32]) {
        let cells = grad_memory.len();
        let [input_gate, forget_gate, candidate, output_gate] = split_gates(gates, cells);
        let (before, memory, grad_output) = (&before[..cells], &memory[..cells], &grad_output[..cells]);
        for at in 0..cells {
            let (admitted, kept, value, shown) = (input_gate[at], forget_gate[at], candidate[at], output_gate[at]);
            let squashed = math::tanh(memory[at]);
            let slope = grad_memory[at] + grad_output[at] * shown * (1.0 - squashed * squashed);
            input_gate[at] = slope * value * admitted * (1.0 - admitted);
            forget_gate[at] = slope * before[at] * kept * (1.0 - kept);
            candidate[at] = slope * admitted * (1.0 - value * value);
            output_gate[at] = grad_output[at] * squashed * shown * (1.0 - shown);
            grad_memory[at] = slope * kept;
        }
    }
}
