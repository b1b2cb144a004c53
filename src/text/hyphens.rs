//! Decides what a hyphen at a line's end means: a broken word, a compound, or the first of two compounds.

use std::cell::OnceCell;
use std::sync::LazyLock;

use foldhash::HashSet;

use super::lines::marks;

/// No half of a word is sought further than this many bytes, which keeps the time linear.
const REACH: usize = 80;
pub const HYPHENS: [char; 2] = ['-', '\u{2010}'];
pub const SOFT_HYPHEN: char = '\u{ad}';
/// After one of these words, a hyphen at a line's end stands for a colon or a comma.
const LEAD_INS: [&str; 6] = ["follows", "following", "this", "below", "thanks", "regards"];
/// These are also halves of words, as in `is-sue`, and lead in only a line that opens with a capital.
const WEAK_LEAD_INS: [&str; 9] = ["is", "are", "as", "here", "code", "error", "output", "example", "tried"];

/// Words that open compounds (`well-`) or close them (`-based`), and the words that the rules would get wrong.
static LISTED: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("../../models/compounds/compounds.txt").lines().collect());

#[derive(Clone, Copy, PartialEq)]
pub enum Hyphen {
    /// The typesetter added it, as in `Py-thon`.
    Added,
    /// It belongs to the word, as in `well-known`.
    Real,
}

/// Judges the hyphens of one source.
pub struct HyphenJudge<'a> {
    source: &'a str,
    /// The source's words and hyphenated pairs, in lower case. Most sources never need them.
    words: OnceCell<HashSet<String>>,
}

impl<'a> HyphenJudge<'a> {
    pub fn new(source: &'a str) -> Self {
        HyphenJudge { source, words: OnceCell::new() }
    }

    /// Judges a hyphen by the text `before` it and the `next` line. Returns `None` if no word goes on there.
    pub fn judge(&self, before: &str, next: &str) -> Option<Hyphen> {
        let chunk = before[before.ceil_char_boundary(before.len().saturating_sub(REACH))..].rsplit(' ').next()?;
        let next = &next[..next.floor_char_boundary(REACH)];
        let (left, right) = (chunk.rsplit(is_no_letter).next()?, next.split(is_no_letter).next()?);
        let (last, first) = (left.chars().next_back()?, right.chars().next()?);
        let after = &next[right.len()..];
        // After a number, `5-` and `10) were` is a range and no list.
        if marks::is_item(next) && !last.is_numeric() && !left.chars().all(char::is_uppercase) {
            return None;
        }
        let (lower_left, lower_right) = (spelled(left), spelled(right));
        let (closed, hyphenated) = (format!("{lower_left}{lower_right}"), format!("{lower_left}-{lower_right}"));
        if is_code(chunk, after) || last.is_numeric() && first.is_numeric() {
            return Some(Hyphen::Real);
        }
        let words = self.words.get_or_init(|| words_of(self.source));
        let is_known = |word: &str| words.contains(word) || LISTED.contains(word);
        let heads_compound =
            after.starts_with(' ') && after.split_whitespace().next().is_some_and(|word| word.contains(HYPHENS));
        let is_suspended = match right {
            "and" | "or" => !after.starts_with(HYPHENS) && !is_known(&closed),
            "to" | "versus" | "vs" => heads_compound && !is_known(&closed),
            _ => false,
        };
        let leads_in = chunk == left
            && (LEAD_INS.contains(&&*lower_left) || WEAK_LEAD_INS.contains(&left) && first.is_uppercase())
            && !is_known(&closed)
            && !is_known(&hyphenated);
        let is_real = match (words.contains(&hyphenated), words.contains(&closed)) {
            _ if is_suspended || leads_in => return None,
            (true, false) => true,
            (false, true) => false,
            _ if LISTED.contains(&*hyphenated) => true,
            _ if LISTED.contains(&*closed) => false,
            _ => {
                let is_single = |half: &str| half.chars().count() == 1;
                !(last.is_lowercase() && first.is_lowercase())
                    || is_single(&lower_left)
                    || is_single(&lower_right)
                    || LISTED.contains(&*format!("{lower_left}-"))
                    || LISTED.contains(&*format!("-{lower_right}"))
            }
        };
        Some(if is_real { Hyphen::Real } else { Hyphen::Added })
    }
}

/// Returns whether a word that starts with `chunk` is a flag, an identifier, a path or an address. `after` follows
/// the letters of its second half.
fn is_code(chunk: &str, after: &str) -> bool {
    let chunk = chunk.trim_start_matches(['(', '[', '"', '\'']);
    let has_extension = after.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_lowercase));
    chunk.starts_with(['-', '`', '/'])
        || chunk.trim_start_matches('_').contains(['_', '\\'])
        || chunk.contains("://")
        || chunk.contains("www.")
        || chunk.contains('/') && (has_extension || after.starts_with('/'))
}

fn is_no_letter(character: char) -> bool {
    !character.is_alphanumeric() && character != SOFT_HYPHEN
}

/// Returns the letters of a ligature.
pub fn ligature(character: char) -> Option<&'static str> {
    ["ff", "fi", "fl", "ffi", "ffl", "st", "st"].get((character as usize).checked_sub(0xfb00)?).copied()
}

/// Returns a word in lower case, as it would be typed.
fn spelled(word: &str) -> String {
    let mut plain = String::with_capacity(word.len());
    for character in word.chars().filter(|&character| character != SOFT_HYPHEN) {
        match ligature(character) {
            Some(letters) => plain.push_str(letters),
            None => plain.extend(character.to_lowercase()),
        }
    }
    plain
}

fn words_of(source: &str) -> HashSet<String> {
    let mut words = HashSet::default();
    for compound in source.split(|character| is_no_letter(character) && !HYPHENS.contains(&character)) {
        let parts = Vec::from_iter(compound.split(HYPHENS).map(spelled));
        words.extend(parts.windows(2).map(|pair| pair.join("-")));
        words.extend(parts);
    }
    words
}
