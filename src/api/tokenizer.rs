//! Texts to sentences and tokens.

use std::ops::Range;

use super::{Error, ErrorKind, Result};
use crate::text::{Analysis, Analyzer, MAX_SOURCE_BYTES, Markup, Style};

/// Splits texts into the sentences and tokens that models see. It reuses its buffers from one text to the next.
///
/// ```
/// use stackmill::{Markup, Tokenizer};
///
/// let sentences = Tokenizer::default().sentences("<p>Call <code>a.sort()</code> in C++.</p>", Markup::Html)?;
/// let tokens: Vec<&str> = sentences[0].tokens.iter().map(|token| token.text.as_str()).collect();
/// assert_eq!(tokens, ["Call", "a.sort()", "in", "C++", "."]);
/// # Ok::<(), stackmill::Error>(())
/// ```
#[derive(Default)]
pub struct Tokenizer(Analyzer);

/// A sentence of prose. Code blocks belong to no sentence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sentence {
    /// The sentence, without its markup.
    pub text: String,
    /// Its tokens, of which there is at least one.
    pub tokens: Vec<Token>,
}

/// A word, a number, a mark or a piece of code.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Token {
    /// The token, without its markup.
    pub text: String,
    /// Where it lies in the given text, in bytes.
    pub bytes: Range<usize>,
    /// Whether it lies in inline code.
    pub in_code: bool,
}

impl Tokenizer {
    /// Creates a tokenizer that follows the rules of one corpus. The default follows Stack Overflow's.
    pub fn new(style: Style) -> Self {
        Tokenizer(Analyzer::new(style))
    }

    /// Returns the tokens of a plain text.
    pub fn tokenize(&mut self, text: &str) -> Result<Vec<&str>> {
        let analysis = analyze(&mut self.0, text, Markup::None)?;
        Ok(analysis.tokens.iter().map(|token| analysis.token_text(token)).collect())
    }

    /// Returns the sentences of a text.
    pub fn sentences(&mut self, text: &str, markup: Markup) -> Result<Vec<Sentence>> {
        let (analysis, offsets) = (analyze(&mut self.0, text, markup)?, ByteOffsets::of(text));
        let token = |token: &crate::text::Token| Token {
            text: analysis.token_text(token).to_owned(),
            bytes: offsets.range(token.start, token.end),
            in_code: token.in_code,
        };
        let sentences = analysis.sentences.iter().map(|sentence| Sentence {
            text: analysis.sentence_text(sentence).to_owned(),
            tokens: analysis.tokens[sentence.tokens.clone()].iter().map(token).collect(),
        });
        Ok(sentences.collect())
    }
}

pub(super) fn analyze<'a>(analyzer: &'a mut Analyzer, text: &str, markup: Markup) -> Result<&'a Analysis> {
    match text.len() < MAX_SOURCE_BYTES {
        true => Ok(analyzer.analyze(text, markup)),
        false => Err(Error::message(ErrorKind::Input, "the text is 1 GB or longer; split it")),
    }
}

/// The byte offset of each code point of a text, and then the text's length.
pub(super) struct ByteOffsets(Vec<u32>);

impl ByteOffsets {
    pub fn of(text: &str) -> Self {
        ByteOffsets(text.char_indices().map(|(at, _)| at).chain([text.len()]).map(|at| at as u32).collect())
    }

    /// Converts a range of code points to a range of bytes.
    pub fn range(&self, start: u32, end: u32) -> Range<usize> {
        self.0[start as usize] as usize..self.0[end as usize] as usize
    }
}
