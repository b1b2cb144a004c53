//! Applies the overrides in `tokenizer_config.json` to `tokenizer.json`, as transformers does for a BERT tokenizer.

use std::path::Path;

use anyhow::{Error, Result};
use serde::Deserialize;
use tokenizers::{NormalizerWrapper, Tokenizer};

use crate::job::{files, hub};

pub const CONFIG_FILE: &str = "tokenizer_config.json";
/// The classes that take `tokenizer.json` as it is.
const PLAIN_CLASSES: [&str; 2] = ["PreTrainedTokenizerFast", "TokenizersBackend"];

#[derive(Deserialize)]
struct Settings {
    tokenizer_class: Option<String>,
    do_lower_case: Option<bool>,
    strip_accents: Option<bool>,
    tokenize_chinese_chars: Option<bool>,
}

pub fn apply(folder: &Path, tokenizer: &mut Tokenizer) -> Result<()> {
    let (Some(path), Some(NormalizerWrapper::BertNormalizer(normalizer))) =
        (hub::settings_file(folder, CONFIG_FILE), tokenizer.get_normalizer())
    else {
        return Ok(());
    };
    let (mut normalizer, settings) = (*normalizer, files::read_json::<Settings>(&path)?);
    if settings.tokenizer_class.is_some_and(|class| PLAIN_CLASSES.contains(&class.as_str())) {
        return Ok(());
    }
    // Unless the settings also cover accents, those are stripped exactly when the case is lowered.
    let accents = normalizer.strip_accents.filter(|_| settings.do_lower_case.is_none());
    normalizer.lowercase = settings.do_lower_case.unwrap_or(normalizer.lowercase);
    normalizer.strip_accents = settings.strip_accents.or(accents);
    normalizer.handle_chinese_chars = settings.tokenize_chinese_chars.unwrap_or(normalizer.handle_chinese_chars);
    tokenizer.with_normalizer(Some(normalizer)).map_err(Error::from_boxed)?;
    Ok(())
}
