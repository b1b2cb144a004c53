//! Runs the phases over one field of a document.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::prose::{Layout, ProseWriter, SourceFinder};
use super::tokenizer::Tokenizer;
use super::{Analysis, Sentence, Token, html, sentences};

/// Offsets are 32 bits wide, so readers refuse a longer text.
pub const MAX_SOURCE_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Markup {
    Html,
    None,
}

/// Keeps its buffers from one text to the next: have one for each thread.
#[derive(Default)]
pub struct Analyzer {
    analysis: Analysis,
    layout: Layout,
    tokenizer: Tokenizer,
}

impl Analyzer {
    /// Takes time linear in the source, which is at most [`MAX_SOURCE_BYTES`] long.
    pub fn analyze(&mut self, source: &str, markup: Markup) -> &Analysis {
        self.analysis.clear();
        let Analysis { prose, sentences, tokens, snippets, code } = &mut self.analysis;
        let mut writer = ProseWriter::new(source, prose, &mut self.layout);
        match markup {
            Markup::Html => html::read(source, &mut writer, code, snippets),
            Markup::None => writer.text(0..source.len()),
        }
        writer.end_block();

        let mut finder = SourceFinder::new(&self.layout);
        for block in self.layout.blocks() {
            let first = tokens.len();
            self.tokenizer.start_block();
            for run in block {
                self.tokenizer.split(&prose[run.bytes.clone()], |within| {
                    let bytes = (run.bytes.start + within.start) as u32..(run.bytes.start + within.end) as u32;
                    let (start, end) = finder.find(&bytes);
                    tokens.push(Token { bytes, start, end, in_code: run.in_code });
                });
            }
            sentences::split(prose, &tokens[first..], |within| {
                sentences.push(Sentence { tokens: first + within.start..first + within.end, quoted: block[0].quoted });
            });
        }
        &self.analysis
    }
}
