//! A file for each make target, with its settings and its `run`. Stages never import each other.

mod baselines;
mod corpus;
mod distill;
mod elmo;
mod ensemble;
mod estimate;
mod fasttext;
mod feature_crf;
mod fetch;
mod finetune;
mod glove;
mod input;
mod kind;
mod leaks;
mod lms;
mod pack;
mod plan;
mod pretrain;
mod recognizer;
mod runner;
mod sample;
mod scoring;
mod segmenter;
mod shared;
mod softner;
mod somd;
mod stage;
mod tag;
mod train_files;
mod tuning;
mod variation;
mod vocab;
mod words;

use input::{Input, Origin};
pub use kind::Spread;
use kind::{Area, Configured, Kind};
pub use plan::Job;
pub use runner::{Finished, LeakCache, Pending, Runner};
use shared::Shared;
pub use shared::TableInputs;
use stage::{Run, Stage};

const BILSTM_CRF: &str = "model.crf = true
    epochs = 20
    piece_dropout = 0.05
    learning_rate = 5e-4
    head_learning_rate = 3e-3";
const ADAPTER: &str = "adapter_rank = 32
    learning_rate = 6e-4";
const ON_ELMO: &str = "encoder = '@elmo'";

/// Every stage, each after those that it can need.
const KINDS: &[Kind] = &[
    Kind::of::<sample::Sample>("sample", Area::Corpus),
    Kind::of::<fetch::Fetch>("fetch", Area::Corpus),
    Kind::of::<corpus::Corpus>("corpus", Area::Corpus).over(Spread::Shards),
    Kind::of::<vocab::Vocab>("vocab", Area::Corpus),
    Kind::of::<pack::Pack>("pack", Area::Corpus),
    Kind::of::<words::Words>("words", Area::Corpus),
    Kind::of::<lms::Lms>("lms", Area::Checkpoints),
    Kind::of::<fasttext::FastText>("fasttext", Area::Checkpoints).resuming(),
    Kind::of::<glove::Glove>("glove", Area::Checkpoints).resuming(),
    Kind::of::<elmo::ElmoStage>("elmo", Area::Checkpoints).on_device().over(Spread::Ranks),
    Kind::of::<pretrain::Pretrain>("pretrain", Area::Checkpoints).on_device().over(Spread::Ranks),
    Kind::of::<finetune::Finetune>("finetune", Area::Checkpoints).on_device(),
    Kind::of::<finetune::Finetune>("partner", Area::Checkpoints).on_device(),
    Kind::of::<ensemble::EnsembleStage>("ensemble", Area::Checkpoints).on_device(),
    Kind::of::<recognizer::RecognizerStage>("recognizer", Area::Checkpoints),
    Kind::of::<segmenter::SegmenterStage>("segmenter", Area::Checkpoints).on_device(),
    Kind::of::<softner::SoftnerStage>("softner", Area::Checkpoints).on_device(),
    Kind::of::<feature_crf::FeatureCrfStage>("feature_crf", Area::Checkpoints),
    Kind::of::<finetune::Finetune>("bilstm_glove", Area::Checkpoints)
        .on_device()
        .with_defaults(&[BILSTM_CRF, "encoder = '@glove'"]),
    Kind::of::<finetune::Finetune>("bilstm_elmo", Area::Checkpoints).on_device().with_defaults(&[BILSTM_CRF, ON_ELMO]),
    Kind::of::<segmenter::SegmenterStage>("elmo_segmenter", Area::Checkpoints)
        .on_device()
        .with_defaults(&[BILSTM_CRF, ON_ELMO]),
    Kind::of::<softner::SoftnerStage>("attentive", Area::Checkpoints).on_device().with_defaults(&[
        BILSTM_CRF,
        ON_ELMO,
        "model.segmenter_from = '@elmo_segmenter'",
    ]),
    Kind::of::<baselines::Baselines>("baselines", Area::Checkpoints),
    Kind::of::<distill::Labels>("distill_labels", Area::Corpus).on_device(),
    Kind::of::<distill::Distill>("distill", Area::Checkpoints).on_device(),
    Kind::of::<distill::Distill>("distill_adapter", Area::Checkpoints).on_device().with_defaults(&[ADAPTER]),
    Kind::of::<somd::Split>("somd_split", Area::Corpus),
    Kind::of::<somd::Filter>("somd_filter", Area::Checkpoints).on_device(),
    Kind::of::<somd::TypedExtractor>("somd_tagger", Area::Checkpoints).on_device(),
    Kind::of::<somd::TypedExtractor>("somd_partner", Area::Checkpoints).on_device(),
    Kind::of::<somd::Extractor>("somd_extractor", Area::Checkpoints).on_device(),
    Kind::of::<somd::Classifier>("somd_classifier", Area::Checkpoints).on_device(),
    Kind::of::<somd::SomdStage>("somd", Area::Checkpoints).on_device(),
    Kind::of::<tag::Tag>("tag", Area::Corpus).on_device().over(Spread::Shards),
];
