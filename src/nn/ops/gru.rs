//! A gated recurrent unit over sequences of one length, with PyTorch's gates and layout.

use rayon::prelude::*;

use super::{Linear, Matrix, Op, Tape, math};

/// Takes `steps` rows for each sequence, and gives the state after each.
pub struct Gru {
    /// Each gives the reset gate, the update gate and the candidate, side by side.
    pub input: Linear,
    pub recurrent: Linear,
    pub steps: usize,
    pub reversed: bool,
}

impl Gru {
    pub(super) fn size(&self) -> usize {
        self.recurrent.weight.shape().1
    }

    pub(super) fn order(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.steps).map(|nth| if self.reversed { self.steps - 1 - nth } else { nth })
    }
}

impl Op for Gru {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        let (size, sequences) = (self.size(), input.rows / self.steps);
        let from_input = self.input.forward(input, tape);
        let (mut output, mut state) = (Matrix::unwritten(from_input.rows, size), Matrix::zeros(sequences, size));
        for step in self.order() {
            let mut from_state = self.recurrent.forward(state.par_clone(), tape);
            let mut slopes = Matrix::unwritten(sequences, 2 * size);
            let outputs = output.data.par_chunks_mut(self.steps * size);
            let rows = (state.par_rows_mut(), from_state.par_rows_mut(), slopes.par_rows_mut(), outputs);
            rows.into_par_iter().enumerate().for_each(|(sequence, (state, from_state, slopes, output))| {
                cell(state, from_input.row(sequence * self.steps + step), from_state, slopes);
                output[step * size..][..size].copy_from_slice(state);
            });
            tape.save(from_state);
            tape.save(slopes);
        }
        output
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let size = self.size();
        let mut to_input = Matrix::unwritten(gradient.rows, 3 * size);
        let mut to_state = Matrix::zeros(gradient.rows / self.steps, size);
        for step in self.order().rev() {
            let (slopes, mut to_gates) = (tape.restore(), tape.restore());
            let inputs = to_input.data.par_chunks_mut(self.steps * 3 * size);
            let rows = (to_state.par_rows_mut(), to_gates.par_rows_mut(), inputs);
            rows.into_par_iter().enumerate().for_each(|(sequence, (to_state, to_gates, to_input))| {
                math::add(to_state, gradient.row(sequence * self.steps + step));
                cell_backward(to_state, to_gates, &mut to_input[step * 3 * size..][..3 * size], slopes.row(sequence));
            });
            math::add(&mut to_state.data, &self.recurrent.backward(to_gates, tape).data);
        }
        self.input.backward(to_input, tape)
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
