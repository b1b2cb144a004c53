//! A file for each make target, with its settings and its `run`. Stages never import each other.

pub mod baselines;
pub mod corpus;
pub mod distill;
pub mod elmo;
pub mod ensemble;
pub mod estimate;
pub mod fasttext;
pub mod feature_crf;
pub mod fetch;
pub mod finetune;
pub mod glove;
pub mod input;
pub mod leaks;
pub mod lms;
pub mod pack;
pub mod pretrain;
pub mod recognizer;
pub mod sample;
mod scoring;
pub mod segmenter;
mod shared;
pub mod softner;
pub mod somd;
mod stage;
pub mod tag;
mod train_files;
mod tuning;
pub mod vocab;
pub mod words;

pub use input::{Input, Origin};
pub use shared::{GlobalSettings, TableInputs};
pub use stage::{Run, Stage};
