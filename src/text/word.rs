//! Text as models see it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word<'a> {
    pub text: &'a str,
    /// Whether the word lies inside inline code.
    pub in_code: bool,
}

/// The sentences of one document, which serve each other as context.
pub type Post<'a> = Vec<Vec<Word<'a>>>;
