//! Row-major matrices, and views of their blocks.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use rayon::prelude::*;

use super::pool::PooledVec;

/// A parallel task gets about this many elements, so that its overhead does not show.
const TASK_ELEMENTS: usize = 1 << 14;

/// A row-major matrix. Inside a model its memory may belong to the pool, and a result has a plain `Vec`.
#[derive(Clone, Debug, Default)]
pub struct Matrix<D = PooledVec> {
    pub rows: usize,
    pub columns: usize,
    pub data: D,
}

impl<D: Deref<Target = [f32]>> Matrix<D> {
    pub fn row(&self, row: usize) -> &[f32] {
        &self.data[row * self.columns..][..self.columns]
    }
}

impl Matrix {
    pub fn new(rows: usize, columns: usize, data: Vec<f32>) -> Self {
        assert_eq!(data.len(), rows * columns);
        Matrix { rows, columns, data: data.into() }
    }

    pub fn zeros(rows: usize, columns: usize) -> Self {
        Matrix::new(rows, columns, vec![0.0; rows * columns])
    }

    /// Returns a matrix of arbitrary values from the pool, which the caller must overwrite in full. Zeroing it would
    /// cost a pass over memory.
    pub(super) fn from_pool(rows: usize, columns: usize) -> Self {
        Matrix { rows, columns, data: PooledVec::take(rows * columns) }
    }

    /// Returns the same values in another shape.
    pub(super) fn reshaped(self, rows: usize, columns: usize) -> Self {
        assert_eq!(self.data.len(), rows * columns);
        Matrix { rows, columns, ..self }
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.data[row * self.columns..][..self.columns]
    }

    /// Drops the last rows, or adds rows of zeros.
    pub(super) fn resize_rows(&mut self, rows: usize) {
        self.rows = rows;
        self.data.resize(rows * self.columns);
    }

    /// Returns a parallel iterator over the rows.
    pub(super) fn par_rows_mut(&mut self) -> impl IndexedParallelIterator<Item = &mut [f32]> {
        self.data.par_chunks_mut(self.columns).with_min_len(TASK_ELEMENTS.div_ceil(self.columns))
    }

    pub(super) fn par_clone(&self) -> Self {
        let mut copy = Matrix::from_pool(self.rows, self.columns);
        let chunks = copy.data.par_chunks_mut(4 * TASK_ELEMENTS).zip_eq(self.data.par_chunks(4 * TASK_ELEMENTS));
        chunks.for_each(|(to, from)| to.copy_from_slice(from));
        copy
    }

    /// Returns a copy of some columns.
    pub fn par_columns(&self, columns: Range<usize>) -> Self {
        let mut copy = Matrix::from_pool(self.rows, columns.len());
        copy.par_rows_mut().enumerate().for_each(|(row, to)| to.copy_from_slice(&self.row(row)[columns.clone()]));
        copy
    }

    /// Returns a copy of the given rows, in the given order.
    pub(super) fn gather_rows(&self, rows: &[usize]) -> Self {
        let mut copy = Matrix::from_pool(rows.len(), self.columns);
        copy.par_rows_mut().zip(rows).for_each(|(to, row)| to.copy_from_slice(self.row(*row)));
        copy
    }

    /// Splits the matrix into `runs` of rows, which must follow each other from the first row on.
    pub(super) fn runs_mut(&mut self, runs: impl Iterator<Item = Range<usize>>) -> Vec<&mut [f32]> {
        let mut rest = &mut self.data[..];
        runs.map(|run| rest.split_off_mut(..run.len() * self.columns).expect("the runs lie in the matrix")).collect()
    }

    pub(super) fn view(&self) -> View<'_> {
        View::new(&self.data, self.rows, self.columns)
    }

    pub(super) fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut::new(&mut self.data, self.rows, self.columns)
    }

    pub(super) fn row_range(&self, rows: &Range<usize>) -> View<'_> {
        View::new(&self.data[rows.start * self.columns..rows.end * self.columns], rows.len(), self.columns)
    }

    pub(super) fn row_range_mut(&mut self, rows: &Range<usize>) -> ViewMut<'_> {
        ViewMut::new(&mut self.data[rows.start * self.columns..rows.end * self.columns], rows.len(), self.columns)
    }
}

/// A block of a matrix, or its transpose.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    data: &'a [f32],
    pub rows: usize,
    pub columns: usize,
    /// The distance between lines. A line is a row or column whose elements are contiguous in memory.
    pub stride: usize,
    /// Whether the lines are columns.
    pub transposed: bool,
}

impl<'a> View<'a> {
    pub fn new(data: &'a [f32], rows: usize, columns: usize) -> Self {
        assert_eq!(data.len(), rows * columns);
        View { data, rows, columns, stride: columns, transposed: false }
    }

    pub fn t(self) -> Self {
        View { rows: self.columns, columns: self.rows, transposed: !self.transposed, ..self }
    }

    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.end <= self.rows && columns.end <= self.columns);
        let (line, along) = if self.transposed { (columns.start, rows.start) } else { (rows.start, columns.start) };
        View { data: &self.data[line * self.stride + along..], rows: rows.len(), columns: columns.len(), ..self }
    }

    pub fn as_ptr(self) -> *const f32 {
        self.data.as_ptr()
    }

    #[inline(always)]
    pub fn line(self, index: usize) -> &'a [f32] {
        &self.data[index * self.stride..][..if self.transposed { self.rows } else { self.columns }]
    }
}

/// A mutable block of a row-major matrix. Blocks that lie side by side interleave in memory, so slices cannot hold
/// them.
pub(super) struct ViewMut<'a> {
    start: *mut f32,
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
    owner: PhantomData<&'a mut [f32]>,
}

// SAFETY: a view is made only from a unique borrow or by dividing another, so no two overlap.
unsafe impl Send for ViewMut<'_> {}

impl<'a> ViewMut<'a> {
    pub fn new(data: &'a mut [f32], rows: usize, columns: usize) -> Self {
        assert_eq!(data.len(), rows * columns);
        ViewMut { start: data.as_mut_ptr(), rows, columns, stride: columns, owner: PhantomData }
    }

    /// Splits off the first `count` rows, or all if there are fewer.
    pub fn take_rows(&mut self, count: usize) -> ViewMut<'a> {
        let taken = ViewMut { rows: count.min(self.rows), ..*self };
        self.start = self.start.wrapping_add(taken.rows * self.stride);
        self.rows -= taken.rows;
        taken
    }

    /// Splits off the first `count` columns, or all if there are fewer.
    pub fn take_columns(&mut self, count: usize) -> ViewMut<'a> {
        let taken = ViewMut { columns: count.min(self.columns), ..*self };
        self.start = self.start.wrapping_add(taken.columns);
        self.columns -= taken.columns;
        taken
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [f32] {
        assert!(row < self.rows);
        // SAFETY: the row lies inside this view, which is borrowed for as long as the slice lives.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(row * self.stride), self.columns) }
    }

    pub fn as_mut_ptr(&mut self) -> *mut f32 {
        self.start
    }
}
