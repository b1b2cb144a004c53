//! A file for each make target, with its settings and its `run`. Stages never import each other.

pub mod baselines;
pub mod common;
pub mod corpus;
pub mod distill;
pub mod elmo;
pub mod ensemble;
pub mod fasttext;
pub mod feature_crf;
pub mod fetch;
pub mod finetune;
pub mod glove;
pub mod lms;
pub mod pack;
pub mod pretrain;
pub mod recognizer;
pub mod sample;
pub mod segmenter;
pub mod softner;
pub mod somd;
pub mod tag;
pub mod vocab;
pub mod words;

pub use common::{GlobalSettings, Input, Origin, Run, Stage, TableInputs};
