//! Tables that stackmill 0.1.0 finished. They stay done, although it read some inputs by other rules.

use std::path::Path;

use super::DocumentPipeline;
use crate::job::Manifest;
use crate::sources::{Document, Format, Input};
use crate::text::Markup;

const SAMPLE_BYTES: usize = 64 << 10;

/// Only its manifests have no fingerprint.
pub fn is_earlier(manifest: &Manifest) -> bool {
    manifest.fingerprint.is_none()
}

/// Those of a folder's inputs that it read: none in a hidden folder, and no text file beside a table.
pub fn read_earlier(mut inputs: Vec<Input>) -> Vec<Input> {
    let is_text = |input: &Input| input.format.is_some_and(Format::is_one_document);
    inputs.retain(|input| !Path::new(&input.name).iter().any(|name| name.as_encoded_bytes().starts_with(b".")));
    if !inputs.iter().all(is_text) {
        inputs.retain(|input| !is_text(input));
    }
    inputs
}

impl DocumentPipeline<'_> {
    /// How a new run would differ from the one that wrote `manifest`, as far as its counts and the first rows show.
    pub fn change_since(&self, manifest: &Manifest) -> Option<&'static str> {
        let has = |count: &str| manifest.outcome.counts.contains_key(count);
        let first_table = self.inputs.iter().find(|input| {
            let is_other = |format: Format| format.is_xml() || format.is_one_document() || format == Format::Tables;
            input.size.is_some() && !input.format.is_some_and(is_other)
        });
        match () {
            _ if !is_earlier(manifest) => None,
            _ if has("dropped_bad_row") => Some("it skipped rows that this stackmill reads or lists"),
            _ if has("dropped_deleted") => Some("it may hold the answers of deleted questions"),
            _ => first_table
                .filter(|input| self.reads_otherwise(input))
                .map(|_| "this stackmill reads its tables otherwise"),
        }
    }

    fn reads_otherwise(&self, input: &Input) -> bool {
        let is_new = |document: Document| {
            let has_more_than_text = document.fields.len() > 1 && document.fields.iter().any(|own| own.name == "text");
            let has_html = document.fields.iter().any(|field| field.markup == Markup::Html);
            document.post.is_some()
                || has_more_than_text && self.columns.texts.is_empty()
                || has_html && self.columns.markup.is_none()
        };
        let mut differs = true;
        let read = input.read(self.reading(), |chunks| {
            let first = chunks.next_chunk(SAMPLE_BYTES)?.filter(|chunk| !chunk.format().is_xml());
            differs = first.is_some_and(|chunk| chunk.rows(&self.columns).flatten().any(is_new));
            Ok(())
        });
        differs || read.is_err()
    }
}
