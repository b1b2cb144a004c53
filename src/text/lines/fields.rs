//! Tells the `key: value` lines of a form from prose that was wrapped by hand.

/// A key has at most this many words outside its hints.
const LONGEST_KEY: usize = 7;
/// Prose is seldom wrapped at fewer bytes than this.
const WRAPPED_LINE: usize = 45;
/// No sentence ends in one of these.
const LEADING_WORDS: [&str; 30] = [
    "a", "an", "the", "of", "to", "in", "on", "at", "by", "for", "from", "with", "as", "and", "or", "but", "that",
    "is", "are", "was", "were", "be", "my", "our", "its", "if", "when", "than", "which", "using",
];

/// A line, with its value if it is like `key: value` or `key (hint): value`. The value may be empty.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    line: &'a str,
    pub value: Option<&'a str>,
}

impl<'a> Field<'a> {
    pub fn of(line: &'a str) -> Self {
        Field { line, value: value_of(line) }
    }

    /// Returns whether a sentence must end between this line and `next`, after which comes `third`.
    pub fn ends_before(self, next: Field, third: Option<Field>) -> bool {
        let words = self.line.split(' ').count();
        let last_word = self.line.rsplit(' ').next().unwrap_or_default();
        let is_unfinished = words >= 4 && LEADING_WORDS.contains(&last_word);
        let (is_long, goes_on) = (self.line.len() >= WRAPPED_LINE, next.line.starts_with(char::is_lowercase));
        match (self.value, next.value) {
            (None, None) => false,
            (Some(value), Some(next_value)) => {
                !(is_unfinished || is_long && is_prose(value) && is_prose(next_value) && goes_on)
            }
            // The value stands on the next line.
            (Some(""), None) => false,
            (Some(value), None) => {
                let is_phrase = value.contains(' ') && last_word.trim_end_matches(',').chars().all(char::is_lowercase);
                let is_wrapped = is_long && (is_prose(value) || goes_on && value.split(' ').count() >= 6);
                !(is_unfinished || is_wrapped || goes_on && is_phrase)
            }
            (None, Some(value)) => {
                let opens_form = third.is_some_and(|third| third.value.is_some());
                let may_go_on = words >= 4 && (is_long || goes_on) && !self.line.ends_with(['.', '?', '!', ':']);
                let runs_on = next.line.len() >= WRAPPED_LINE
                    && third.is_some_and(|third| third.line.starts_with(char::is_lowercase));
                let is_sentence = is_prose(value) || value.ends_with('.') || goes_on && value.is_empty() || runs_on;
                !(is_unfinished || may_go_on && is_sentence && !opens_form)
            }
        }
    }
}

/// Returns whether `text` has several words, most of them in lower case.
fn is_prose(text: &str) -> bool {
    let is_plain = |word: &&str| word.trim_end_matches([',', '.']).chars().all(char::is_lowercase);
    let plain = text.split(' ').filter(is_plain).count();
    plain >= 3 && 2 * plain >= text.split(' ').count()
}

fn value_of(line: &str) -> Option<&str> {
    let (mut depth, mut words, mut has_letter) = (0usize, 1, false);
    for (at, character) in line.char_indices() {
        let rest = &line[at + character.len_utf8()..];
        match character {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.checked_sub(1)?,
            _ if depth > 0 => {}
            ' ' if words > LONGEST_KEY => return None,
            ' ' => words += usize::from(!rest.starts_with(['(', '[', ':', '/'])),
            // An address, a path or a time has no key.
            ':' if rest.starts_with(['/', '\\', ':'])
                || !rest.starts_with([' ', '*']) && line[..at].ends_with(char::is_numeric) =>
            {
                return None;
            }
            ':' | '：' => return has_letter.then(|| rest.trim_start_matches([' ', '*'])),
            '.' | '!' | '?' if rest.starts_with(' ') => return None,
            ',' | ';' | '"' | '“' | '=' | '{' | '。' | '，' => return None,
            _ => has_letter |= character.is_alphabetic(),
        }
    }
    None
}
