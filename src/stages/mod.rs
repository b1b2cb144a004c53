//! A file for each make target, with its settings and its `run`. Stages never import each other.

mod corpus;
mod distill;
mod ensemble;
mod estimate;
mod fasttext;
mod fetch;
mod finetune;
mod lms;
mod pack;
mod plan;
mod pretrain;
mod recognizer;
mod runner;
mod sample;
mod scoring;
mod segmenter;
mod softner;
mod somd;
mod stage;
mod tag;
mod tuning;
mod vocab;

pub use plan::Job;
pub use runner::{Pending, Runner};
pub use stage::Spread;
use stage::{Area, Kind};

/// Every stage, each after those that it can need.
const KINDS: &[Kind] = &[
    Kind::of::<sample::Sample>("sample", Area::Corpus),
    Kind::of::<fetch::Fetch>("fetch", Area::Corpus),
    Kind::of::<corpus::Corpus>("corpus", Area::Corpus).over(Spread::Shards),
    Kind::of::<vocab::Vocab>("vocab", Area::Corpus),
    Kind::of::<pack::Pack>("pack", Area::Corpus),
    Kind::of::<lms::Lms>("lms", Area::Checkpoints),
    Kind::of::<fasttext::FastText>("fasttext", Area::Checkpoints),
    Kind::of::<pretrain::Pretrain>("pretrain", Area::Checkpoints).on_device().over(Spread::Ranks),
    Kind::of::<finetune::Finetune>("finetune", Area::Checkpoints).on_device(),
    Kind::of::<finetune::Finetune>("partner", Area::Checkpoints).on_device(),
    Kind::of::<ensemble::EnsembleStage>("ensemble", Area::Checkpoints).on_device(),
    Kind::of::<recognizer::RecognizerStage>("recognizer", Area::Checkpoints),
    Kind::of::<segmenter::SegmenterStage>("segmenter", Area::Checkpoints).on_device(),
    Kind::of::<softner::SoftnerStage>("softner", Area::Checkpoints).on_device(),
    Kind::of::<distill::Labels>("distill_labels", Area::Corpus).on_device(),
    Kind::of::<distill::Distill>("distill", Area::Checkpoints).on_device(),
    Kind::of::<somd::Split>("somd_split", Area::Corpus),
    Kind::of::<somd::Filter>("somd_filter", Area::Checkpoints).on_device(),
    Kind::of::<somd::TypedExtractor>("somd_tagger", Area::Checkpoints).on_device(),
    Kind::of::<somd::TypedExtractor>("somd_partner", Area::Checkpoints).on_device(),
    Kind::of::<somd::Extractor>("somd_extractor", Area::Checkpoints).on_device(),
    Kind::of::<somd::Classifier>("somd_classifier", Area::Checkpoints).on_device(),
    Kind::of::<somd::SomdStage>("somd", Area::Checkpoints).on_device(),
    Kind::of::<tag::Tag>("tag", Area::Corpus).on_device().over(Spread::Shards),
];
