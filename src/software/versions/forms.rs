//! Finds the version that a form gives for a name in one of its labels, after a colon or on the next line.

use std::ops::Range;

use super::number::Form;
use super::pieces::{Kind, Piece, Pieces};
use super::{Found, Place};

/// A label has at most this many bytes.
const LONGEST_LABEL: usize = 160;

/// Returns whether the name is a form's example, as in `OS (e.g., Ubuntu 16.04):` or `[e.g. iOS 8]`.
pub fn is_example(place: &Place) -> bool {
    let before = place.text_before();
    let Some(open) = before.rfind(['(', '[']).filter(|&open| !before[open..].contains([')', ']'])) else {
        return false;
    };
    let closes_label = || place.text_after().split_once(')').is_some_and(|(_, rest)| rest.starts_with(':'));
    before[open + 1..].starts_with("e.g") && (before[open..].starts_with('[') || closes_label())
}

/// Returns the version for a name in a label such as `CUDA/cuDNN version:`. `next` is the next sentence.
pub fn value<'a>(place: &Place<'a, '_>, next: Option<Range<usize>>) -> Option<Found<'a>> {
    let (label, value) = split(place.prose, place.sentence.clone())?;
    if place.bytes.end > label.end {
        return version_line(place, next?);
    }
    let (rank, has_keyword) = asked(place, label, value.clone())?;
    let in_prose = |bytes| nth_version(place, Pieces::new(place.prose, bytes), rank, has_keyword);
    match value {
        Some(value) => in_prose(value).filter(|_| has_keyword),
        None => in_prose(next.clone()?).or_else(|| version_line(place, next?)),
    }
}

/// Returns the version for a name in a label whose value is the `code` block below it, perhaps after a command.
pub fn value_in_code<'a>(place: &Place<'a, '_>, code: &'a str) -> Option<&'a str> {
    let (label, None) = split(place.prose, place.sentence.clone())? else { return None };
    let (rank, true) = asked(place, label, None)? else { return None };
    let line = code.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(['$', '>', '%', '❯']))?;
    nth_version(place, Pieces::new(line, 0..line.len()), rank, true).map(|found| found.version)
}

/// If the label asks for the name's version, returns the name's rank in it, and whether it plainly asks for versions.
fn asked(place: &Place, label: Range<usize>, value: Option<Range<usize>>) -> Option<(usize, bool)> {
    let pieces = outside_brackets(Pieces::new(place.prose, label.clone()));
    let has_name = pieces.iter().any(|piece| (piece.start..piece.end()).contains(&place.bytes.start));
    let others = || pieces.iter().filter(|piece| piece.end() <= place.bytes.start || piece.start >= place.bytes.end);
    if !has_name || others().any(|piece| piece.number().is_some_and(|number| number.form > Form::Integer)) {
        return None;
    }
    // `Node/npm: 18.2/9.1` needs no word to show that it gives versions.
    let slashes = |bytes| Pieces::new(place.prose, bytes).take(16).filter(|piece| piece.is("/")).count();
    let is_paired = value.map(slashes).is_some_and(|count| count > 0 && count == slashes(label.clone()));
    let has_keyword = is_paired || Pieces::new(place.prose, label).any(|piece| piece.is("version versions"));
    let is_alone = others().all(Piece::is_mark);
    let is_question = place.prose[place.sentence.clone()].ends_with('?');
    if !(is_alone || has_keyword && (others().count() <= 5 || is_question)) {
        return None;
    }
    // Each of the names in `CUDA/cuDNN` takes its own value, and the name in `Python version of X` takes none.
    let rank = place.names_before();
    let is_listed = place.text_before().trim_end().ends_with(['/', '&', ',']) || place.text_before().ends_with("and ");
    (rank == 0 || is_listed).then_some((rank, has_keyword))
}

/// Splits a sentence at its first colon outside brackets. One that has nothing after a colon is all label.
fn split(prose: &str, sentence: Range<usize>) -> Option<(Range<usize>, Option<Range<usize>>)> {
    let end = prose.floor_char_boundary(sentence.end.min(sentence.start + LONGEST_LABEL));
    let pieces = outside_brackets(Pieces::new(prose, sentence.start..end));
    match pieces.iter().find(|piece| piece.is(": ：")) {
        Some(colon) => {
            Some((sentence.start..colon.start, Some(colon.end()..sentence.end).filter(|own| !own.is_empty())))
        }
        None => (end == sentence.end).then_some((sentence, None)),
    }
}

fn outside_brackets(pieces: Pieces<'_>) -> Vec<Piece<'_>> {
    let mut depth = 0usize;
    let is_outside = |piece: &Piece| {
        match piece.kind {
            Kind::Mark('(') => depth += 1,
            Kind::Mark(')') => depth = depth.saturating_sub(1),
            _ => return depth == 0,
        }
        false
    };
    pieces.filter(is_outside).collect()
}

/// Returns one of the versions that a value starts with. The name may come again first, as in `TF 2.6`.
fn nth_version<'a>(place: &Place<'a, '_>, value: Pieces<'a>, rank: usize, has_keyword: bool) -> Option<Found<'a>> {
    let mut pieces = value.take(16).filter(|piece| !piece.is_mark() && !piece.is("and"));
    let leads = |piece: &Piece| {
        matches!(piece.kind, Kind::Word)
            && has_keyword
            && (piece.is_keyword()
                || piece.is("main master latest nightly stable tag")
                || abbreviates(piece.text, place.name)
                || abbreviates(piece.text, &place.prose[place.bytes.clone()]))
    };
    let first = pieces.find(|piece| !leads(piece)).filter(|piece| piece.number().is_some())?;
    let piece = if rank == 0 { first } else { pieces.nth(rank - 1)? };
    let is_last = pieces.next().is_none();
    let is_sure = match piece.number()?.form {
        Form::Version => has_keyword || is_last,
        Form::Decimal => has_keyword || is_last && place.is_tagged_version(&piece),
        Form::Integer => has_keyword && is_last,
    };
    Found::of(&piece).filter(|_| is_sure)
}

/// Returns whether the letters of `word` come in `name` in their order, from the start of one of its words.
fn abbreviates(word: &str, name: &str) -> bool {
    let (word, name) = (word.to_ascii_lowercase(), name.to_ascii_lowercase());
    let mut letters = name.chars();
    word.len() > 1
        && name.split(' ').any(|own| own.chars().next() == word.chars().next())
        && word.chars().all(|letter| letters.any(|own| own == letter))
}

/// Reads `Version: 91` after `Browser: Chrome`. After a system, a bare `Version` is that of the reported program.
fn version_line<'a>(place: &Place<'a, '_>, next: Range<usize>) -> Option<Found<'a>> {
    if place.sentence.len() > 48 || !place.text_after().chars().all(|own| own.is_ascii_punctuation()) {
        return None;
    }
    let mut pieces = Pieces::new(place.prose, next).take(8).filter(|piece| !piece.is_mark()).peekable();
    let subject = pieces.next_if(|piece| piece.is(if place.is_system() { "os" } else { "browser package" }));
    pieces.next().filter(|piece| piece.is_keyword() && (subject.is_some() || !place.is_system()))?;
    Found::of(&pieces.next()?)
}
