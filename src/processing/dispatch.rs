//! Cuts the inputs into parts, and hands the chunks of this shard's unfinished parts to workers.

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};

use anyhow::{Context, Result, bail};
use xxhash_rust::xxh3::Xxh3;

use super::bad_rows::FirstDocumentCheck;
use super::parts::{self, PartMetadata};
use super::pipeline::{DocumentColumns, DocumentPipeline};
use super::size_estimate::SizeEstimate;
use super::summary::{EMPTY_INPUTS, RowCounts, UNREAD_FILES};
use super::worker;
use super::writer::{Step, StepSender};
use crate::job::{Progress, Workspace};
use crate::sources::{Chunk, Chunks, DeletedPosts, Input};

/// The bytes of input behind one row group.
const CHUNK_BYTES: u64 = 2 << 20;
/// The filters are tried on this many rows before anything is replaced.
const CHECKED_ROWS: usize = 100;

/// Reads all inputs, and returns the fingerprint of every part of every shard.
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
        writer: StepSender::new(workspace, steps),
        progress,
        size_estimate: SizeEstimate::new(pipeline, progress),
        part_bytes: pipeline.part_bytes(shard),
        redoes_changed_parts: pipeline.redoes_changed_parts(shard),
        fingerprints: Vec::new(),
        columns: None,
        deleted: DeletedPosts::among(&pipeline.inputs, pipeline.read_options()),
    };
    pipeline.inputs.iter().try_for_each(|input| dispatcher.dispatch_input(input))?;
    dispatcher.writer.begin()?;
    Ok(dispatcher.fingerprints)
}

struct Dispatcher<'a, 'w> {
    pipeline: &'a DocumentPipeline<'a>,
    workspace: &'a Workspace,
    /// Whether the first rows have yet to be compared with those that the folder has.
    checks_first_rows: bool,
    workers: &'w rayon::Scope<'a>,
    writer: StepSender<'a>,
    progress: &'a Progress,
    size_estimate: SizeEstimate<'a>,
    part_bytes: u64,
    redoes_changed_parts: bool,
    /// The fingerprint of each part so far.
    fingerprints: Vec<u64>,
    /// The further columns of `documents`, which are known from the first chunk on.
    columns: Option<Arc<DocumentColumns<'a>>>,
    deleted: DeletedPosts<'a>,
}

impl<'a> Dispatcher<'a, '_> {
    fn dispatch_input(&mut self, input: &'a Input) -> Result<()> {
        if let Some(warning) = input.unread_warning() {
            self.count_once(UNREAD_FILES, input.unread_files.len(), &warning)?;
        }
        input.read(self.pipeline.read_options(), |chunks| {
            let (mut first_document, identity) = (FirstDocumentCheck::default(), input.identity(chunks)?);
            while self.dispatch_part(input, &identity, chunks, &mut first_document)? {}
            self.size_estimate.finish_input(input);
            if first_document.finish(self.pipeline, chunks)? {
                self.count_once(EMPTY_INPUTS, 1, &format!("skipped {input}, which is empty"))?;
            }
            Ok(())
        })
    }

    /// Reads the input's next part, and has it written unless it is finished or belongs to another shard.
    /// Returns whether there was such a part.
    fn dispatch_part(
        &mut self,
        input: &'a Input,
        identity: &str,
        chunks: &mut Chunks,
        first_document: &mut FirstDocumentCheck,
    ) -> Result<bool> {
        let number = self.fingerprints.len() as u64;
        let is_own = self.workspace.shard().takes(number);
        let stored = is_own.then(|| self.stored_part(number)).flatten();
        // The part before is the seed, since line numbers depend on all that came first.
        let mut hasher = Xxh3::with_seed(self.fingerprints.last().copied().unwrap_or_default());
        hasher.update(identity.as_bytes());
        let (mut bytes, mut held) = (0, Vec::new());
        while bytes < self.part_bytes
            && let Some(mut chunk) = chunks.next_chunk((self.part_bytes - bytes).min(CHUNK_BYTES) as usize)?
        {
            self.begin_at_first_document(input, &chunk, first_document)?;
            self.deleted.mark(input, &mut chunk);
            bytes += chunk.size() as u64;
            self.size_estimate.add_chunk(input, chunks, &chunk);
            let columns = self.columns(input, &chunk)?;
            hasher.update((columns.texts.join("\0") + &columns.kept.signature()).as_bytes());
            chunk.hash_into(&mut hasher, self.pipeline.selection.filters(&chunk));
            match stored {
                None if is_own => self.start_worker(input, number, chunk)?,
                // The input may have other bytes this time, which shows only at the end of the part.
                Some(_) if self.redoes_changed_parts => held.push(chunk),
                _ => self.progress.skip(chunk.size() as u64),
            }
        }
        if bytes == 0 {
            return Ok(false);
        }
        let fingerprint = hasher.digest();
        self.fingerprints.push(fingerprint);
        match stored {
            Some(stored) if stored.fingerprint == fingerprint => {
                self.progress.skip(held.iter().map(|chunk| chunk.size() as u64).sum());
                self.writer.send(Step::Count(stored.counts))?;
            }
            Some(_) if held.is_empty() => {
                bail!(
                    "it, or its name, has changed since {} was begun; remove that folder",
                    self.workspace.folder().display()
                )
            }
            _ if is_own => {
                held.into_iter().try_for_each(|chunk| self.start_worker(input, number, chunk))?;
                self.writer.send(Step::EndPart { fingerprint })?;
            }
            _ => {}
        }
        Ok(true)
    }

    /// Returns the metadata of a part that an earlier run finished, if this run may keep the part.
    fn stored_part(&self, number: u64) -> Option<PartMetadata> {
        let (folder, shard) = (self.workspace.folder(), self.workspace.shard());
        let stored =
            self.workspace.resumes().then(|| parts::finished(self.pipeline.tables(), folder, shard, number))?;
        stored.filter(|metadata| self.pipeline.accepts_bad_rows_of(metadata, folder, shard, number))
    }

    /// Lets the writer begin if `chunk` has the input's first document and passes the checks.
    /// A run that its first rows stop thus replaces nothing.
    fn begin_at_first_document(&mut self, input: &Input, chunk: &Chunk, check: &mut FirstDocumentCheck) -> Result<()> {
        let had_document = check.has_document;
        check.inspect(self.pipeline, chunk)?;
        if check.has_document && !had_document {
            worker::select(self.pipeline, input, chunk, CHECKED_ROWS)?;
            if std::mem::take(&mut self.checks_first_rows) {
                self.pipeline.refuse_other_rows(self.workspace.folder(), input, chunk)?;
            }
            self.columns(input, chunk)?;
            self.writer.begin()?;
        }
        Ok(())
    }

    /// Prints `warning`, and counts something that lies in no part. The first shard counts it for all.
    fn count_once(&mut self, name: &str, amount: usize, warning: &str) -> Result<()> {
        self.progress.note(warning);
        let mut counts = RowCounts::default();
        (self.workspace.shard().index == 0).then(|| counts.count(name, amount));
        self.writer.send(Step::Count(counts))
    }

    /// Has a worker process `chunk`, and tells the writer where to wait for the output.
    fn start_worker(&mut self, input: &'a Input, part: u64, chunk: Chunk) -> Result<()> {
        // Many huge rows at once would fill the memory.
        let works_alone = chunk.size() as u64 > CHUNK_BYTES * 3 / 2;
        let (pipeline, progress) = (self.pipeline, self.progress);
        let columns = self.columns(input, &chunk)?;
        let (reply, output) = mpsc::sync_channel(1);
        self.writer.send(Step::Rows { part, output })?;
        let work = move || {
            let output = worker::process_chunk(pipeline, input, &chunk, &columns, progress);
            // Nobody waits for the reply once the writer has failed.
            drop(reply.send(output.with_context(|| input.to_string())));
        };
        match works_alone {
            true => work(),
            false => self.workers.spawn(move |_| work()),
        }
        Ok(())
    }

    /// Returns the further columns of `documents`. The first call settles them.
    fn columns(&mut self, input: &Input, chunk: &Chunk) -> Result<Arc<DocumentColumns<'a>>> {
        if let Some(columns) = &self.columns {
            return Ok(columns.clone());
        }
        let columns = self.pipeline.document_columns(input, chunk)?;
        columns.kept.notes.iter().for_each(|note| self.progress.note(note));
        Ok(self.columns.insert(Arc::new(columns)).clone())
    }
}
