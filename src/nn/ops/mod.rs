//! The fused ops, each with its own backward pass.
#![allow(unsafe_code)]

#[macro_use]
mod math;

mod activation;
mod adamw;
mod adapted;
mod attention;
mod branches;
mod crf;
mod cross_entropy;
#[cfg(feature = "cuda")]
pub mod cuda;
mod dropout;
mod graph;
mod gru;
mod int8;
mod linear;
mod lstm;
mod matrix;
mod norm;
mod pooling;
mod product;
pub mod reference;
mod rows;
mod sampled;
mod timeline;

pub use activation::{GatedGelu, Gelu, Highway, Tanh};
pub use adamw::{AdamUpdate, sum_of_squares};
pub use adapted::{AdaptedLinear, LowRank, merge_low_rank};
pub use attention::{Attention, Rotary};
pub use branches::{Concat, ConcatRows, ConstantRows, Frozen, JoinRows, SplitRows};
pub use crf::CrfLoss;
pub use cross_entropy::CrossEntropy;
pub use dropout::{Dropout, Residual};
pub use graph::{Chain, Op, Tape};
pub use gru::Gru;
pub use int8::{Int8Kernel, Int8Weights};
pub use linear::Linear;
pub use lstm::Lstm;
pub use math::softmax;
pub(super) use math::{vectorized, wide_exp_negative};
pub use matrix::Matrix;
pub use norm::{Norm, NormedResidual};
pub use pooling::{MaxPool, WeighRows, WeightedSum};
pub use product::{Format, Kernel};
pub use rows::{AddEmbedding, LookUp, ScaleRows, SelectRows, ZeroRows};
pub use sampled::{Classes, SampledScores};
