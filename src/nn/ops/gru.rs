//! A gated recurrent unit, with PyTorch's gates and layout.

use rayon::prelude::*;

use super::timeline::Timeline;
use super::{Linear, Matrix, Op, Tape, math};
use crate::nn::Batch;

/// Gives the state after each row.
pub struct Gru {
    /// Each gives the reset gate, the update gate and the candidate, side by side.
    pub input: Linear,
    pub recurrent: Linear,
    /// The rows in each sequence. Without it, the sequences are the batch's.
    pub steps: Option<usize>,
    pub reversed: bool,
}

impl Gru {
    pub(super) fn size(&self) -> usize {
        self.recurrent.weight.shape().1
    }

    pub(super) fn timeline(&self, rows: usize, batch: &Batch) -> Timeline {
        match self.steps {
            Some(steps) => Timeline::new((0..rows).step_by(steps).map(|start| start..start + steps), self.reversed),
            None => Timeline::new(batch.sequences(), self.reversed),
        }
    }
}

impl Op for Gru {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        let (size, timeline) = (self.size(), self.timeline(input.rows, &tape.batch));
        let from_input = self.input.forward(input.picked(&timeline.rows), tape);
        let (mut states, mut state) =
            (Vec::with_capacity(input.rows * size), Matrix::zeros(timeline.sequences(), size));
        for places in timeline.steps.iter().map(|step| &step.places) {
            state.set_height(places.len());
            let mut from_state = self.recurrent.forward(state.par_clone(), tape);
            let mut slopes = Matrix::unwritten(places.len(), 2 * size);
            let rows = (state.par_rows_mut(), from_state.par_rows_mut(), slopes.par_rows_mut(), places.clone());
            rows.into_par_iter().for_each(|(state, from_state, slopes, place)| {
                cell(state, from_input.row(place), from_state, slopes);
            });
            states.extend(&state.data);
            tape.save(from_state);
            tape.save(slopes);
        }
        Matrix::new(input.rows, size, states).picked(&timeline.places())
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let (size, timeline) = (self.size(), self.timeline(gradient.rows, &tape.batch));
        let (mut to_input, mut to_state) = (Matrix::unwritten(gradient.rows, 3 * size), Matrix::zeros(0, size));
        for places in timeline.steps.iter().rev().map(|step| &step.places) {
            to_state.set_height(places.len());
            let (slopes, mut to_gates) = (tape.restore(), tape.restore());
            let inputs = to_input.data[places.start * 3 * size..places.end * 3 * size].par_chunks_mut(3 * size);
            let rows = (to_state.par_rows_mut(), to_gates.par_rows_mut(), inputs);
            rows.into_par_iter().enumerate().for_each(|(at, (to_state, to_gates, to_input))| {
                math::add(to_state, gradient.row(timeline.rows[places.start + at]));
                cell_backward(to_state, to_gates, to_input, slopes.row(at));
            });
            math::add(&mut to_state.data, &self.recurrent.backward(to_gates, tape).data);
        }
        self.input.backward(to_input, tape).picked(&timeline.places())
    }
}

vectorized! {
    /// Advances `state`. Leaves its slopes to the recurrent sums in `from_state`, and to the input's candidate and
    /// the earlier state in `slopes`.
    fn cell(state: &mut [f32], from_input: &[f32], from_state: &mut [f32], slopes: &mut [f32]) {
        let size = state.len();
        assert!(from_input.len() == 3 * size && from_state.len() == 3 * size && slopes.len() == 2 * size);
        for at in 0..size {
            let reset = math::sigmoid(from_input[at] + from_state[at]);
            let update = math::sigmoid(from_input[size + at] + from_state[size + at]);
            let recalled = from_state[2 * size + at];
            let candidate = math::tanh(from_input[2 * size + at] + reset * recalled);
            let to_candidate = (1.0 - update) * (1.0 - candidate * candidate);
            from_state[at] = to_candidate * recalled * reset * (1.0 - reset);
            from_state[size + at] = (state[at] - candidate) * update * (1.0 - update);
            from_state[2 * size + at] = to_candidate * reset;
            (slopes[at], slopes[size + at]) = (to_candidate, update);
            state[at] = candidate + update * (state[at] - candidate);
        }
    }

    fn cell_backward(to_state: &mut [f32], to_gates: &mut [f32], to_input: &mut [f32], slopes: &[f32]) {
        let size = to_state.len();
        for gate in to_gates.chunks_exact_mut(size) {
            gate.iter_mut().zip(&*to_state).for_each(|(slope, gradient)| *slope *= gradient);
        }
        to_input[..2 * size].copy_from_slice(&to_gates[..2 * size]);
        for at in 0..size {
            to_input[2 * size + at] = to_state[at] * slopes[at];
            to_state[at] *= slopes[size + at];
        }
    }
}
