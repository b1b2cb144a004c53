//! Names an article's sections by the path of their titles.

use super::roles::ABSTRACT;

const LONGEST_TITLE: usize = 150;
/// A section under a longer path than this has its parent's name.
const LONGEST_PATH: usize = 400;
/// One of GROBID's sections is at the top if its title is made of these words, or is one of these pairs.
const TOP_WORDS: &str = "introduction background method methods methodology results discussion conclusion conclusions";
const TOP_PAIRS: [&str; 3] = ["related work", "experimental section", "experimental procedures"];
/// These may join the top words, but alone they head a part of the methods.
const JOINING_WORDS: &str = "and & material materials patients subjects online future work";

/// The section that an element lies in. Both fields are indices of names.
#[derive(Clone, Copy, Default)]
pub struct Section {
    pub name: Option<u32>,
    /// The path that the next title goes under.
    path: Option<u32>,
}

pub struct Sections<'a> {
    names: &'a mut Vec<String>,
    /// The number and the name of each of GROBID's sections that a later one may lie under.
    outline: Vec<(&'a str, Option<u32>)>,
    /// The last of GROBID's sections. One without a title goes on with it.
    pub last_flat: Section,
}

impl<'a> Sections<'a> {
    pub fn new(names: &'a mut Vec<String>) -> Self {
        Sections { names, outline: Vec::new(), last_flat: Section::default() }
    }

    /// Returns a section of `outer` that is called `name` until it has a title. An abstract keeps its name.
    pub fn untitled(&mut self, outer: Section, name: &str) -> Section {
        let own = self.titled(outer, name);
        if name == ABSTRACT { own } else { Section { name: own.name, ..outer } }
    }

    pub fn titled(&mut self, outer: Section, title: &str) -> Section {
        let title = without_number(title).trim_end_matches([' ', '.', ':']);
        let title = &title[..title.floor_char_boundary(LONGEST_TITLE)];
        let name = match outer.path.map(|path| &self.names[path as usize]) {
            _ if title.is_empty() => return outer,
            Some(path) if path.len() > LONGEST_PATH || path.eq_ignore_ascii_case(title) => return outer,
            Some(path) => format!("{path} > {title}"),
            None => title.to_owned(),
        };
        self.names.push(name);
        let index = Some(self.names.len() as u32 - 1);
        Section { name: index, path: index }
    }

    /// Places one of GROBID's sections by its `number`, such as `2.1`, or else by its title.
    pub fn flat(&mut self, number: &'a str, title: &str) -> Section {
        let number = number.trim_end_matches('.');
        let is_top = !number.contains('.') && is_top_title(title);
        let is_above = |above: &str| match number {
            _ if is_top => false,
            "" => true,
            _ if above.is_empty() => number.contains('.'),
            _ => number.strip_prefix(above).is_some_and(|rest| rest.starts_with('.')),
        };
        while self.outline.pop_if(|(above, _)| !is_above(above)).is_some() {}
        let path = self.outline.last().and_then(|(_, name)| *name);
        self.last_flat = self.titled(Section { name: path, path }, title);
        if is_top || !number.is_empty() {
            self.outline.push((number, self.last_flat.name));
        }
        self.last_flat
    }
}

fn is_top_title(title: &str) -> bool {
    let title = without_number(title).trim_end_matches(['.', ':']).to_lowercase();
    let is_among = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let mut words = title.split_whitespace().filter(|word| !is_among(JOINING_WORDS, word)).peekable();
    words.peek().is_some() && words.all(|word| is_among(TOP_WORDS, word)) || TOP_PAIRS.contains(&title.as_str())
}

/// Returns `Methods` for `2. Methods`, `2.1 Methods` or `II. Methods`.
fn without_number(title: &str) -> &str {
    let is_number = |word: &str| {
        let is_roman = word.strip_suffix('.').is_some_and(|letters| letters.bytes().all(|byte| b"IVX".contains(&byte)));
        is_roman || word.split('.').all(|part| part.len() <= 2 && part.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let title = title.trim();
    title.split_once(' ').filter(|(first, _)| is_number(first)).map_or(title, |(_, rest)| rest)
}
