//! A right operand that is packed once for many products, as a recurrent layer's weights are.

use rayon::prelude::*;

use super::{Addend, Block, Kernel, Panels, PreparedLeft, Threading};
use crate::nn::ops::matrix::{View, ViewMut};

pub(in crate::nn::ops) struct PackedRight {
    kernel: &'static Kernel,
    blocks: Vec<Block>,
    columns: usize,
    band_columns: usize,
    /// The panels of each block, for each band of columns.
    bands: Vec<Vec<Panels>>,
}

impl PackedRight {
    pub fn new(kernel: &'static Kernel, right: View) -> Self {
        let (blocks, columns) = (kernel.blocks(right.rows), right.columns);
        let band_columns = kernel.task_shape(1, columns, rayon::current_num_threads()).1;
        let band = |start: usize| {
            let (right, mut scratch) =
                (right.block(0..right.rows, start..columns.min(start + band_columns)), Vec::new());
            let packed = |block| {
                let mut panels = Panels::new(kernel, block, right.columns);
                panels.pack(kernel, right, block, &mut scratch);
                panels
            };
            blocks.iter().map(packed).collect()
        };
        let bands = (0..columns).into_par_iter().step_by(band_columns).map(band).collect();
        PackedRight { kernel, blocks, columns, band_columns, bands }
    }

    /// Adds `left` times the operand to `out`.
    pub fn add_product(&self, left: View, mut out: ViewMut) {
        let PackedRight { kernel, blocks, .. } = self;
        assert!(left.columns == blocks[blocks.len() - 1].values.end);
        assert!(out.rows == left.rows && out.columns == self.columns);
        let left = PreparedLeft::new(kernel, left, blocks, Threading::One);
        let tasks = Vec::from_iter(self.bands.iter().map(|band| (band, out.take_columns(self.band_columns))));
        tasks.into_par_iter().for_each(|(band, mut out)| {
            for (index, panels) in band.iter().enumerate() {
                kernel.multiply_block(left.rows(), blocks, index, panels, Addend::Output, &mut out);
            }
        });
    }
}
