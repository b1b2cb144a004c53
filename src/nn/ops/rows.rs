//! Ops that pick rows, from a table of embeddings or from their input, and scale them.

use rayon::prelude::*;

use super::{Batch, ConstantRows, Matrix, Op, Param, Tape, math};

/// Ignores its input, and returns a row of this many zeros for each piece.
pub struct ZeroRows(pub usize);

impl Op for ZeroRows {
    fn forward(&self, _: Matrix, tape: &mut Tape) -> Matrix {
        Matrix::zeros(tape.batch.len(), self.0)
    }

    fn backward(&self, _: Matrix, _: &mut Tape) -> Matrix {
        Matrix::zeros(1, 1)
    }
}

/// Adds a row of `table` to each row of its input.
pub struct AddEmbedding {
    pub table: Param,
    pub indices: fn(&Batch) -> &[u32],
    /// The table's row for index 0.
    pub first_row: usize,
}

impl AddEmbedding {
    fn row(&self, index: u32) -> std::ops::Range<usize> {
        let (row, width) = (self.first_row + index as usize, self.table.shape().1);
        row * width..(row + 1) * width
    }
}

impl Op for AddEmbedding {
    fn forward(&self, mut input: Matrix, tape: &mut Tape) -> Matrix {
        let table = &*self.table.values();
        let rows = input.par_rows_mut().zip_eq((self.indices)(&tape.batch));
        rows.for_each(|(row, index)| math::add(row, &table[self.row(*index)]));
        input
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        self.table.add_gradient(|sums| {
            for (row, index) in (self.indices)(&tape.batch).iter().enumerate() {
                math::add(&mut sums[self.row(*index)], gradient.row(row));
            }
        });
        gradient
    }
}

/// Returns these rows of `table`, whatever its input is.
pub struct LookUp {
    pub table: Param,
    pub indices: Vec<u32>,
}

impl Op for LookUp {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        ConstantRows(Matrix::default()).forward(input, tape);
        self.table.gather_rows(&self.indices)
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        self.table.add_to_rows(&self.indices, &gradient);
        ConstantRows(Matrix::default()).backward(gradient, tape)
    }
}

impl Param {
    pub(super) fn gather_rows(&self, rows: &[u32]) -> Matrix {
        let (table, width) = (&*self.values(), self.shape().1);
        let mut output = Matrix::from_pool(rows.len(), width);
        output
            .par_rows_mut()
            .zip(rows)
            .for_each(|(to, row)| to.copy_from_slice(&table[*row as usize * width..][..width]));
        output
    }

    /// Adds each of `gradients` to the gradient of the row that `rows` names for it.
    pub(super) fn add_to_rows(&self, rows: &[u32], gradients: &Matrix) {
        self.add_to_view(|mut sums| {
            rows.iter().enumerate().for_each(|(at, row)| math::add(sums.row(*row as usize), gradients.row(at)));
        });
    }
}

/// Selects these rows of its input, so that a head does no work on the others, or a repeated row is computed once.
pub struct SelectRows(pub Vec<usize>);

impl Op for SelectRows {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        // A matrix of no columns carries the height.
        tape.save(Matrix::zeros(input.rows, 0));
        input.gather_rows(&self.0)
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let mut result = Matrix::zeros(tape.restore().rows, gradient.columns);
        for (row, place) in self.0.iter().enumerate() {
            math::add(result.row_mut(*place), gradient.row(row));
        }
        result
    }
}

/// Multiplies each row by its own factor.
pub struct ScaleRows(pub Vec<f32>);

impl Op for ScaleRows {
    fn forward(&self, mut input: Matrix, _: &mut Tape) -> Matrix {
        input.par_rows_mut().zip_eq(&self.0).for_each(|(row, factor)| math::scale(row, *factor));
        input
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        self.forward(gradient, tape)
    }
}
