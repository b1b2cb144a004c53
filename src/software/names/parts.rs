//! Finds the names in the text of one mention.

use std::ops::Range;

use super::lexicon::{LONGEST_NAME, Lexicon};
use super::table::{Entry, Trust, is_common, is_ordinary, key_of};
use super::types::{self, Role};
use super::versioned::{Versioned, is_version};
use crate::software::versions::release_starting;
use crate::text::Style;

/// These are software on their own, and only publishers before another name.
const PUBLISHERS: [&str; 5] = ["apache", "aws", "azure", "eclipse", "oracle"];
const ADJECTIVE_ENDINGS: [&str; 6] = ["-based", "-like", "-style", "-specific", "-only", "-compatible"];
const GLUED_WORDS: [&str; 10] = ["and", "by", "called", "in", "of", "software", "the", "used", "using", "with"];
const EDGE_MARKS: [char; 12] = [' ', '(', ')', '[', ']', ',', ';', ':', '"', '\'', '`', '*'];
const MOST_WORDS: usize = 12;
const MOST_WORDS_UNLISTED: usize = 8;

/// A name, and the slice of the prose that spells it.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    pub text: &'a str,
    pub entry: Entry<'a>,
}

impl Part<'_> {
    pub fn bytes_in(&self, prose: &str) -> Range<usize> {
        let start = offset(prose, self.text);
        start..start + self.text.len()
    }
}

/// Reads a mention's text in the light of its type and its place.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub lexicon: Lexicon<'a>,
    pub role: Role,
    pub in_code: bool,
    pub opens_sentence: bool,
}

impl<'a> Reader<'a> {
    /// Returns the names in `text`, in order. A common noun has none.
    pub fn read(&self, text: &'a str) -> Vec<Part<'a>> {
        if self.role == Role::Never || text.len() > LONGEST_NAME {
            return Vec::new();
        }
        let known = self
            .known(text)
            .or_else(|| self.unglued(text))
            .or_else(|| if self.role.is_name() { self.phrase(text) } else { None });
        known.unwrap_or_else(|| self.unlisted(text).into_iter().collect())
    }

    /// Reads one name or a list such as `C/C++`. `None` means that the table cannot explain the text.
    fn known(&self, text: &'a str) -> Option<Vec<Part<'a>>> {
        match self.single(text) {
            Some(part) => Some(vec![part]),
            None if self.is_common(text) => Some(Vec::new()),
            None => self.list(text),
        }
    }

    /// Reads a sure name that has lost the space before it, as `ofSAS` in text from a PDF.
    fn unglued(&self, text: &'a str) -> Option<Vec<Part<'a>>> {
        let name = GLUED_WORDS
            .iter()
            .find_map(|word| text.strip_prefix(word).filter(|rest| rest.starts_with(char::is_uppercase)))?;
        let part =
            self.single(name).filter(|part| self.lexicon.style == Style::Papers && part.entry.trust == Trust::Sure)?;
        Some(vec![part])
    }

    fn is_common(&self, text: &str) -> bool {
        // In a paper, `Network` and `SAX` are programs.
        is_common(text) && (self.lexicon.style != Style::Papers || text.starts_with(char::is_lowercase))
    }

    fn accepts(&self, entry: &Entry) -> bool {
        entry.trust == Trust::Sure || self.role.is_name() && entry.is_software()
    }

    /// Reads one name, perhaps with its version.
    pub fn single(&self, text: &'a str) -> Option<Part<'a>> {
        if let Some(part) = self.before_release(text) {
            return Some(part);
        }
        let versioned = || Versioned::readings(text).find_map(|reading| self.before_version(reading));
        if let Some(entry) = self.lexicon.get(text) {
            // `SQLite 3` has the key of `sqlite3`, but its number is a version.
            let is_spaced = |part: &Part| part.entry.name == entry.name && text[part.text.len()..].starts_with(' ');
            return versioned().filter(is_spaced).or(Some(Part { text, entry }).filter(|_| self.accepts(&entry)));
        }
        versioned().or_else(|| {
            let stem = ADJECTIVE_ENDINGS.iter().find_map(|ending| text.strip_suffix(ending)).unwrap_or(text);
            let is_package = self.role == Role::Software && self.lexicon.style != Style::Papers;
            let entry = self.lexicon.get(stem).or_else(|| self.lexicon.code_name(stem).filter(|_| is_package))?;
            self.accepts(&entry).then_some(Part { text: stem, entry })
        })
    }

    /// Returns the system in `Windows Vista`, `WinXP` or `Mac OS X Snow Leopard`.
    fn before_release(&self, text: &'a str) -> Option<Part<'a>> {
        let mut cuts = text.match_indices([' ', 'X']).map(|(at, _)| (&text[..at], text[at..].trim_start()));
        cuts.find_map(|(stem, rest)| {
            let entry = self.lexicon.get(stem)?;
            let release = release_starting(entry.name, rest)?;
            (release.len() == rest.len()).then_some(Part { text: stem, entry })
        })
    }

    /// Returns the name before a version, if the two together show that it is software.
    pub fn before_version(&self, reading: Versioned<'a>) -> Option<Part<'a>> {
        let Versioned { stem: text, joint, .. } = reading;
        let is_spelt_as_package = reading.is_pin() || joint == ":";
        let as_package = self.lexicon.code_name(text).filter(|_| is_spelt_as_package || self.role == Role::Software);
        let is_release = reading.is_pin() || reading.dots() > 0 && ["", ":", "/", "-"].contains(&joint);
        let entry = match self.lexicon.get(text) {
            Some(entry) if self.accepts(&entry) => entry,
            _ if as_package.is_some() => as_package?,
            Some(entry) if entry.trust == Trust::Word && is_release && !reading.is_pin() && text.len() > 1 => entry,
            _ if is_common(text) => return None,
            Some(entry) if entry.trust == Trust::Word && reading.is_pin() && text.len() > 2 => {
                self.lexicon.package(text).unwrap_or(Entry::unlisted(text))
            }
            _ if reading.pins_any_name() => self.lexicon.package(text).unwrap_or(Entry::unlisted(text)),
            _ => return None,
        };
        Some(Part { text, entry })
    }

    /// Reads names that slashes or the like set apart. A path, or an `owner/repository`, is no list.
    fn list(&self, text: &'a str) -> Option<Vec<Part<'a>>> {
        let has_plus = !text.contains("++") && !text.ends_with('+');
        let items: Vec<&str> =
            text.split(|mark| "/,|".contains(mark) || mark == '+' && has_plus).map(str::trim).collect();
        if items.len() < 2 || items.contains(&"") || text.starts_with('@') || types::is_domain(items[0]) {
            return None;
        }
        let mut parts = Vec::new();
        for (index, &item) in items.iter().enumerate() {
            if let Some(part) = self.single(item) {
                parts.push(part);
            } else if !self.role.is_name() {
                return None;
            } else if let Some(own) = self.phrase(item) {
                parts.extend(own);
            } else if index > 0 || item.starts_with(char::is_uppercase) {
                parts.extend(self.unlisted(item));
            } else {
                return None;
            }
        }
        Some(parts)
    }

    /// Reads known names among words that add nothing to them, as in `Jenkins server` or `Windows 10 Pro`.
    fn phrase(&self, text: &'a str) -> Option<Vec<Part<'a>>> {
        let words: Vec<&str> = text.split(' ').map(trimmed).filter(|word| !word.is_empty()).collect();
        if words.len() > MOST_WORDS {
            return None;
        }
        let (mut parts, mut start, mut is_after_version) = (Vec::<Part>::new(), 0, false);
        while let Some(&word) = words.get(start) {
            let run = |end: usize| &text[offset(text, word)..offset(text, words[end]) + words[end].len()];
            let mut runs = (start + 1..words.len()).rev().map(|end| (end, run(end)));
            let longest = runs.find_map(|(end, run)| match self.single(run) {
                Some(part) => Some((end, vec![part])),
                None => is_common(run).then(|| (end, Vec::new())),
            });
            let is_filler = || is_after_version || is_filler(word);
            let own = || if word.len() < text.len() { self.known(word) } else { None };
            let (end, own) = longest.or_else(|| Some((start, own().or_else(|| is_filler().then(Vec::new))?)))?;
            is_after_version |= !(parts.is_empty() && own.is_empty()) && is_version(words[end]);
            is_after_version |= self.before_release(run(end)).is_some();
            parts.extend(own);
            start = end + 1;
        }
        parts.dedup_by_key(|part| part.entry.name);
        if parts.len() > 1 && PUBLISHERS.contains(&key_of(parts[0].text).as_str()) && !text.contains('/') {
            parts.remove(0);
        }
        let is_explained = !parts.is_empty() || words.iter().all(|word| self.is_common(word) || is_version(word));
        is_explained.then_some(parts)
    }

    /// Reads what the tagger calls software and the table lacks.
    fn unlisted(&self, text: &'a str) -> Option<Part<'a>> {
        let mut text = text.trim_matches(['"', '\'', '`', '*', ',', ':', ' ']);
        if self.role != Role::Software {
            let is_website = self.role == Role::Product && types::is_domain(text);
            return is_website.then(|| Part { text, entry: Entry::unlisted(text) });
        }
        // A lone digit may be a part of the name, as in `Primer3`.
        let is_clear = |reading: &Versioned| reading.dots() > 0 || reading.joint.contains([' ', '@', '=', ':']);
        text = Versioned::readings(text).find(is_clear).map_or(text, |reading| reading.stem);
        while let Some((rest, last)) = text.rsplit_once(' ')
            && (is_version(last) || last.starts_with(char::is_lowercase) && is_common(last))
        {
            text = rest;
        }
        let entry = self.lexicon.get(text).unwrap_or(Entry::unlisted(text));
        (entry.is_software() && self.looks_like_name(text)).then_some(Part { text, entry })
    }

    fn looks_like_name(&self, text: &str) -> bool {
        let is_spelt_well = text.chars().filter(|letter| letter.is_alphabetic()).count() > 1
            && text.starts_with(|first: char| first.is_alphanumeric() || first == '@')
            && !text.contains(['=', '<', '>', '{', '}', '$', ';', '\\', '%', '?'])
            && !text.contains("://")
            && !text.contains("()");
        if !is_spelt_well || is_version(text) || self.is_common(text) {
            return false;
        }
        let words: Vec<&str> = text.split(' ').collect();
        let is_plain = |word: &&str| is_common(word) || is_ordinary(word);
        match words[..] {
            _ if self.lexicon.style == Style::Papers => true,
            _ if words.len() > MOST_WORDS_UNLISTED || text.split([' ', '-']).all(is_common) => false,
            _ if ADJECTIVE_ENDINGS.iter().any(|ending| text.ends_with(ending)) => false,
            _ if !words.iter().all(is_plain) => true,
            // Only capitals or backticks tell `Lantern` from a lantern.
            [word] => self.in_code || !self.opens_sentence && word.starts_with(char::is_uppercase),
            _ => words.iter().all(|word| word.starts_with(char::is_uppercase)),
        }
    }
}

fn is_filler(word: &str) -> bool {
    is_version(word) || is_common(word) || word.starts_with(char::is_lowercase) && is_ordinary(word)
}

fn trimmed(word: &str) -> &str {
    word.trim_matches(EDGE_MARKS)
}

/// Returns where `slice`, which is a part of `text`, starts in it.
fn offset(text: &str, slice: &str) -> usize {
    slice.as_ptr().addr() - text.as_ptr().addr()
}
