//! The `export` command writes a tagger for another library.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::taggers::{self, TaggerFolder};

#[derive(Args)]
pub struct ExportArguments {
    /// A tagger folder, or the name of a shipped tagger
    #[arg(value_name = "MODEL")]
    model: PathBuf,
    /// What is to read it
    #[arg(long, value_enum)]
    to: Target,
    /// A new folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    /// A whole model for AutoModelForTokenClassification, with any adapter merged
    Transformers,
}

pub fn export(ExportArguments { model, to: Target::Transformers, out }: ExportArguments) -> Result<()> {
    taggers::export(TaggerFolder::find(&model)?.path(), &out)
}
