//! A long short-term memory over the batch's sequences, with PyTorch's gates and layout and an optional projection.

use std::ops::Range;

use rayon::prelude::*;

use super::product::{Addend, Packed, Threading};
use super::timeline::{Step, Timeline};
use super::{Linear, Matrix, Op, Tape, math};
use crate::nn::{Batch, Init, Param, Params};

/// Cells that one parallel task takes at least.
const TASK_CELLS: usize = 1 << 12;

/// Takes a row for each piece, and gives the state after each. 1 is added to the forget gate's sum, so that an
/// untrained cell remembers.
pub struct Lstm {
    /// Each gives the input gate, the forget gate, the candidate and the output gate, side by side.
    pub input: Linear,
    pub recurrent: Param,
    /// Makes the state from the cells' outputs.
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

    /// The number of cells, and the size of the state.
    pub(super) fn sizes(&self) -> (usize, usize) {
        (self.recurrent.shape().0 / 4, self.recurrent.shape().1)
    }

    pub(super) fn timeline(&self, batch: &Batch) -> Timeline {
        Timeline::new(batch.sequences(), self.reversed)
    }

    pub(super) fn count_products(&self, batch: &Batch, times: usize) {
        for (outputs, inputs) in [&self.recurrent].into_iter().chain(&self.projection).map(Param::shape) {
            batch.count_product(times * batch.len(), outputs, inputs);
        }
    }

    fn packed(&self, batch: &Batch, transposed: bool) -> (Packed, Option<Packed>) {
        let pack = |weight: &Param| {
            weight.with_view(|view| Packed::new(batch.kernel, if transposed { view.t() } else { view }))
        };
        (pack(&self.recurrent), self.projection.as_ref().map(pack))
    }
}

impl Op for Lstm {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        let (timeline, (cells, size), rows) = (self.timeline(&tape.batch), self.sizes(), input.rows);
        let (recurrent, projection) = self.packed(&tape.batch, true);
        let mut gates = self.input.forward(input.picked(&timeline.rows), tape);
        let (mut memories, mut outputs) = (Matrix::zeros(rows, cells), Matrix::unwritten(rows, cells));
        let mut projected = projection.as_ref().map(|_| Matrix::zeros(rows, size));
        for Step { places, earlier } in &timeline.steps {
            if let Some(earlier) = earlier {
                recurrent.add_product(projected.as_ref().unwrap_or(&outputs).band(earlier), gates.band_mut(places));
                memories.data.copy_within(earlier.start * cells..earlier.end * cells, places.start * cells);
            }
            let own = (rows_of(&mut gates, places), rows_of(&mut memories, places), rows_of(&mut outputs, places));
            let own = own.into_par_iter().with_min_len(TASK_CELLS.div_ceil(cells));
            own.for_each(|(gates, memory, output)| cell(gates, memory, output));
            if let (Some(projection), Some(projected)) = (&projection, &mut projected) {
                projection.add_product(outputs.band(places), projected.band_mut(places));
            }
        }
        self.count_products(&tape.batch, 1);
        let states = projected.as_ref().unwrap_or(&outputs);
        let result = states.picked(&timeline.places());
        if tape.is_recording() {
            [states.picked(&timeline.earlier_places()), gates, memories, outputs]
                .into_iter()
                .for_each(|kept| tape.save(kept));
        }
        result
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let (timeline, cells, kernel) = (self.timeline(&tape.batch), self.sizes().0, tape.batch.kernel);
        let (recurrent, projection) = self.packed(&tape.batch, false);
        let [outputs, memories, mut gates, earlier_states] = [(); 4].map(|()| tape.restore());
        let (mut to_states, blank) = (gradient.picked(&timeline.rows), vec![0.0; cells]);
        let [mut to_memories, mut to_outputs] = [(); 2].map(|()| Matrix::zeros(timeline.sequences(), cells));
        for Step { places, earlier } in timeline.steps.iter().rev() {
            let running = 0..places.len();
            let to_outputs = match &projection {
                Some(projection) => {
                    to_outputs.data[..places.len() * cells].fill(0.0);
                    projection.add_product(to_states.band(places), to_outputs.band_mut(&running));
                    to_outputs.band(&running)
                }
                None => to_states.band(places),
            };
            let own = rows_of(&mut gates, places).zip(rows_of(&mut to_memories, &running)).enumerate();
            own.with_min_len(TASK_CELLS.div_ceil(cells)).for_each(|(at, (gates, to_memory))| {
                let before = earlier.as_ref().map_or(&blank[..], |earlier| memories.row(earlier.start + at));
                cell_backward(gates, before, memories.row(places.start + at), to_outputs.line(at), to_memory);
            });
            earlier.iter().for_each(|earlier| recurrent.add_product(gates.band(places), to_states.band_mut(earlier)));
        }
        // The weights' gradients are sums over all steps, so each is one product.
        let later = timeline.sequences()..gates.rows;
        let recurrent = (!later.is_empty()).then(|| (&self.recurrent, gates.band(&later), earlier_states.view()));
        let projection = self.projection.as_ref().map(|weight| (weight, to_states.view(), outputs.view()));
        for (weight, to_results, operands) in recurrent.into_iter().chain(projection) {
            weight.add_to_view(|sums| kernel.multiply(to_results.t(), operands, Addend::Output, sums, Threading::All));
        }
        self.count_products(&tape.batch, 2);
        self.input.backward(gates, tape).picked(&timeline.places())
    }
}

fn rows_of<'a>(matrix: &'a mut Matrix, rows: &Range<usize>) -> rayon::slice::ChunksMut<'a, f32> {
    matrix.data[rows.start * matrix.columns..rows.end * matrix.columns].par_chunks_mut(matrix.columns)
}

#[inline(always)]
fn quarters(gates: &mut [f32], cells: usize) -> [&mut [f32]; 4] {
    let (first, second) = gates.split_at_mut(2 * cells);
    let ((admit, keep), (candidate, show)) = (first.split_at_mut(cells), second.split_at_mut(cells));
    [admit, &mut keep[..cells], candidate, &mut show[..cells]]
}

vectorized! {
    /// Advances `memory`, and turns the sums in `gates` into the gates' values.
    fn cell(gates: &mut [f32], memory: &mut [f32], output: &mut [f32]) {
        let cells = memory.len();
        let ([admit, keep, candidate, show], output) = (quarters(gates, cells), &mut output[..cells]);
        for at in 0..cells {
            (admit[at], keep[at]) = (math::sigmoid(admit[at]), math::sigmoid(keep[at] + 1.0));
            (candidate[at], show[at]) = (math::tanh(candidate[at]), math::sigmoid(show[at]));
            memory[at] = keep[at] * memory[at] + admit[at] * candidate[at];
            output[at] = show[at] * math::tanh(memory[at]);
        }
    }

    /// Turns the gates' values into the gradients of their sums, and takes `to_memory` a step back.
    fn cell_backward(gates: &mut [f32], before: &[f32], memory: &[f32], to_output: &[f32], to_memory: &mut [f32]) {
        let cells = to_memory.len();
        let [admit, keep, candidate, show] = quarters(gates, cells);
        let (before, memory, to_output) = (&before[..cells], &memory[..cells], &to_output[..cells]);
        for at in 0..cells {
            let (admitted, kept, value, shown) = (admit[at], keep[at], candidate[at], show[at]);
            let squashed = math::tanh(memory[at]);
            let slope = to_memory[at] + to_output[at] * shown * (1.0 - squashed * squashed);
            admit[at] = slope * value * admitted * (1.0 - admitted);
            keep[at] = slope * before[at] * kept * (1.0 - kept);
            candidate[at] = slope * admitted * (1.0 - value * value);
            show[at] = to_output[at] * squashed * shown * (1.0 - shown);
            to_memory[at] = slope * kept;
        }
    }
}
