//! Mills inputs into tables, with or without a model: in parts, on all cores, and resumably.
//!
//! One thread cuts the inputs into chunks (`dispatch`), workers turn each into row groups (`worker`), and one thread
//! joins those, in order, into the files of a part (`parts`).

mod bad_rows;
mod dispatch;
mod earlier;
mod embedder;
mod merge_shards;
mod overwrite;
mod parts;
mod preview;
mod summary;
mod tagging;
mod worker;

use std::path::Path;
use std::sync::mpsc;

use anyhow::{Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

pub use self::bad_rows::UnreadableRow;
pub use self::earlier::{is_earlier, read_earlier};
pub use self::embedder::{Embedder, Unit};
pub use self::merge_shards::merge_shards;
use self::overwrite::{COMMANDS, MODEL, PIPE};
pub use self::overwrite::{changed_option, is_same_origin, origin};
pub use self::tagging::mentions;
use crate::job::large::LargeFiles;
use crate::job::{
    Manifest, Outcome, Progress, Recheck, Recipe, Scope, Shard, StageStatus, Workspace, files, fingerprint,
};
use crate::sources::{Columns, DUMP_FIELDS, Encoding, Format, Input, ReadOptions, Selection};
use crate::tables::{DocumentRows, Table, damaged_part};
use crate::taggers::Tagger;
use crate::text::Style;

/// The count by which later stages tell one piped input from another.
pub const PIPE_FINGERPRINT: &str = "pipe_fingerprint";

const EXTRACTED_PART_BYTES: u64 = 64 << 20;
/// A model is a thousand times slower, and a kill loses the part in hand.
const TAGGED_PART_BYTES: u64 = 2 << 20;
/// Bounds memory on any number of cores; shards use more of them.
const MOST_CHUNKS_IN_FLIGHT: usize = 12;

/// The model that a pipeline runs on each document.
#[derive(Clone, Copy, Default)]
pub enum Model<'a> {
    #[default]
    None,
    Tagger(&'a dyn Tagger),
    Embedder(&'a Embedder, Unit),
}

impl<'a> Model<'a> {
    fn tagger(self) -> Option<&'a dyn Tagger> {
        if let Model::Tagger(tagger) = self { Some(tagger) } else { None }
    }

    fn embedder(self) -> Option<(&'a Embedder, Unit)> {
        if let Model::Embedder(embedder, unit) = self { Some((embedder, unit)) } else { None }
    }
}

#[derive(Default)]
pub struct DocumentPipeline<'a> {
    pub inputs: Vec<Input>,
    pub columns: Columns,
    pub encoding: Option<Encoding>,
    /// It is no part of the recipe: a run that a bad row stopped goes on with it.
    pub skips_bad_rows: bool,
    pub selection: Selection,
    pub keep_text: bool,
    /// How much input goes into each file of a table.
    pub part_bytes: Option<u64>,
    pub model: Model<'a>,
    /// The tagger's name, if it comes with stackmill. An upgrade may bring a better one of that name.
    pub shipped_tagger: Option<&'a str>,
    /// Whether the user asked for the model to run in 8 bits, which the recipe records.
    pub asks_for_int8: bool,
    /// Whether the tables of other inputs, another model or other options may be replaced.
    pub overwrite: bool,
}

impl DocumentPipeline<'_> {
    /// Brings `shard` of `folder` up to date. `model` is the folder that the tagger came from.
    pub fn ensure(&self, folder: &Path, shard: Shard, model: Option<&Path>) -> Result<Manifest> {
        self.check()?;
        let (recipe, scope) = (self.recipe(folder, shard, model)?, Scope::Shard(shard));
        let (last, large) = (scope.manifest(folder)?, LargeFiles::among(self.inputs.iter().flat_map(Input::files))?);
        let always_runs = self.reads_a_pipe()
            || damaged_part(folder, scope).is_some()
            || last.as_ref().is_some_and(|last| scope.may_miss_edit(folder, last, &large));
        if let Some(last) = last.filter(|last| !self.overwrite && self.is_tagger_upgraded(&last.recipe, &recipe)) {
            let mut as_it_was = recipe.clone();
            as_it_was.inputs.insert(MODEL.to_owned(), last.recipe.inputs[MODEL].clone());
            as_it_was.contents.remove(MODEL);
            if let (false, StageStatus::Done(mut done)) = (always_runs, scope.standing(folder, &as_it_was)?) {
                done.outcome.summary +=
                    "\n  this stackmill has a better built-in tagger; give --overwrite to tag again with it";
                return Ok(*done);
            }
        }
        let work = |workspace: &Workspace| {
            self.refuse_inputs_among_outputs(folder)?;
            let checks_first_rows = self.allow_replacing(folder, shard, &recipe)?;
            Ok(self.run(workspace, checks_first_rows)?.0)
        };
        let overwrites = if self.overwrite { &COMMANDS[..] } else { &[] };
        Workspace::recheck(
            folder,
            scope,
            recipe.clone(),
            Recheck { overwrites, ..DocumentPipeline::recheck(always_runs) },
            work,
        )
    }

    /// Each part is checked against the inputs, their names, their formats and their encoding.
    pub fn recheck(always_runs: bool) -> Recheck {
        let unchecked = |mut recipe: Recipe| {
            recipe.inputs.retain(|role, _| role != "dump" && role.parse::<u64>().is_err());
            if let Some(settings) = recipe.settings.as_object_mut() {
                settings.retain(|key, _| !["sources", "formats", "encoding"].contains(&key.as_str()));
            }
            recipe
        };
        Recheck { always_runs, unchecked, overwrites: &[] }
    }

    fn refuse_inputs_among_outputs(&self, folder: &Path) -> Result<()> {
        let shown = folder.display();
        self.inputs.iter().try_for_each(|input| {
            ensure!(!input.lies_in(folder), "{shown} holds the tables to be read; give another --out");
            let is_in = |table: &Table| input.files().any(|file| files::lies_in(file, &folder.join(table.name())));
            let is_among_tables = self.tables().iter().any(is_in);
            ensure!(!is_among_tables, "{input} lies among the tables in {shown}; move it, or give another --out");
            Ok(())
        })
    }

    /// Fills a job's stage, whose recipe is the runner's.
    pub fn run_stage(&self, workspace: &Workspace) -> Result<Outcome> {
        let is_piped = self.reads_a_pipe();
        ensure!(!is_piped || workspace.shard() == Shard::WHOLE, "shards cannot share a pipe; give a file or a folder");
        self.check()?;
        let (mut outcome, parts) = self.run(workspace, is_piped && self.has_model() && workspace.resumes())?;
        outcome.counts.extend(is_piped.then(|| (PIPE_FINGERPRINT.to_owned(), xxh3_64(bytemuck::cast_slice(&parts)))));
        Ok(outcome)
    }

    fn check(&self) -> Result<()> {
        let names = self.columns.field_names();
        for (at, name) in names.iter().enumerate() {
            ensure!(
                !names[..at].iter().any(|other| other.eq_ignore_ascii_case(name)),
                "--text-column names {name} twice"
            );
            self.keeps_text().then(|| DocumentRows::check_field_name(name)).transpose()?;
        }
        let reads_tables = self.inputs.iter().any(|input| input.format == Some(Format::Tables));
        let tags_papers = self.model.tagger().is_some_and(|tagger| tagger.style() == Style::Papers);
        ensure!(
            !(reads_tables && tags_papers),
            "a tagger of papers cuts text by its own rules; give it the text, not our tables"
        );
        Ok(())
    }

    /// Also gives the fingerprint of each part's input. With `checks_first_rows`, they must be those in the folder.
    fn run(&self, workspace: &Workspace, checks_first_rows: bool) -> Result<(Outcome, Vec<u64>)> {
        let progress = Progress::new(self.name(), "bytes", self.chunk_bytes());
        // A model fills the cores with one chunk, while the next is read and the last is written.
        let ahead = if self.has_model() { 1 } else { rayon::current_num_threads().min(MOST_CHUNKS_IN_FLIGHT) };
        let (steps, received) = mpsc::sync_channel(ahead);
        let (dispatched, written) = std::thread::scope(|threads| {
            let writer = threads.spawn(|| parts::write(self.tables(), workspace, received, &progress));
            let dispatched = rayon::in_place_scope(|workers| {
                dispatch::dispatch_chunks(self, workspace, checks_first_rows, workers, steps, &progress)
            });
            (dispatched, writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        // When the writer fails, the dealer knows only that it has gone.
        let (tally, fingerprints) = (written?, dispatched?);
        if self.redoes_changed_parts(workspace.shard()) {
            parts::settle(self.tables(), workspace, &fingerprints)?;
        }
        Ok((summary::outcome(tally, workspace, self.tables())?, fingerprints))
    }

    fn reading(&self) -> ReadOptions<'_> {
        ReadOptions { columns: &self.columns, encoding: self.encoding }
    }

    fn name(&self) -> &'static str {
        match self.model {
            Model::None => "extract",
            Model::Tagger(_) => "tag",
            Model::Embedder(..) => "embed",
        }
    }

    fn has_model(&self) -> bool {
        !matches!(self.model, Model::None)
    }

    fn tables(&self) -> &'static [Table] {
        match self.model.embedder() {
            Some(_) => &[Table::Documents, Table::Sentences, Table::Snippets, Table::Embeddings],
            None => DocumentPipeline::tables_of(self.model.tagger().is_some()),
        }
    }

    fn tables_of(is_tagged: bool) -> &'static [Table] {
        match is_tagged {
            true => &[Table::Documents, Table::Sentences, Table::Snippets, Table::Entities],
            false => &[Table::Documents, Table::Sentences, Table::Snippets],
        }
    }

    fn input_bytes(&self) -> Option<u64> {
        self.inputs.iter().map(|input| input.size).sum()
    }

    fn chunk_bytes(&self) -> Option<u64> {
        self.inputs.iter().map(Input::chunk_bytes).sum()
    }

    fn reads_a_pipe(&self) -> bool {
        self.input_bytes().is_none()
    }

    /// Otherwise the input must be the one that all shards began with.
    fn redoes_changed_parts(&self, shard: Shard) -> bool {
        self.reads_a_pipe() || shard == Shard::WHOLE
    }

    fn keeps_text(&self) -> bool {
        self.keep_text || self.model.tagger().is_some()
    }

    /// The columns of source text, for all the inputs. `format` is what the first turned out to be.
    fn kept_fields(&self, format: Format) -> Vec<&str> {
        let is_plain =
            |format: Option<Format>| format.is_none_or(|format| !format.is_xml() && format != Format::Tables);
        let has_plain =
            is_plain(Some(format)) || self.inputs.len() > 1 && self.inputs.iter().any(|input| is_plain(input.format));
        let stored = self.inputs.iter().flat_map(Input::stored_fields).map(String::as_str);
        let mut names = DUMP_FIELDS.to_vec();
        for name in self.columns.field_names().into_iter().filter(|_| has_plain).chain(stored) {
            names.extend((!names.iter().any(|known| known.eq_ignore_ascii_case(name))).then_some(name));
        }
        if self.keeps_text() { names } else { Vec::new() }
    }

    fn part_bytes(&self, shard: Shard) -> u64 {
        let usual = if self.has_model() { TAGGED_PART_BYTES } else { EXTRACTED_PART_BYTES };
        // Several parts for each shard, so that they share a small input too.
        let shared = self.input_bytes().filter(|_| shard.count > 1).map(|bytes| bytes / (4 * u64::from(shard.count)));
        self.part_bytes.unwrap_or(shared.map_or(usual, |shared| shared.min(usual))).max(1)
    }

    fn recipe(&self, folder: &Path, shard: Shard, model: Option<&Path>) -> Result<Recipe> {
        let Recipe { mut inputs, mut contents, mut origins, .. } = Recipe::default();
        for (role, input) in (1..).map(|number| number.to_string()).zip(&self.inputs) {
            contents.extend(LargeFiles::among(input.files())?.fingerprint()?.map(|print| (role.clone(), print)));
            origins.extend(origin(input, folder).map(|origin| (role.clone(), origin)));
            inputs.insert(role, input.fingerprint()?.unwrap_or_else(|| PIPE.to_owned()));
        }
        if !self.selection.excluded.is_empty() {
            inputs.insert("exclude".to_owned(), fingerprint::of_bytes(&serde_json::to_vec(&self.selection.excluded)?));
        }
        if let Some(model) = model {
            inputs.insert(MODEL.to_owned(), fingerprint::of_path(model)?);
            contents.extend(LargeFiles::among([model])?.fingerprint()?.map(|print| (MODEL.to_owned(), print)));
            origins.extend(self.shipped_tagger.map(|name| (MODEL.to_owned(), name.to_owned())));
        }
        let settings = serde_json::json!({
            "sources": self.inputs.iter().map(|input| &input.source).collect::<Vec<_>>(),
            "formats": self.inputs.iter().map(|input| input.format).collect::<Vec<_>>(),
            "encoding": self.encoding,
            "columns": self.columns,
            "per": self.model.embedder().map(|(_, unit)| unit),
            "pooling": self.model.embedder().and_then(|(embedder, _)| embedder.own_pooling()),
            "int8": self.asks_for_int8.then_some(true),
            "until": self.selection.until,
            "keep_text": self.keeps_text(),
            "part_size": self.part_bytes(shard),
        });
        Ok(Recipe { stage: self.name().to_owned(), settings, inputs, contents, origins })
    }
}
