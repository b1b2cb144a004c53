//! Ops that pick rows, from a table of embeddings or from their input, and scale them.

use rayon::prelude::*;

use super::{Matrix, Op, Tape, math};
use crate::nn::{Batch, Param};

/// Ignores its input, and gives a row of this many zeros for each piece.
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

/// Keeps the rows of these pieces, so that a head does no work on the others.
pub struct SelectPieces(pub Vec<usize>);

impl Op for SelectPieces {
    fn forward(&self, input: Matrix, _: &mut Tape) -> Matrix {
        let mut output = Matrix::unwritten(self.0.len(), input.columns);
        output.par_rows_mut().zip(&self.0).for_each(|(row, piece)| row.copy_from_slice(input.row(*piece)));
        output
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let mut result = Matrix::zeros(tape.batch.len(), gradient.columns);
        for (row, piece) in self.0.iter().enumerate() {
            math::add(result.row_mut(*piece), gradient.row(row));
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
