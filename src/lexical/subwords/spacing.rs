//! Where a writer would have put spaces between words. A byte-level BPE has other pieces after a space.

const JOINS_PREVIOUS: [&str; 18] =
    [".", ",", ":", ";", "?", "!", ")", "]", "}", "%", "...", "n't", "'s", "'m", "'d", "'ve", "'re", "'ll"];
const JOINS_NEXT: [&str; 3] = ["(", "[", "{"];

/// Follows one sentence.
#[derive(Default)]
pub struct Spacing {
    joins_next: bool,
    in_quotes: bool,
}

impl Spacing {
    pub fn before_word(&mut self, word: &str) -> bool {
        if word == "\"" {
            self.in_quotes = !self.in_quotes;
            return self.before_mark(self.in_quotes);
        }
        !std::mem::replace(&mut self.joins_next, JOINS_NEXT.contains(&word)) && !JOINS_PREVIOUS.contains(&word)
    }

    /// For one of a pair of marks that are spelled alike.
    pub fn before_mark(&mut self, opens: bool) -> bool {
        !std::mem::replace(&mut self.joins_next, opens) && opens
    }
}
