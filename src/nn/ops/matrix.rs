//! Row-major matrices, and views of their blocks.

use std::marker::PhantomData;
use std::ops::Range;

use rayon::prelude::*;

use crate::nn::Param;

/// A parallel task gets about this many elements, so that its overhead does not show.
const TASK_ELEMENTS: usize = 1 << 14;

#[derive(Clone, Debug, Default)]
pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    pub data: Vec<f32>,
}

impl Matrix {
    pub fn new(rows: usize, columns: usize, data: Vec<f32>) -> Self {
        assert_eq!(data.len(), rows * columns);
        Matrix { rows, columns, data }
    }

    pub fn zeros(rows: usize, columns: usize) -> Self {
        Matrix::new(rows, columns, vec![0.0; rows * columns])
    }

    /// A matrix that the caller writes in full before reading. Zeroing it would cost a pass over memory.
    #[allow(clippy::uninit_vec)]
    pub(super) fn unwritten(rows: usize, columns: usize) -> Self {
        let mut data = Vec::with_capacity(rows * columns);
        // SAFETY: the capacity is there, and each op writes every element before any is read.
        unsafe { data.set_len(rows * columns) };
        Matrix { rows, columns, data }
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.data[row * self.columns..][..self.columns]
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.data[row * self.columns..][..self.columns]
    }

    /// Drops the last rows, or adds rows of zeros.
    pub(super) fn set_height(&mut self, rows: usize) {
        self.rows = rows;
        self.data.resize(rows * self.columns, 0.0);
    }

    /// The rows, for all cores.
    pub(super) fn par_rows_mut(&mut self) -> impl IndexedParallelIterator<Item = &mut [f32]> {
        self.data.par_chunks_mut(self.columns).with_min_len(TASK_ELEMENTS.div_ceil(self.columns))
    }

    pub(super) fn par_clone(&self) -> Self {
        Matrix::par_copy(self.rows, self.columns, &self.data)
    }

    /// A copy of some columns.
    pub fn par_columns(&self, columns: Range<usize>) -> Self {
        let mut copy = Matrix::unwritten(self.rows, columns.len());
        copy.par_rows_mut().enumerate().for_each(|(row, to)| to.copy_from_slice(&self.row(row)[columns.clone()]));
        copy
    }

    /// A copy of some rows.
    pub(super) fn picked(&self, rows: &[usize]) -> Self {
        let mut copy = Matrix::unwritten(rows.len(), self.columns);
        copy.par_rows_mut().zip(rows).for_each(|(to, row)| to.copy_from_slice(self.row(*row)));
        copy
    }

    /// `runs` follow each other from the first row on.
    pub(super) fn runs_mut(&mut self, runs: impl Iterator<Item = Range<usize>>) -> Vec<&mut [f32]> {
        let mut rest = &mut self.data[..];
        runs.map(|run| rest.split_off_mut(..run.len() * self.columns).expect("the runs lie in the matrix")).collect()
    }

    pub(super) fn par_copy(rows: usize, columns: usize, data: &[f32]) -> Self {
        let mut copy = Matrix::unwritten(rows, columns);
        assert_eq!(copy.data.len(), data.len());
        let chunks = copy.data.par_chunks_mut(4 * TASK_ELEMENTS).zip(data.par_chunks(4 * TASK_ELEMENTS));
        chunks.for_each(|(to, from)| to.copy_from_slice(from));
        copy
    }

    pub(super) fn view(&self) -> View<'_> {
        View::new(&self.data, self.rows, self.columns)
    }

    pub(super) fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut::new(&mut self.data, self.rows, self.columns)
    }

    pub(super) fn band(&self, rows: &Range<usize>) -> View<'_> {
        View::new(&self.data[rows.start * self.columns..rows.end * self.columns], rows.len(), self.columns)
    }

    pub(super) fn band_mut(&mut self, rows: &Range<usize>) -> ViewMut<'_> {
        ViewMut::new(&mut self.data[rows.start * self.columns..rows.end * self.columns], rows.len(), self.columns)
    }
}

impl Param {
    pub(super) fn with_view<T>(&self, read: impl FnOnce(View) -> T) -> T {
        read(View::new(&self.values(), self.shape().0, self.shape().1))
    }

    /// As [`Param::add_gradient`].
    pub(super) fn add_to_view(&self, add: impl FnOnce(ViewMut)) {
        self.add_gradient(|sums| add(ViewMut::new(sums, self.shape().0, self.shape().1)));
    }
}

/// A block of a matrix, or its transpose.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    data: &'a [f32],
    pub rows: usize,
    pub columns: usize,
    /// The distance between lines, which are the runs that lie side by side in memory.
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

/// Sole access to a block of a row-major matrix. Blocks side by side interleave in memory, so slices cannot hold them.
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
