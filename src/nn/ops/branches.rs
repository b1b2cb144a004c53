//! Ops that concatenate the outputs of branches, supply constant rows, or reshape a matrix.

use rayon::prelude::*;

use super::{Chain, Matrix, Op, Tape, math};

/// Runs each branch on the same input, and lays their rows side by side.
pub struct Concat(pub Vec<Chain>);

impl Op for Concat {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        let parts: Vec<Matrix> = self.0.iter().map(|branch| branch.forward(input.par_clone(), tape)).collect();
        assert!(parts.iter().all(|part| part.rows == parts[0].rows));
        let mut output = Matrix::from_pool(parts[0].rows, parts.iter().map(|part| part.columns).sum());
        output.par_rows_mut().enumerate().for_each(|(row, mut rest)| {
            for part in &parts {
                rest.split_off_mut(..part.columns).expect("the widths add up").copy_from_slice(part.row(row));
            }
        });
        // Matrices of no rows carry the widths.
        parts.iter().for_each(|part| tape.save(Matrix::zeros(0, part.columns)));
        output
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let widths: Vec<usize> = self.0.iter().map(|_| tape.restore().columns).collect();
        let mut end = gradient.columns;
        let through_branch = |(branch, width): (&Chain, usize)| {
            end -= width;
            branch.backward(gradient.par_columns(end..end + width), tape)
        };
        sum_of(self.0.iter().rev().zip(widths).map(through_branch))
    }
}

/// Runs each branch on the same input, and lays their rows one under another.
pub struct ConcatRows(pub Vec<Chain>);

impl Op for ConcatRows {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        let parts: Vec<Matrix> = self.0.iter().map(|branch| branch.forward(input.par_clone(), tape)).collect();
        // Matrices of no columns carry the heights.
        parts.iter().for_each(|part| tape.save(Matrix::zeros(part.rows, 0)));
        let (rows, columns) = (parts.iter().map(|part| part.rows).sum(), parts[0].columns);
        Matrix::new(rows, columns, Vec::from_iter(parts.iter().map(|part| &*part.data)).concat())
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let heights: Vec<usize> = self.0.iter().map(|_| tape.restore().rows).collect();
        let mut rest = &gradient.data[..];
        let through_branch = |(branch, rows): (&Chain, usize)| {
            let own = rest.split_off(rest.len() - rows * gradient.columns..).expect("the heights add up").to_vec();
            branch.backward(Matrix::new(rows, gradient.columns, own), tape)
        };
        sum_of(self.0.iter().rev().zip(heights).map(through_branch))
    }
}

fn sum_of(gradients: impl Iterator<Item = Matrix>) -> Matrix {
    let sum = gradients.reduce(|mut sum, part| {
        math::add(&mut sum.data, &part.data);
        sum
    });
    sum.expect("there is a branch")
}

/// Wraps the first ops of a model if they do not learn. Nothing is saved for them, and the backward pass stops here.
pub struct Frozen(pub Chain);

impl Op for Frozen {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        let was_recording = std::mem::take(&mut tape.recording);
        let output = self.0.forward(input, tape);
        tape.recording = was_recording;
        output
    }

    fn backward(&self, _: Matrix, _: &mut Tape) -> Matrix {
        Matrix::zeros(1, 1)
    }
}

/// Returns these rows, whatever its input is.
pub struct ConstantRows(pub Matrix);

impl Op for ConstantRows {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        tape.save(input);
        self.0.clone()
    }

    fn backward(&self, _: Matrix, tape: &mut Tape) -> Matrix {
        let mut input = tape.restore();
        input.data.fill(0.0);
        input
    }
}

/// Cuts each row into this many rows.
pub struct SplitRows(pub usize);

impl Op for SplitRows {
    fn forward(&self, input: Matrix, _: &mut Tape) -> Matrix {
        let Matrix { rows, columns, .. } = input;
        input.reshaped(rows * self.0, columns / self.0)
    }

    fn backward(&self, gradient: Matrix, _: &mut Tape) -> Matrix {
        let Matrix { rows, columns, .. } = gradient;
        gradient.reshaped(rows / self.0, columns * self.0)
    }
}

/// Lays each run of this many rows side by side.
pub struct JoinRows(pub usize);

impl Op for JoinRows {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        SplitRows(self.0).backward(input, tape)
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        SplitRows(self.0).forward(gradient, tape)
    }
}
