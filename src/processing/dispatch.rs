//! Cuts the inputs into parts, and hands the chunks of this shard's unfinished ones to workers.

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};

use anyhow::{Context, Result, anyhow, bail};
use xxhash_rust::xxh3::Xxh3;

use super::bad_rows::Probe;
use super::parts::{self, PartMetadata, Step};
use super::summary::{EMPTY_INPUTS, RowCounts, UNREAD_FILES};
use super::{DocumentPipeline, worker};
use crate::job::{Progress, Workspace};
use crate::sources::{Chunk, Chunks, DeletedPosts, Format, Input};

/// The input behind one row group.
const CHUNK_BYTES: u64 = 2 << 20;
const CHECKED_ROWS: usize = 100;

/// Gives the fingerprint of every part, of any shard.
pub fn dispatch_chunks<'a>(
    pipeline: &'a DocumentPipeline,
    workspace: &'a Workspace,
    checks_first_rows: bool,
    workers: &rayon::Scope<'a>,
    steps: SyncSender<Step>,
    progress: &'a Progress,
) -> Result<Vec<u64>> {
    let shard = workspace.shard();
    let mut dispatcher = Dispatcher {
        pipeline,
        workspace,
        checks_first_rows,
        workers,
        steps,
        waiting: Some(Vec::new()),
        progress,
        part_bytes: pipeline.part_bytes(shard),
        redoes_changed_parts: pipeline.redoes_changed_parts(shard),
        size: pipeline.input_bytes().filter(|_| pipeline.chunk_bytes().is_none()),
        finished_size: 0,
        dealt_bytes: 0,
        fingerprints: Vec::new(),
        kept_fields: None,
        deleted: DeletedPosts::among(&pipeline.inputs, pipeline.reading()),
    };
    for input in &pipeline.inputs {
        if let Some(note) = input.unread_note() {
            dispatcher.count_once(UNREAD_FILES, input.unread_beside.len(), &note)?;
        }
        input.read(pipeline.reading(), |chunks| {
            let (mut probe, identity) = (Probe::default(), input.identity(chunks.format)?);
            while dispatcher.dispatch_part(input, &identity, chunks, &mut probe)? {}
            dispatcher.finished_size += input.size.unwrap_or_default();
            dispatcher.estimate_total(0.0);
            if probe.end(pipeline, chunks.format)? {
                dispatcher.count_once(EMPTY_INPUTS, 1, &format!("skipped {input}, which is empty"))?;
            }
            Ok(())
        })?;
    }
    dispatcher.begin()?;
    Ok(dispatcher.fingerprints)
}

struct Dispatcher<'a, 'w> {
    pipeline: &'a DocumentPipeline<'a>,
    workspace: &'a Workspace,
    /// Whether the first rows must be those that the folder has, until they have been seen.
    checks_first_rows: bool,
    workers: &'w rayon::Scope<'a>,
    steps: SyncSender<Step>,
    /// The steps before the first document. An input that has none leaves the folder as it was.
    waiting: Option<Vec<Step>>,
    progress: &'a Progress,
    part_bytes: u64,
    redoes_changed_parts: bool,
    /// Of all inputs, if it is known and is not that of their chunks.
    size: Option<u64>,
    finished_size: u64,
    dealt_bytes: u64,
    fingerprints: Vec<u64>,
    /// Known from the first chunk on.
    kept_fields: Option<Arc<[&'a str]>>,
    deleted: DeletedPosts<'a>,
}

impl<'a> Dispatcher<'a, '_> {
    /// Whether the input had another part.
    fn dispatch_part(
        &mut self,
        input: &'a Input,
        identity: &str,
        chunks: &mut Chunks,
        probe: &mut Probe,
    ) -> Result<bool> {
        let (shard, number) = (self.workspace.shard(), self.fingerprints.len() as u64);
        let (is_own, part_bytes) = (shard.takes(number), self.part_bytes);
        let (tables, folder) = (self.pipeline.tables(), self.workspace.folder());
        let earlier =
            (is_own && self.workspace.resumes()).then(|| parts::finished(tables, folder, shard, number)).flatten();
        let earlier = earlier.filter(|note| self.pipeline.accepts_bad_rows_of(note, folder, shard, number));
        // Seeded by the part before, since line numbers depend on all that came first.
        let mut hasher = Xxh3::with_seed(self.fingerprints.last().copied().unwrap_or_default());
        hasher.update(identity.as_bytes());
        let (mut bytes, mut held) = (0, Vec::new());
        while bytes < part_bytes
            && let Some(mut chunk) = chunks.next_chunk((part_bytes - bytes).min(CHUNK_BYTES) as usize)?
        {
            let had_document = probe.has_document;
            probe.look_at(self.pipeline, &chunk)?;
            if probe.has_document && !had_document {
                // Nothing is replaced by a run that its first rows stop.
                worker::select(self.pipeline, input, &chunk, CHECKED_ROWS)?;
                if std::mem::take(&mut self.checks_first_rows) {
                    self.pipeline.refuse_other_rows(folder, input, &chunk)?;
                }
                self.begin()?;
            }
            self.deleted.mark(input, &mut chunk, &self.pipeline.columns);
            bytes += chunk.bytes().len() as u64;
            self.dealt_bytes += chunk.bytes().len() as u64;
            chunks.share_read().zip(input.size).inspect(|(share, size)| self.estimate_total(share * *size as f64));
            hasher.update(self.kept_fields(chunk.format()).join("\0").as_bytes());
            chunk.hash_into(&mut hasher, self.pipeline.selection.filters(&chunk));
            match earlier {
                None if is_own => self.start(input, number, chunk)?,
                // The input may have other bytes this time, which shows only at the end of the part.
                Some(_) if self.redoes_changed_parts => held.push(chunk),
                _ => self.progress.skip(chunk.bytes().len() as u64),
            }
        }
        if bytes == 0 {
            return Ok(false);
        }
        let fingerprint = hasher.digest();
        self.fingerprints.push(fingerprint);
        match earlier {
            Some(PartMetadata { fingerprint: same, tally }) if same == fingerprint => {
                self.progress.skip(held.iter().map(|chunk| chunk.bytes().len() as u64).sum());
                self.send(Step::Finished(tally))?;
            }
            Some(_) if held.is_empty() => {
                bail!(
                    "it, or its name, has changed since {} was begun; remove that folder",
                    self.workspace.folder().display()
                )
            }
            _ if is_own => {
                held.into_iter().try_for_each(|chunk| self.start(input, number, chunk))?;
                self.send(Step::EndPart { fingerprint })?;
            }
            _ => {}
        }
        Ok(true)
    }

    /// `read` is how much of the present input's size is behind the chunks so far.
    fn estimate_total(&self, read: f64) {
        let bytes_per_size = self.dealt_bytes as f64 / (self.finished_size as f64 + read).max(1.0);
        self.size.inspect(|size| self.progress.expect((*size as f64 * bytes_per_size) as u64));
    }

    /// Counts what lies in no part. The first shard counts it for all.
    fn count_once(&mut self, name: &str, amount: usize, note: &str) -> Result<()> {
        self.progress.note(note);
        let mut tally = RowCounts::default();
        (self.workspace.shard().index == 0).then(|| tally.count(name, amount));
        self.send(Step::Finished(tally))
    }

    fn start(&mut self, input: &'a Input, part: u64, chunk: Chunk) -> Result<()> {
        // Many huge rows at once would fill the memory.
        let works_alone = chunk.bytes().len() as u64 > CHUNK_BYTES * 3 / 2;
        let (pipeline, progress) = (self.pipeline, self.progress);
        let kept_fields = self.kept_fields(chunk.format());
        let (reply, output) = mpsc::sync_channel(1);
        self.send(Step::Rows { part, output })?;
        // Nobody waits for the reply once the writer has failed.
        let work = move || {
            let output = worker::process_chunk(pipeline, input, &chunk, &kept_fields, progress);
            drop(reply.send(output.with_context(|| input.to_string())));
        };
        match works_alone {
            true => work(),
            false => self.workers.spawn(move |_| work()),
        }
        Ok(())
    }

    fn kept_fields(&mut self, format: Format) -> Arc<[&'a str]> {
        self.kept_fields.get_or_insert_with(|| self.pipeline.kept_fields(format).into()).clone()
    }

    fn begin(&mut self) -> Result<()> {
        self.workspace.begin()?;
        self.waiting.take().into_iter().flatten().try_for_each(|step| self.send(step))
    }

    fn send(&mut self, step: Step) -> Result<()> {
        match &mut self.waiting {
            Some(waiting) => waiting.push(step),
            None => self.steps.send(step).map_err(|_| anyhow!("the tables cannot be written"))?,
        }
        Ok(())
    }
}
