//! The list of all stages, with the defaults of those that share an implementation.

use super::{OutputArea, Parallelism, StageKind};
use crate::stages::{
    baselines, corpus, distill, elmo, ensemble, fasttext, feature_crf, fetch, finetune, glove, lms, pack, pretrain,
    recognizer, sample, segmenter, softner, somd, tag, vocab, words,
};

const BILSTM_CRF: &str = "model.crf = true
    epochs = 20
    piece_dropout = 0.05
    learning_rate = 5e-4
    head_learning_rate = 3e-3";
const ADAPTER: &str = "adapter_rank = 32
    learning_rate = 6e-4";
const ON_ELMO: &str = "encoder = '@elmo'";

/// Every stage, each after those that it can need.
pub const STAGE_KINDS: &[StageKind] = &[
    StageKind::of::<sample::Sample>("sample", OutputArea::Corpus),
    StageKind::of::<fetch::Fetch>("fetch", OutputArea::Corpus),
    StageKind::of::<corpus::Corpus>("corpus", OutputArea::Corpus).over(Parallelism::Shards),
    StageKind::of::<vocab::Vocab>("vocab", OutputArea::Corpus),
    StageKind::of::<pack::Pack>("pack", OutputArea::Corpus),
    StageKind::of::<words::Words>("words", OutputArea::Corpus),
    StageKind::of::<lms::Lms>("lms", OutputArea::Checkpoints),
    StageKind::of::<fasttext::FastText>("fasttext", OutputArea::Checkpoints).resuming(),
    StageKind::of::<glove::Glove>("glove", OutputArea::Checkpoints).resuming(),
    StageKind::of::<elmo::ElmoStage>("elmo", OutputArea::Checkpoints).on_device().over(Parallelism::Ranks),
    StageKind::of::<pretrain::Pretrain>("pretrain", OutputArea::Checkpoints).on_device().over(Parallelism::Ranks),
    StageKind::of::<finetune::Finetune>("finetune", OutputArea::Checkpoints).on_device(),
    StageKind::of::<finetune::Finetune>("partner", OutputArea::Checkpoints).on_device(),
    StageKind::of::<ensemble::EnsembleStage>("ensemble", OutputArea::Checkpoints).on_device(),
    StageKind::of::<recognizer::RecognizerStage>("recognizer", OutputArea::Checkpoints),
    StageKind::of::<segmenter::SegmenterStage>("segmenter", OutputArea::Checkpoints).on_device(),
    StageKind::of::<softner::SoftnerStage>("softner", OutputArea::Checkpoints).on_device(),
    StageKind::of::<feature_crf::FeatureCrfStage>("feature_crf", OutputArea::Checkpoints),
    StageKind::of::<finetune::Finetune>("bilstm_glove", OutputArea::Checkpoints)
        .on_device()
        .with_defaults(&[BILSTM_CRF, "encoder = '@glove'"]),
    StageKind::of::<finetune::Finetune>("bilstm_elmo", OutputArea::Checkpoints)
        .on_device()
        .with_defaults(&[BILSTM_CRF, ON_ELMO]),
    StageKind::of::<segmenter::SegmenterStage>("elmo_segmenter", OutputArea::Checkpoints)
        .on_device()
        .with_defaults(&[BILSTM_CRF, ON_ELMO]),
    StageKind::of::<softner::SoftnerStage>("attentive", OutputArea::Checkpoints).on_device().with_defaults(&[
        BILSTM_CRF,
        ON_ELMO,
        "model.segmenter_from = '@elmo_segmenter'",
    ]),
    StageKind::of::<baselines::Baselines>("baselines", OutputArea::Checkpoints),
    StageKind::of::<distill::Labels>("distill_labels", OutputArea::Corpus).on_device(),
    StageKind::of::<distill::Distill>("distill", OutputArea::Checkpoints).on_device(),
    StageKind::of::<distill::Distill>("distill_adapter", OutputArea::Checkpoints).on_device().with_defaults(&[ADAPTER]),
    StageKind::of::<somd::Split>("somd_split", OutputArea::Corpus),
    StageKind::of::<somd::Filter>("somd_filter", OutputArea::Checkpoints).on_device(),
    StageKind::of::<somd::TypedExtractor>("somd_tagger", OutputArea::Checkpoints).on_device(),
    StageKind::of::<somd::TypedExtractor>("somd_partner", OutputArea::Checkpoints).on_device(),
    StageKind::of::<somd::Extractor>("somd_extractor", OutputArea::Checkpoints).on_device(),
    StageKind::of::<somd::Classifier>("somd_classifier", OutputArea::Checkpoints).on_device(),
    StageKind::of::<somd::SomdStage>("somd", OutputArea::Checkpoints).on_device(),
    StageKind::of::<tag::Tag>("tag", OutputArea::Corpus).on_device().over(Parallelism::Shards),
];
