//! Dropout, alone and on a residual branch.
//!
//! A mask is a hash of the sample's seed, the dropout's name and the position. It needs no memory, and does not depend
//! on how samples are batched.

use rayon::prelude::*;

use super::{Batch, Chain, Matrix, Op, Tape, math};
use crate::job::seed;

#[derive(Clone, Copy)]
pub struct Dropout {
    pub(super) rate: f32,
    /// The hash of the name, which gives each dropout its own masks.
    pub(super) salt: u64,
}

impl Dropout {
    pub const NONE: Dropout = Dropout { rate: 0.0, salt: 0 };

    /// `name` must differ from that of every other dropout in the model.
    pub fn new(rate: f32, name: &str) -> Self {
        Dropout { rate, salt: seed::derive(0, name, 0) }
    }

    pub(super) fn is_active(self, batch: &Batch) -> bool {
        self.rate > 0.0 && batch.is_training()
    }

    /// Applies dropout to values that belong to the batch's `piece`. Each `lane`, such as a head, has its own mask.
    pub(super) fn apply_to(self, values: &mut [f32], batch: &Batch, piece: usize, lane: usize) {
        if self.is_active(batch) {
            let key = (batch.dropout_seeds()[piece] ^ self.salt)
                .wrapping_add(lane as u64)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15);
            mask(values, (key >> 32) as u32, self.rate);
        }
    }
}

impl Op for Dropout {
    fn forward(&self, mut input: Matrix, tape: &mut Tape) -> Matrix {
        if self.is_active(&tape.batch) {
            input.par_rows_mut().enumerate().for_each(|(piece, row)| self.apply_to(row, &tape.batch, piece, 0));
        }
        input
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        self.forward(gradient, tape)
    }
}

/// Computes `input + dropout(branch(input))`.
pub struct Residual {
    pub branch: Chain,
    pub dropout: Dropout,
}

impl Op for Residual {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        let mut output = self.branch.forward_from(&input, tape);
        output.par_rows_mut().enumerate().for_each(|(piece, row)| {
            self.dropout.apply_to(row, &tape.batch, piece, 0);
            math::add(row, input.row(piece));
        });
        output
    }

    fn backward(&self, mut gradient: Matrix, tape: &mut Tape) -> Matrix {
        let through_branch = self.branch.backward(self.dropout.backward(gradient.par_clone(), tape), tape);
        gradient.par_rows_mut().enumerate().for_each(|(piece, row)| math::add(row, through_branch.row(piece)));
        gradient
    }
}

vectorized! {
    fn mask(values: &mut [f32], key: u32, rate: f32) {
        let (threshold, gain) = ((f64::from(rate) * 4_294_967_296.0) as u32, 1.0 / (1.0 - rate));
        let mut counter = key;
        for value in values {
            // This is MurmurHash3's finalizer without its last shift, which leaves the high bits as they are.
            let mixed = (counter ^ (counter >> 16)).wrapping_mul(0x85eb_ca6b);
            let mixed = (mixed ^ (mixed >> 13)).wrapping_mul(0xc2b2_ae35);
            *value *= if mixed < threshold { 0.0 } else { gain };
            counter = counter.wrapping_add(0x9e37_79b9);
        }
    }
}
