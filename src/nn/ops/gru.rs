//! A gated recurrent unit, with PyTorch's gates and layout.

use rayon::prelude::*;

use super::time_order::TimeMajorOrder;
use super::{Batch, Linear, Matrix, Op, Tape, math};

/// Returns the state after each row.
pub struct Gru {
    /// Both layers compute the reset gate, the update gate and the candidate, side by side.
    pub input: Linear,
    pub recurrent: Linear,
    /// The number of rows in each sequence. `None` stands for the batch's own sequences.
    pub steps: Option<usize>,
    pub reversed: bool,
}

impl Gru {
    pub(super) fn size(&self) -> usize {
        self.recurrent.weight.shape().1
    }

    pub(super) fn time_order(&self, rows: usize, batch: &Batch) -> TimeMajorOrder {
        match self.steps {
            Some(steps) => {
                TimeMajorOrder::new((0..rows).step_by(steps).map(|start| start..start + steps), self.reversed)
            }
            None => TimeMajorOrder::new(batch.sequences(), self.reversed),
        }
    }
}

impl Op for Gru {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        let (size, time_order) = (self.size(), self.time_order(input.rows, &tape.batch));
        let from_input = self.input.forward(input.gather_rows(&time_order.rows), tape);
        let (mut states, mut state) =
            (Vec::with_capacity(input.rows * size), Matrix::zeros(time_order.sequences(), size));
        for places in time_order.steps.iter().map(|step| &step.places) {
            state.resize_rows(places.len());
            let mut from_state = self.recurrent.forward(state.par_clone(), tape);
            let mut derivatives = Matrix::from_pool(places.len(), 2 * size);
            let rows = (state.par_rows_mut(), from_state.par_rows_mut(), derivatives.par_rows_mut(), places.clone());
            rows.into_par_iter().for_each(|(state, from_state, derivatives, place)| {
                cell(state, from_input.row(place), from_state, derivatives);
            });
            states.extend_from_slice(&state.data);
            tape.save(from_state);
            tape.save(derivatives);
        }
        Matrix::new(input.rows, size, states).gather_rows(&time_order.places())
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let (size, time_order) = (self.size(), self.time_order(gradient.rows, &tape.batch));
        let (mut grad_input, mut grad_state) = (Matrix::from_pool(gradient.rows, 3 * size), Matrix::zeros(0, size));
        for places in time_order.steps.iter().rev().map(|step| &step.places) {
            grad_state.resize_rows(places.len());
            let (derivatives, mut grad_gates) = (tape.restore(), tape.restore());
            let inputs = grad_input.data[places.start * 3 * size..places.end * 3 * size].par_chunks_mut(3 * size);
            let rows = (grad_state.par_rows_mut(), grad_gates.par_rows_mut(), inputs);
            rows.into_par_iter().enumerate().for_each(|(at, (grad_state, grad_gates, grad_input))| {
                math::add(grad_state, gradient.row(time_order.rows[places.start + at]));
                cell_backward(grad_state, grad_gates, grad_input, derivatives.row(at));
            });
            math::add(&mut grad_state.data, &self.recurrent.backward(grad_gates, tape).data);
        }
        self.input.backward(grad_input, tape).gather_rows(&time_order.places())
    }
}

vectorized! {
    /// Advances `state`. The new state's derivatives by the recurrent sums replace those sums in `from_state`, and its
    /// derivatives by the input's candidate and by the earlier state go to `derivatives`.
    fn cell(state: &mut [f32], from_input: &[f32], from_state: &mut [f32], derivatives: &mut [f32]) {
        let size = state.len();
        assert!(from_input.len() == 3 * size && from_state.len() == 3 * size && derivatives.len() == 2 * size);
        for at in 0..size {
            let reset = math::sigmoid(from_input[at] + from_state[at]);
            let update = math::sigmoid(from_input[size + at] + from_state[size + at]);
            let recalled = from_state[2 * size + at];
            let candidate = math::tanh(from_input[2 * size + at] + reset * recalled);
            let to_candidate = (1.0 - update) * (1.0 - candidate * candidate);
            from_state[at] = to_candidate * recalled * reset * (1.0 - reset);
            from_state[size + at] = (state[at] - candidate) * update * (1.0 - update);
            from_state[2 * size + at] = to_candidate * reset;
            (derivatives[at], derivatives[size + at]) = (to_candidate, update);
            state[at] = candidate + update * (state[at] - candidate);
        }
    }

    fn cell_backward(grad_state: &mut [f32], grad_gates: &mut [f32], grad_input: &mut [f32], derivatives: &[f32]) {
        let size = grad_state.len();
        for gate in grad_gates.chunks_exact_mut(size) {
            gate.iter_mut().zip(&*grad_state).for_each(|(slope, gradient)| *slope *= gradient);
        }
        grad_input[..2 * size].copy_from_slice(&grad_gates[..2 * size]);
        for at in 0..size {
            grad_input[2 * size + at] = grad_state[at] * derivatives[at];
            grad_state[at] *= derivatives[size + at];
        }
    }
}
