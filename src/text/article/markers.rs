//! Decides which citation markers and superscripts stay in the prose. A bare number would pass for a version.

const SEPARATORS: &str = ",;-–—−‐ ";
const NOTE_MARKS: &str = "*∗†‡§¶#®™©";

pub enum Marker {
    Dropped,
    /// It stays, with a space before it.
    Apart,
    /// It stays as it is.
    Attached,
}

/// Returns whether `text` may stand between two citations.
pub fn is_separator(text: &str) -> bool {
    text.chars().all(|character| character.is_whitespace() || SEPARATORS.contains(character))
}

/// Returns whether `text` is like `12`, `3,5–7`, `(4)` or `12a`.
fn is_numbers(text: &str) -> bool {
    let is_number = |part: &str| {
        let digits = part.strip_suffix(|letter: char| letter.is_ascii_lowercase()).unwrap_or(part);
        part.is_empty() || !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    text.split(|character| SEPARATORS.contains(character) || "()".contains(character)).all(is_number)
}

fn is_year(text: &str) -> bool {
    text.get(..4).and_then(|year| year.parse().ok()).is_some_and(|year: u32| (1600..2100).contains(&year))
}

/// Returns whether a marker after `before` is in brackets, and is not fixed to a word there.
fn is_in_brackets(before: &str) -> bool {
    let inside = before.rsplit_once('[').map(|(_, inside)| inside).filter(|inside| !inside.contains([']', ')']));
    inside.is_some_and(|inside| is_numbers(inside) || !inside.ends_with(char::is_alphanumeric))
}

/// Returns how many bytes `before` and `after` a marker that is left out go with it, as in `(ref. 12)` or `(v2; 12)`.
pub fn leftovers(before: &str, after: &str) -> (usize, usize) {
    let (mut kept, closed) = (before.trim_end(), after.trim_start().strip_prefix(')'));
    let Some(rest) = closed else {
        return (if after.starts_with(['.', ',', ';', ':']) { before.len() - kept.len() } else { 0 }, 0);
    };
    let word = kept.rsplit([' ', '(']).next().unwrap_or_default();
    if ["ref", "refs"].iter().any(|own| own.eq_ignore_ascii_case(word.trim_end_matches('.'))) {
        kept = &kept[..kept.len() - word.len()];
    }
    kept = kept.trim_end_matches([' ', ',', ';']);
    match kept.strip_suffix('(') {
        Some(outside) => (before.len() - outside.trim_end().len(), after.len() - rest.len()),
        None => (before.len() - kept.len(), 0),
    }
}

/// Judges a link to a reference or a note by its `text`, and the prose just `before` it.
pub fn citation(text: &str, before: &str) -> Marker {
    let is_note_mark = text.chars().count() == 1 && !text.starts_with(['[', ']'])
        || text.chars().all(|mark| NOTE_MARKS.contains(mark));
    match () {
        _ if is_in_brackets(before) => Marker::Attached,
        _ if is_note_mark || is_numbers(text) && !is_year(text.trim_start_matches('(')) => Marker::Dropped,
        _ if before.ends_with(char::is_alphanumeric) || before.ends_with(['+', '#']) => Marker::Apart,
        _ => Marker::Attached,
    }
}

/// Judges a superscript with no link in it by its `text`, the prose just `before` it, and the source `after` it.
pub fn superscript(text: &str, before: &str, after: &str, in_table: bool) -> Marker {
    let base = before.rsplit(|character: char| !character.is_alphanumeric()).next().unwrap_or_default();
    let is_symbol = (1..=2).contains(&base.chars().count()) && !base.contains(char::is_numeric);
    let is_isotope = base.is_empty() && !before.ends_with(['.', ',', ')']) && after.starts_with(char::is_uppercase);
    let is_power_of_ten = before.strip_suffix("10").is_some_and(|rest| rest.trim_end().ends_with(['×', 'x', '·', '*']));
    let is_note_mark = text.split(',').all(|mark| mark.trim().len() == 1) && !text.contains(['+', '-']);
    match () {
        _ if text.starts_with('[') => Marker::Apart,
        _ if before.ends_with('[') => Marker::Attached,
        _ if is_symbol && matches!(text, "2" | "3") || is_isotope && text.starts_with(char::is_numeric) => {
            Marker::Attached
        }
        _ if text.starts_with(['-', '−', '–']) => Marker::Attached,
        _ if is_power_of_ten => Marker::Apart,
        _ if is_numbers(text) || text == "TM" || text.chars().all(|mark| NOTE_MARKS.contains(mark)) => Marker::Dropped,
        _ if in_table && is_note_mark && !is_symbol => Marker::Dropped,
        _ => Marker::Attached,
    }
}
