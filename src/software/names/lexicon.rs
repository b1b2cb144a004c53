//! Looks a spelling up in the user's names, and then in the shipped ones.

use super::table::{Entry, PACKAGES, PAPERS, POSTS, Trust, key_of};
use super::user::UserNames;
use crate::text::Style;

/// No name is longer, and this bounds the work for one mention.
pub const LONGEST_NAME: usize = 200;

#[derive(Clone, Copy)]
pub struct Lexicon<'a> {
    pub user: &'a UserNames,
    pub style: Style,
}

impl<'a> Lexicon<'a> {
    pub fn get(&self, spelling: &str) -> Option<Entry<'a>> {
        if spelling.len() > LONGEST_NAME {
            return None;
        }
        // Nothing shows that a list's `gapi` is `G-API`.
        let fits = |own: &Entry| own.trust != Trust::Listed || !spelling.contains('-') || own.name.contains(['-', ' ']);
        let shipped = || self.shipped(&key_of(spelling)).filter(fits).map(|entry| self.as_users(entry));
        self.user.get(spelling).or_else(shipped)
    }

    fn shipped(&self, key: &str) -> Option<Entry<'static>> {
        match self.style {
            // Scientists' programs have many namesakes on Stack Overflow.
            Style::Papers => PAPERS.get(key).or_else(|| POSTS.get(key).filter(|entry| entry.trust == Trust::Sure)),
            Style::StackOverflow => POSTS.get(key),
        }
    }

    /// A user who lists one of our names takes over all its spellings.
    fn as_users(&self, entry: Entry<'a>) -> Entry<'a> {
        self.user.get(entry.name).map_or(entry, |own| Entry { trust: entry.trust, ..own })
    }

    /// Looks up a name that only code uses, such as `@angular/core` or `spring-boot-starter-web`.
    pub fn code_name(&self, package: &str) -> Option<Entry<'a>> {
        if package.len() > LONGEST_NAME {
            return None;
        }
        // A group is matched whole, for `org.springframework.kafka:spring-kafka` has versions of its own.
        let group_end = package.find(':').unwrap_or(0);
        let ends = package.rmatch_indices(['/', '.', ':', '-']).map(|(at, _)| at).take_while(|&at| at >= group_end);
        let starts = ends.map(|at| key_of(&package[..=at]) + "*");
        let mut keys = std::iter::once(key_of(package)).chain(starts);
        keys.find_map(|key| PACKAGES.get(&key)).map(|entry| self.as_users(entry))
    }

    /// Looks up what is known to be a package.
    pub fn package(&self, package: &str) -> Option<Entry<'a>> {
        let in_prose = || {
            let entry = POSTS.get(&key_of(package)).filter(Entry::is_software)?;
            // The packages `ts` and `edge` are not TypeScript and Microsoft Edge.
            (entry.trust == Trust::Sure || key_of(entry.name) == key_of(package)).then(|| self.as_users(entry))
        };
        self.user.get(package).or_else(|| self.code_name(package)).or_else(in_prose)
    }
}
