//! The answers and comments that go with a deleted post. Dumps mark the post alone.

use foldhash::HashMap;

use super::{Chunk, Columns, Document, Format, Input, PostType, ReadOptions};

/// How far to look for a first deleted post. Most dumps have none, and the others have them throughout.
const PLAIN_SEARCH_BYTES: usize = 1 << 30;
const PACKED_SEARCH_BYTES: usize = 4 << 20;
const CHUNK_BYTES: usize = 1 << 20;

/// The ids of each source's deleted posts.
#[derive(Default)]
pub struct DeletedPosts<'a>(HashMap<&'a str, Ids>);

impl<'a> DeletedPosts<'a> {
    pub fn among(inputs: &'a [Input], reading: ReadOptions) -> Self {
        let mut deleted = DeletedPosts::default();
        inputs.iter().for_each(|input| deleted.0.entry(&input.source).or_default().look_ahead(input, reading));
        deleted
    }

    /// Marks the rows that go with a deleted post. It must see every chunk, in order.
    pub fn mark(&mut self, input: &'a Input, chunk: &mut Chunk, columns: &Columns) {
        self.0.entry(&input.source).or_default().mark(chunk, columns);
    }
}

/// As bits, since a large site has millions.
#[derive(Default)]
struct Ids(HashMap<i64, u64>);

impl Ids {
    /// Reads a file for its deleted posts beforehand, since an answer may stand before its question.
    fn look_ahead(&mut self, input: &Input, reading: ReadOptions) {
        let is_of_posts =
            |format: Format| !format.is_one_document() && ![Format::Tables, Format::Comments].contains(&format);
        if input.size.is_none() || !input.format.is_none_or(is_of_posts) {
            return;
        }
        let mut room = if input.is_packed() { PACKED_SEARCH_BYTES } else { PLAIN_SEARCH_BYTES };
        let searched = input.read(reading, |chunks| {
            while chunks.tells_deletions()
                && (room > 0 || !self.0.is_empty())
                && let Some(chunk) = chunks.next_chunk(CHUNK_BYTES)?
            {
                room = room.saturating_sub(chunk.bytes().len());
                if chunk.may_have_deleted_posts() {
                    chunk.rows(reading.columns).flatten().for_each(|document| self.add_if_deleted(&document));
                }
            }
            Ok(())
        });
        // The real reading meets the same fault, and reports it once the parts before it are written.
        drop(searched);
    }

    fn mark(&mut self, chunk: &mut Chunk, columns: &Columns) {
        if self.0.is_empty() && !chunk.may_have_deleted_posts() {
            return;
        }
        let mut orphans = Vec::new();
        for (at, document) in chunk.rows(columns).enumerate() {
            let Ok(document) = document else { continue };
            self.add_if_deleted(&document);
            if document.post.is_some() && document.thread.known().is_some_and(|id| self.contains(id)) {
                orphans.push(at);
                self.add(&document);
            }
        }
        chunk.orphans = orphans;
    }

    fn add_if_deleted(&mut self, document: &Document) {
        if document.post.as_ref().is_some_and(|post| post.is_deleted) {
            self.add(document);
        }
    }

    /// Comments are numbered apart from posts.
    fn add(&mut self, document: &Document) {
        let post = document.post.as_ref().filter(|post| post.post_type != Some(PostType::Comment));
        if let Some(id) = post.and_then(|post| post.id) {
            *self.0.entry(id >> 6).or_default() |= 1 << (id & 63);
        }
    }

    fn contains(&self, id: i64) -> bool {
        self.0.get(&(id >> 6)).is_some_and(|bits| bits & (1 << (id & 63)) != 0)
    }
}
