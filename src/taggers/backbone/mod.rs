//! A backbone is the network under a token classifier: a transformer, or a BiLSTM over word vectors or ELMo.

mod encoder_kind;
mod interface;
mod recurrent;
mod transformer;

use std::path::Path;

use anyhow::{Result, bail};

pub use self::encoder_kind::EncoderKind;
use self::encoder_kind::model_type;
pub(super) use self::interface::{Backbone, HeadSpec};
use self::recurrent::Recurrent;
use self::transformer::Transformer;
use super::ClassifierStart;
use crate::nn::{BiLstmConfig, Config, Params};

/// Declares the backbone that training starts from. Its parameters have no values yet.
pub(super) fn for_training(start: &ClassifierStart, spec: &HeadSpec, params: &mut Params) -> Result<Box<dyn Backbone>> {
    Ok(match EncoderKind::of(start.encoder)? {
        EncoderKind::Transformer => Box::new(Transformer::for_training(start, spec, params)?),
        _ if start.adapter_rank.is_some() => bail!("adapter_rank applies only to a transformer; leave it out"),
        kind => Box::new(Recurrent::for_training(kind, start, spec, params)?),
    })
}

/// Declares the backbone of the tagger in `folder`. Its parameters have no values yet.
pub(super) fn from_tagger(folder: &Path, spec: &HeadSpec, params: &mut Params) -> Result<Box<dyn Backbone>> {
    Ok(match model_type(folder)? == BiLstmConfig::MODEL_TYPE {
        true => Box::new(Recurrent::from_tagger(folder, spec, params)?),
        false => Box::new(Transformer::declare(folder, Config::read(folder)?, None, spec, params)?),
    })
}
