//! What one field of a document holds: sentences, tokens and snippets.

use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub struct Analysis {
    /// The decoded text outside code blocks: a block a line, with single spaces.
    pub prose: String,
    pub sentences: Vec<Sentence>,
    pub tokens: Vec<Token>,
    pub snippets: Vec<Snippet>,
    /// The snippets' code and language names.
    pub(super) code: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sentence {
    /// Never empty.
    pub tokens: Range<usize>,
    /// Whether the sentence lies in a block quote.
    pub quoted: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    /// Its place in [`Analysis::prose`].
    pub bytes: Range<u32>,
    /// Its place in the source, in code points.
    pub start: u32,
    pub end: u32,
    pub in_code: bool,
}

/// A code block.
#[derive(Clone, Debug)]
pub struct Snippet {
    pub(super) code: Range<usize>,
    pub(super) language: Option<Range<usize>>,
}

impl Analysis {
    pub fn sentence_text(&self, sentence: &Sentence) -> &str {
        let (first, last) = (&self.tokens[sentence.tokens.start], &self.tokens[sentence.tokens.end - 1]);
        &self.prose[first.bytes.start as usize..last.bytes.end as usize]
    }

    #[inline]
    pub fn token_text(&self, token: &Token) -> &str {
        token.text(&self.prose)
    }

    pub fn snippet_code(&self, snippet: &Snippet) -> &str {
        &self.code[snippet.code.clone()]
    }

    /// The name that the author gave for highlighting, such as `py`.
    pub fn snippet_language(&self, snippet: &Snippet) -> Option<&str> {
        snippet.language.clone().map(|name| &self.code[name])
    }

    pub(super) fn clear(&mut self) {
        self.prose.clear();
        self.sentences.clear();
        self.tokens.clear();
        self.snippets.clear();
        self.code.clear();
    }
}

impl Token {
    #[inline]
    pub(super) fn text<'a>(&self, prose: &'a str) -> &'a str {
        &prose[self.bytes.start as usize..self.bytes.end as usize]
    }
}
