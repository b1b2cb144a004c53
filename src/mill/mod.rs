//! Mills inputs into tables, with or without a tagger: in parts, on all cores, and resumably.
//!
//! One thread cuts the inputs into chunks (`deal`), workers turn each into row groups (`grind`), and one thread
//! joins those, in order, into the files of a part (`parts`).

mod deal;
mod gather;
mod grind;
mod labeller;
mod parts;
mod summary;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc;

use anyhow::{Result, ensure};

pub use self::gather::gather;
use crate::job::{Manifest, Outcome, Progress, Recipe, Scope, Shard, Workspace, fingerprint};
use crate::sources::{Columns, DUMP_FIELDS, Format, Input, Selection};
use crate::tables::{DocumentRows, Table};
use crate::taggers::Tagger;

const EXTRACTED_PART_BYTES: u64 = 64 << 20;
/// A tagger is a thousand times slower, and a kill loses the part in hand.
const TAGGED_PART_BYTES: u64 = 2 << 20;
/// Bounds memory on any number of cores; shards use more of them.
const MOST_CHUNKS_IN_FLIGHT: usize = 12;

#[derive(Default)]
pub struct Mill<'a> {
    pub inputs: Vec<Input>,
    pub columns: Columns,
    pub selection: Selection,
    pub keep_text: bool,
    /// How much input goes into each file of a table.
    pub part_bytes: Option<u64>,
    pub tagger: Option<&'a dyn Tagger>,
}

impl Mill<'_> {
    /// Brings `shard` of `folder` up to date. `model` is the folder that the tagger came from.
    pub fn ensure(&self, folder: &Path, shard: Shard, model: Option<&Path>) -> Result<Manifest> {
        if self.keeps_text() {
            DocumentRows::check_field_name(&self.columns.text)?;
        }
        let (recipe, scope) = (self.recipe(shard, model)?, Scope::Shard(shard));
        match self.reads_a_pipe() {
            true => Workspace::recheck(folder, scope, recipe, |workspace| self.run(workspace)),
            false => Workspace::ensure(folder, scope, recipe, |workspace| self.run(workspace)),
        }
    }

    /// Fills a job's stage, whose recipe is the runner's.
    pub fn run_stage(&self, workspace: &Workspace) -> Result<Outcome> {
        ensure!(!self.reads_a_pipe(), "a job cannot tell whether a pipe has changed; give it a file or a folder");
        self.run(workspace)
    }

    fn run(&self, workspace: &Workspace) -> Result<Outcome> {
        let progress = Progress::new(self.name(), "bytes", self.input_bytes());
        let (steps, received) = mpsc::sync_channel(rayon::current_num_threads().min(MOST_CHUNKS_IN_FLIGHT));
        let (dealt, written) = std::thread::scope(|threads| {
            let writer = threads.spawn(|| parts::write(self.tables(), workspace, received, &progress));
            let dealt = rayon::in_place_scope(|workers| deal::deal(self, workspace, workers, steps, &progress));
            (dealt, writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        // When the writer fails, the dealer knows only that it has gone.
        let (tally, fingerprints) = (written?, dealt?);
        if self.reads_a_pipe() {
            parts::settle(self.tables(), workspace, &fingerprints)?;
        }
        summary::outcome(tally, self.tagger.map(|_| workspace))
    }

    fn name(&self) -> &'static str {
        if self.tagger.is_some() { "tag" } else { "extract" }
    }

    fn tables(&self) -> &'static [Table] {
        Mill::tables_of(self.tagger.is_some())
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

    fn reads_a_pipe(&self) -> bool {
        self.input_bytes().is_none()
    }

    fn keeps_text(&self) -> bool {
        self.keep_text || self.tagger.is_some()
    }

    /// The columns of source text while an input of `format` is read. They are the same for all the inputs.
    fn kept_fields(&self, format: Format) -> Vec<&str> {
        let may_be_mixed = self.inputs.len() > 1 && self.inputs.iter().any(|input| input.format != Some(Format::Dump));
        let text = self.columns.text.as_str();
        let is_new = !DUMP_FIELDS.iter().any(|name| name.eq_ignore_ascii_case(text));
        let own = (is_new && (may_be_mixed || format != Format::Dump)).then_some(text);
        DUMP_FIELDS.into_iter().chain(own).filter(|_| self.keeps_text()).collect()
    }

    fn part_bytes(&self, shard: Shard) -> u64 {
        let usual = if self.tagger.is_some() { TAGGED_PART_BYTES } else { EXTRACTED_PART_BYTES };
        // Several parts for each shard, so that they share a small input too.
        let shared = self.input_bytes().filter(|_| shard.count > 1).map(|bytes| bytes / (4 * u64::from(shard.count)));
        self.part_bytes.unwrap_or(shared.map_or(usual, |shared| shared.min(usual))).max(1)
    }

    fn recipe(&self, shard: Shard, model: Option<&Path>) -> Result<Recipe> {
        let mut inputs = BTreeMap::new();
        for (number, input) in (1..).zip(&self.inputs) {
            inputs.insert(number.to_string(), input.fingerprint()?.unwrap_or_else(|| "pipe".to_owned()));
        }
        if !self.selection.excluded.is_empty() {
            inputs.insert("exclude".to_owned(), fingerprint::of_bytes(&serde_json::to_vec(&self.selection.excluded)?));
        }
        if let Some(model) = model {
            inputs.insert("model".to_owned(), fingerprint::of_path(model)?);
        }
        let settings = serde_json::json!({
            "sources": self.inputs.iter().map(|input| &input.source).collect::<Vec<_>>(),
            "columns": self.columns,
            "until": self.selection.until,
            "keep_text": self.keeps_text(),
            "part_size": self.part_bytes(shard),
        });
        Ok(Recipe { stage: self.name().to_owned(), settings, inputs })
    }
}
