//! The shipped tables of names. `make names` builds them sorted, and they are searched in place.

use std::cmp::Ordering;

macro_rules! built {
    ($file:literal) => {
        Table(include_str!(concat!("../../../models/names/built/", $file)))
    };
}

pub static POSTS: Table = built!("posts.tsv");
pub static PAPERS: Table = built!("papers.tsv");
/// A key that ends in `*` stands for every package that starts with it.
pub static PACKAGES: Table = built!("packages.tsv");
static WORDS: Table = built!("words.txt");

/// Each line holds a key, and then perhaps a trust, a name and a type, with tabs between them.
pub struct Table(pub(super) &'static str);

/// How far a spelling alone shows that software is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// It is a common noun, a format, a company or the like.
    NotSoftware,
    /// A public list has it, and the list may be wrong.
    Listed,
    /// It is also a word or an abbreviation, as `go` is.
    Word,
    /// It hardly means anything else.
    Sure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub trust: Trust,
    pub name: &'a str,
    pub name_type: &'a str,
}

impl<'a> Entry<'a> {
    /// Returns the entry of software that keeps its own spelling.
    pub fn unlisted(name: &'a str) -> Self {
        Entry { trust: Trust::Listed, name, name_type: super::types::guess(name) }
    }

    pub fn is_software(&self) -> bool {
        self.trust > Trust::NotSoftware
    }
}

impl Table {
    pub fn get(&self, key: &str) -> Option<Entry<'static>> {
        let mut cells = self.find(key)?.split('\t').skip(1);
        let trust = match cells.next()? {
            "sure" => Trust::Sure,
            "word" => Trust::Word,
            "listed" => Trust::Listed,
            _ => Trust::NotSoftware,
        };
        let name = cells.next().unwrap_or_default();
        Some(Entry { trust, name, name_type: cells.next().unwrap_or_else(|| super::types::guess(name)) })
    }

    /// Finds the key's line by bisection.
    fn find(&self, key: &str) -> Option<&'static str> {
        let mut lines = self.0;
        while !lines.is_empty() {
            let start = memchr::memrchr(b'\n', &lines.as_bytes()[..lines.len() / 2]).map_or(0, |at| at + 1);
            let (line, later) = lines[start..].split_once('\n')?;
            match line.bytes().take_while(|&byte| byte != b'\t').cmp(key.bytes()) {
                Ordering::Equal => return Some(line),
                Ordering::Less => lines = later,
                Ordering::Greater => lines = &lines[..start],
            }
        }
        None
    }
}

/// Spellings that differ only in case, spaces, hyphens or underscores have one key.
pub fn key_of(spelling: &str) -> String {
    let is_dropped = |letter: &char| matches!(letter, ' ' | '_' | '-' | '‐' | '‑' | '–' | '™' | '®' | '©');
    spelling.chars().filter(|letter| !is_dropped(letter)).flat_map(char::to_lowercase).collect()
}

/// Returns whether it is a word of English, or of programmers' jargon.
pub fn is_ordinary(word: &str) -> bool {
    WORDS.find(&word.to_lowercase()).is_some()
}

/// Returns whether the table knows the spelling, or its singular, as something other than software.
pub fn is_common(spelling: &str) -> bool {
    let key = key_of(spelling);
    let singular = |(plural, ending): (&str, &str)| POSTS.get(&[key.strip_suffix(plural)?, ending].concat());
    let endings = [("", ""), ("s", ""), ("(s)", ""), ("es", ""), ("ies", "y")];
    endings.into_iter().find_map(singular).is_some_and(|entry| !entry.is_software())
}
