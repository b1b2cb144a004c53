//! Cuts the inputs into parts, and hands the chunks of this shard's unfinished ones to workers.

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};

use anyhow::{Result, anyhow, bail};
use xxhash_rust::xxh3::Xxh3;

use super::parts::{self, Note, Step};
use super::{Mill, grind};
use crate::job::{Progress, Workspace};
use crate::sources::{BadRow, Chunk, Chunks, Columns, Format, Input};

/// The input behind one row group.
const CHUNK_BYTES: u64 = 2 << 20;
/// An input that starts with this many bad rows is of another kind.
const MOST_LEADING_BAD_ROWS: u64 = 1000;

/// Gives the fingerprint of every part, of any shard.
pub fn deal<'a>(
    mill: &'a Mill,
    workspace: &'a Workspace,
    workers: &rayon::Scope<'a>,
    steps: SyncSender<Step>,
    progress: &'a Progress,
) -> Result<Vec<u64>> {
    let shard = workspace.shard();
    let mut dealer = Dealer {
        mill,
        workspace,
        workers,
        steps,
        waiting: Some(Vec::new()),
        progress,
        part_bytes: mill.part_bytes(shard),
        redoes_changed_parts: mill.redoes_changed_parts(shard),
        size: mill.input_bytes().filter(|_| mill.chunk_bytes().is_none()),
        finished_size: 0,
        dealt_bytes: 0,
        fingerprints: Vec::new(),
        kept_fields: None,
    };
    for input in &mill.inputs {
        input.read(&mill.columns, |chunks| {
            let (mut probe, identity) = (Probe::default(), input.identity(chunks.format)?);
            while dealer.deal_part(input, &identity, chunks, &mut probe)? {}
            dealer.finished_size += input.size.unwrap_or_default();
            dealer.estimate_total(0.0);
            probe.end(mill, input, chunks.format)?.inspect(|note| progress.note(note));
            Ok(())
        })?;
    }
    dealer.begin()?;
    Ok(dealer.fingerprints)
}

struct Dealer<'a, 'w> {
    mill: &'a Mill<'a>,
    workspace: &'a Workspace,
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
}

impl<'a> Dealer<'a, '_> {
    /// Whether the input had another part.
    fn deal_part(&mut self, input: &'a Input, identity: &str, chunks: &mut Chunks, probe: &mut Probe) -> Result<bool> {
        let (shard, number) = (self.workspace.shard(), self.fingerprints.len() as u64);
        let (is_own, part_bytes) = (shard.takes(number), self.part_bytes);
        let (tables, folder) = (self.mill.tables(), self.workspace.folder());
        let earlier =
            (is_own && self.workspace.resumes()).then(|| parts::finished(tables, folder, shard, number)).flatten();
        // Seeded by the part before, since line numbers depend on all that came first.
        let mut hasher = Xxh3::with_seed(self.fingerprints.last().copied().unwrap_or_default());
        hasher.update(identity.as_bytes());
        let (mut bytes, mut held) = (0, Vec::new());
        while bytes < part_bytes
            && let Some(chunk) = chunks.next_chunk((part_bytes - bytes).min(CHUNK_BYTES) as usize)?
        {
            if !probe.has_document {
                probe.look_at(&chunk, &self.mill.columns)?;
                self.note_idle_settings(input, &chunk, probe);
                probe.has_document.then(|| self.begin()).transpose()?;
            }
            bytes += chunk.bytes().len() as u64;
            self.dealt_bytes += chunk.bytes().len() as u64;
            chunks.share_read().zip(input.size).inspect(|(share, size)| self.estimate_total(share * *size as f64));
            hasher.update(self.kept_fields(chunk.format()).join("\0").as_bytes());
            chunk.hash_into(&mut hasher);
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
            Some(Note { fingerprint: same, tally }) if same == fingerprint => {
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

    fn note_idle_settings(&self, input: &Input, chunk: &Chunk, probe: &Probe) {
        let selection = &self.mill.selection;
        let excludes = selection.excludes_on(&input.source);
        let note = match chunk.format() {
            _ if !probe.has_document => return,
            format if !format.is_xml() && format != Format::Tables && (excludes || selection.until.is_some()) => {
                "is not a dump, so all its rows are kept"
            }
            _ => return,
        };
        self.progress.note(&format!("{input} {note}"));
    }

    fn start(&mut self, input: &'a Input, part: u64, chunk: Chunk) -> Result<()> {
        // Many huge rows at once would fill the memory.
        let works_alone = chunk.bytes().len() as u64 > CHUNK_BYTES * 3 / 2;
        let (mill, progress) = (self.mill, self.progress);
        let kept_fields = self.kept_fields(chunk.format());
        let (reply, ground) = mpsc::sync_channel(1);
        self.send(Step::Rows { part, ground })?;
        // Nobody waits for the reply once the writer has failed.
        let work = move || drop(reply.send(grind::grind(mill, input, &chunk, &kept_fields, progress)));
        match works_alone {
            true => work(),
            false => self.workers.spawn(move |_| work()),
        }
        Ok(())
    }

    fn kept_fields(&mut self, format: Format) -> Arc<[&'a str]> {
        self.kept_fields.get_or_insert_with(|| self.mill.kept_fields(format).into()).clone()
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

/// Looks for an input's first document, so that every shard refuses an input that has none.
#[derive(Default)]
pub struct Probe {
    has_document: bool,
    bad_rows: u64,
    first_bad_row: Option<String>,
}

impl Probe {
    pub fn look_at(&mut self, chunk: &Chunk, columns: &Columns) -> Result<()> {
        for row in chunk.rows(columns) {
            let Err(BadRow { line, fault }) = row else {
                self.has_document = true;
                break;
            };
            self.first_bad_row.get_or_insert_with(|| format!("{} {line}: {fault}", chunk.format().unit()));
            self.bad_rows += 1;
            if self.bad_rows == MOST_LEADING_BAD_ROWS {
                return self.verdict();
            }
        }
        Ok(())
    }

    /// Among several inputs, an empty one only gets a note, and an unreadable text file is a bad row and no more.
    pub fn end(&self, mill: &Mill, input: &Input, format: Format) -> Result<Option<String>> {
        match (mill.inputs.len() > 1, self.has_document, self.bad_rows) {
            (true, false, 0) => Ok(Some(format!("skipped {input}, which is empty"))),
            (true, false, _) if format.is_one_document() => Ok(None),
            _ => self.verdict().map(|()| None),
        }
    }

    fn verdict(&self) -> Result<()> {
        let remedy = "give a dump's Posts.xml, a table with a text column, or text in a .txt file";
        match &self.first_bad_row {
            _ if self.has_document => Ok(()),
            Some(report) => bail!("{report}. No row can be read; {remedy}"),
            None => bail!("it has no rows; {remedy}"),
        }
    }
}
