//! `extract`, `tag` and `embed`.

use std::io::{IsTerminal, Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::job::settings::parse_bytes;
use crate::job::{Shard, hub, terminal};
use crate::mill::{Embedder, Mill, Unit};
use crate::sources::{Columns, Encoding, Format, Search, Selection, Until};
use crate::taggers::{self, TaggerFolder};
use crate::text::Markup;

#[derive(Args)]
struct MillArguments {
    /// A dump, Parquet, JSON Lines, CSV, TSV, text or Markdown, perhaps compressed; a folder; or - for standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// Do the Ith of N shares of the work, counted from 0
    #[arg(long, value_name = "I/N", default_value = "0/1", requires = "out")]
    shard: Shard,
    /// Replace the tables that other inputs, another model or other options left in --out
    #[arg(long, requires = "out")]
    overwrite: bool,
    /// The source column, and the host of the links [default: from the input's name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    site: Option<String>,
    /// Keep the posts created up to the end of this day, month or year, such as 2018-03
    #[arg(long, value_name = "DATE")]
    until: Option<Until>,
    /// Leave out the threads of a labelled corpus, or of a list of question ids; may be repeated
    #[arg(long, value_name = "FILE")]
    exclude: Vec<PathBuf>,
    /// Read each dump's comments too
    #[arg(long, conflicts_with = "exclude")]
    comments: bool,
    /// What the named files and standard input hold [default: by the name, or else by the first bytes]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// A table's column of text; may be repeated [default: title, body and text]
    #[arg(long, value_name = "NAME")]
    text_column: Vec<String>,
    /// A table's column of ids [default: id or doc_id, or else the row's number]
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
    /// The texts' markup [default: what a body shows, or a file's name; or else none]
    #[arg(long, value_enum)]
    markup: Option<Markup>,
    /// The inputs' encoding, such as windows-1252 [default: UTF-8, or what a BOM says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// Go on past the rows that cannot be read, and list them in the table rejects
    #[arg(long)]
    skip_bad_rows: bool,
    /// The input behind each file, and so the most work that a kill loses [default: 64M; with a model, 2M]
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    part_size: Option<u64>,
}

#[derive(Args)]
pub struct ExtractArguments {
    #[command(flatten)]
    mill: MillArguments,
    /// The folder for the tables
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Keep each document's source text, which the offsets point into
    #[arg(long)]
    keep_text: bool,
}

#[derive(Args)]
pub struct TagArguments {
    #[command(flatten)]
    mill: MillArguments,
    /// The folder for the tables [default: only show the first sentences, with their entities]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A tagger folder, or a shipped tagger: small, or base, which is more accurate [default: small]
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
}

#[derive(Args)]
pub struct EmbedArguments {
    #[command(flatten)]
    extract: ExtractArguments,
    /// An encoder's or a tagger's folder, a model on the hub, or base
    #[arg(long, value_name = "DIR")]
    model: String,
    /// What gets a vector
    #[arg(long, value_enum, default_value_t = Unit::Sentence)]
    per: Unit,
}

pub fn extract(ExtractArguments { mill, out, keep_text }: ExtractArguments) -> Result<()> {
    fill(&Mill { keep_text, ..mill.mill()? }, &out, mill.shard, None)
}

pub fn tag(TagArguments { mill: arguments, out, model }: TagArguments) -> Result<()> {
    let (mill, folder) = (arguments.mill()?, TaggerFolder::find(model)?);
    let tagger = taggers::load(folder.path())?;
    let mill = Mill { tagger: Some(&*tagger), shipped_tagger: folder.shipped().map(|shipped| shipped.name), ..mill };
    let in_colour = stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    match out {
        Some(out) => fill(&mill, &out, arguments.shard, Some(folder.path())),
        None => mill.preview(&*tagger, in_colour, &mut stdout()),
    }
}

pub fn embed(EmbedArguments { extract, model, per }: EmbedArguments) -> Result<()> {
    let (mill, folder) = (extract.mill.mill()?, TaggerFolder::find(Some(model.clone().into()))?);
    let folder = if folder.shipped().is_some() { folder.path() } else { &hub::embedder_folder(&model)? };
    let mill = Mill { embedder: Some(&Embedder::load(folder, per)?), keep_text: extract.keep_text, ..mill };
    fill(&mill, &extract.out, extract.mill.shard, Some(folder))
}

fn fill(mill: &Mill, out: &Path, shard: Shard, model: Option<&Path>) -> Result<()> {
    let manifest = mill.ensure(out, shard, model)?;
    mill.change_since(&manifest)
        .inspect(|change| note!("{} is done, but {change}: remove its tables to redo it", out.display()));
    Ok(writeln!(terminal::stdout(), "{}: {}", manifest.recipe.stage, manifest.outcome.summary)?)
}

impl MillArguments {
    fn mill(&self) -> Result<Mill<'static>> {
        let search = Search { site: self.site.as_deref(), format: self.format, comments: self.comments };
        let (inputs, mut selection) =
            (search.find(&self.inputs)?, Selection { until: self.until, ..Default::default() });
        self.exclude.iter().try_for_each(|path| selection.exclude(path))?;
        let columns = Columns { texts: self.text_column.clone(), id: self.id_column.clone(), markup: self.markup };
        let (encoding, skips_bad_rows) = (self.encoding, self.skip_bad_rows);
        let (part_bytes, overwrite) = (self.part_size, self.overwrite);
        Ok(Mill { inputs, columns, encoding, skips_bad_rows, selection, part_bytes, overwrite, ..Mill::default() })
    }
}
