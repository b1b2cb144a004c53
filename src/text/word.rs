//! Models read text as words, sentences and posts.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word<'a> {
    pub text: &'a str,
    /// Whether the word lies inside inline code.
    pub in_code: bool,
}

/// The sentences of one document, which serve each other as context.
pub type Post<'a> = Vec<Vec<Word<'a>>>;

/// The token that a model reads before and after inline code.
pub const CODE_MARK: &str = "`";

/// Returns each word's text with `true`, and a [`CODE_MARK`] with `false` at both ends of each run of code.
pub fn with_code_marks<'a>(words: impl IntoIterator<Item = Word<'a>>) -> Vec<(&'a str, bool)> {
    let (mut tokens, mut in_code) = (Vec::new(), false);
    for word in words {
        tokens.extend((std::mem::replace(&mut in_code, word.in_code) != word.in_code).then_some((CODE_MARK, false)));
        tokens.push((word.text, true));
    }
    tokens.extend(in_code.then_some((CODE_MARK, false)));
    tokens
}
