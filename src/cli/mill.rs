//! `extract` and `tag`.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::job::Shard;
use crate::job::settings::parse_bytes;
use crate::mill::Mill;
use crate::sources::{Columns, Input, Selection, Until};
use crate::taggers;
use crate::text::Markup;

#[derive(Args)]
struct MillArguments {
    /// A Posts.xml, a 7z archive, JSON Lines, a .txt file, a folder of those, or - for standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The folder for the tables
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Do the Ith of N shares of the work, counted from 0
    #[arg(long, value_name = "I/N", default_value = "0/1")]
    shard: Shard,
    /// The source column, and the host of the links [default: from the input's name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    site: Option<String>,
    /// Keep the posts created up to the end of this day, month or year, such as 2018-03
    #[arg(long, value_name = "DATE")]
    until: Option<Until>,
    /// Leave out the threads of a labelled corpus, or of a list of question ids; may be repeated
    #[arg(long, value_name = "FILE")]
    exclude: Vec<PathBuf>,
    /// The key of the text in JSON Lines
    #[arg(long, value_name = "NAME", default_value = "text")]
    text_column: String,
    /// The key of the id in JSON Lines [default: id, or else the line number]
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
    /// The markup of the text in JSON Lines
    #[arg(long, value_enum, default_value_t = Markup::None)]
    markup: Markup,
    /// The input behind each file, and so the most work that a kill loses [default: 64M; for tag, 2M]
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    part_size: Option<u64>,
}

#[derive(Args)]
pub struct ExtractArguments {
    #[command(flatten)]
    mill: MillArguments,
    /// Keep each document's source text, which the offsets point into
    #[arg(long)]
    keep_text: bool,
}

#[derive(Args)]
pub struct TagArguments {
    #[command(flatten)]
    mill: MillArguments,
    /// The tagger folder
    #[arg(long, value_name = "DIR", default_value = "checkpoints/cpu/finetune")]
    model: PathBuf,
}

pub fn extract(arguments: ExtractArguments) -> Result<()> {
    arguments.mill.run(arguments.keep_text, None)
}

pub fn tag(arguments: TagArguments) -> Result<()> {
    arguments.mill.run(true, Some(&arguments.model))
}

impl MillArguments {
    fn run(self, keep_text: bool, model: Option<&Path>) -> Result<()> {
        let inputs = Input::find(&self.inputs, self.site.as_deref())?;
        let mut selection = Selection { until: self.until, ..Selection::default() };
        self.exclude.iter().try_for_each(|path| selection.exclude(path))?;
        let tagger = model.map(taggers::load).transpose()?;
        let columns = Columns { text: self.text_column, id: self.id_column, markup: self.markup };
        let mill =
            Mill { inputs, columns, selection, keep_text, part_bytes: self.part_size, tagger: tagger.as_deref() };
        let manifest = mill.ensure(&self.out, self.shard, model)?;
        Ok(writeln!(stdout(), "{}: {}", manifest.recipe.stage, manifest.outcome.summary)?)
    }
}
