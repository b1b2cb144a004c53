//! The user's own names, and the search for them in prose.

use std::ops::Range;

use foldhash::HashMap;

use super::table::{Entry, Trust, is_ordinary};
use crate::job::fingerprint;

const ROOT: usize = 0;

/// The spellings lie in a trie of their folded characters.
#[derive(Clone, Default)]
pub struct UserNames {
    /// Each name with its type.
    names: Vec<(String, String)>,
    edges: HashMap<(usize, char), usize>,
    /// The spelling that ends at a node.
    spellings: HashMap<usize, Spelling>,
}

#[derive(Clone)]
struct Spelling {
    name: usize,
    line: u64,
    folded: String,
    /// In lower case it is an ordinary word, and the user wrote it only with a capital.
    needs_capital: bool,
}

impl UserNames {
    /// Adds a row of the user's file, or tells how it contradicts an earlier one.
    pub fn add(&mut self, name: &str, name_type: &str, aliases: &[&str], line: u64) -> Result<(), String> {
        let earlier = self.spelling(name).filter(|earlier| self.names[earlier.name].0 == name);
        let index = earlier.map_or(self.names.len(), |earlier| earlier.name);
        match earlier {
            Some(earlier) if self.names[index].1 != name_type => {
                let (other, line) = (&self.names[index].1, earlier.line);
                return Err(format!("{name} has the type {other} on line {line}; give a name one type"));
            }
            Some(_) => {}
            None => self.names.push((name.into(), name_type.into())),
        }
        [&name].into_iter().chain(aliases).try_for_each(|spelling| self.add_spelling(spelling, index, line))
    }

    fn add_spelling(&mut self, text: &str, name: usize, line: u64) -> Result<(), String> {
        let folded: String = folded(text).map(|(_, letter)| letter).collect();
        let node = folded.chars().fold(ROOT, |node, letter| {
            let next = self.edges.len() + 1;
            *self.edges.entry((node, letter)).or_insert(next)
        });
        let needs_capital = text != folded && is_ordinary(text);
        let spelling = self.spellings.entry(node).or_insert(Spelling { name, line, folded, needs_capital });
        spelling.needs_capital &= needs_capital;
        if spelling.name != name {
            let (other, line) = (&self.names[spelling.name].0, spelling.line);
            return Err(format!("{text} already stands for {other}, on line {line}; give a spelling to one name"));
        }
        Ok(())
    }

    /// The fingerprint does not depend on the order of rows or aliases.
    pub fn fingerprint(&self) -> Option<String> {
        let row = |own: &Spelling| format!("{:?}\n", (&own.folded, own.needs_capital, &self.names[own.name]));
        let mut rows: Vec<String> = self.spellings.values().map(row).collect();
        rows.sort();
        (!rows.is_empty()).then(|| fingerprint::of_bytes(rows.concat().as_bytes()))
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn get(&self, text: &str) -> Option<Entry<'_>> {
        self.spelling(text).map(|spelling| self.entry(spelling))
    }

    fn spelling(&self, text: &str) -> Option<&Spelling> {
        let node = folded(text).try_fold(ROOT, |node, (_, letter)| self.edges.get(&(node, letter)).copied())?;
        self.spellings.get(&node)
    }

    fn entry(&self, spelling: &Spelling) -> Entry<'_> {
        let (name, name_type) = &self.names[spelling.name];
        Entry { trust: if spelling.needs_capital { Trust::Word } else { Trust::Sure }, name, name_type }
    }

    /// Returns the names in a text, each the longest that starts at its place.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, Entry<'_>)> {
        let (mut found, mut done, mut before) = (Vec::new(), 0, ' ');
        for (start, letter) in text.char_indices() {
            let opens_word = !is_word_letter(before) || is_unspaced(letter);
            if start >= done && opens_word && letter != ' ' {
                found.extend(self.longest(&text[start..]).map(|(length, entry)| {
                    done = start + length;
                    (start..done, entry)
                }));
            }
            before = letter;
        }
        found
    }

    fn longest(&self, text: &str) -> Option<(usize, Entry<'_>)> {
        let nodes = folded(text).scan(ROOT, |node, (end, letter)| {
            *node = *self.edges.get(&(*node, letter))?;
            Some((end, *node))
        });
        let spellings = nodes.filter_map(|(end, node)| {
            let (spelling, (own, rest)) = (self.spellings.get(&node)?, text.split_at(end));
            // The `C` of `C++` and `C#` is not a word of its own.
            let goes_on = rest.starts_with(is_word_letter) || rest.starts_with("++") || rest.starts_with('#');
            let ends_word = !goes_on || own.ends_with(is_unspaced);
            (ends_word && !(spelling.needs_capital && own == spelling.folded)).then(|| (end, self.entry(spelling)))
        });
        spellings.last()
    }
}

/// Yields each character in lower case, with the offset after it. Inner hyphens and underscores become spaces.
fn folded(text: &str) -> impl Iterator<Item = (usize, char)> {
    text.char_indices().flat_map(|(at, letter)| {
        let plain = match letter {
            '-' | '_' | '‐' | '‑' | '–' if at > 0 => ' ',
            '’' => '\'',
            _ => letter,
        };
        plain.to_lowercase().map(move |lower| (at + letter.len_utf8(), lower))
    })
}

fn is_word_letter(letter: char) -> bool {
    (letter.is_alphanumeric() || letter == '_') && !is_unspaced(letter)
}

/// Chinese and Japanese have no spaces between words, and Korean has none before an ending.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{2e80}'..='\u{d7af}')
}
