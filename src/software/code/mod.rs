//! Finds the packages that code blocks import, install or depend on.
//!
//! Few blocks name their language, and most are fragments. So each reader tries each block, and takes only the lines
//! whose form leaves little doubt.

mod commands;
mod images;
mod imports;
mod jvm;
mod manifests;
mod package;
mod requirements;
mod shell;
mod words;

use self::package::Package;
use super::{Mention, Names};
use crate::text::Analysis;

const READERS: [for<'a> fn(&'a str, &mut Vec<Package<'a>>); 6] =
    [imports::read, commands::read, requirements::read, manifests::read, jvm::read, images::read];

pub fn mentions<'a>(analysis: &'a Analysis, names: &'a Names) -> Vec<Mention<'a>> {
    let mut mentions = Vec::new();
    for snippet in &analysis.snippets {
        let code = analysis.snippet_code(snippet);
        mentions.extend(packages(code).into_iter().filter_map(|package| {
            let start = package.text.as_ptr().addr() - code.as_ptr().addr();
            let bytes = start..start + package.text.len();
            let (name, name_type) = package.name(names).unzip();
            Some(Mention {
                kind: name_type.unwrap_or("Library"),
                text: package.text,
                source: analysis.snippet_source_range(snippet, bytes.clone())?,
                bytes,
                score: 1.0,
                name,
                name_type,
                version: package.version.map(Into::into),
                ..Mention::default()
            })
        }));
    }
    mentions
}

/// Returns the packages of a block, in order. Where two readers find one, the first reader wins.
fn packages(code: &str) -> Vec<Package<'_>> {
    let mut packages = Vec::new();
    READERS.iter().for_each(|read| read(code, &mut packages));
    packages.retain(|package| !package.is_placeholder() && !package.is_number());
    packages.sort_by_key(|package| package.text.as_ptr());
    packages.dedup_by(|later, earlier| later.text.as_ptr() < earlier.text.as_bytes().as_ptr_range().end);
    packages
}

/// Declares a pattern that is compiled on first use. Its classes are ASCII, and its `^` and `$` match at each line.
macro_rules! pattern {
    ($name:ident, $($part:literal),+ $(,)?) => {
        static $name: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(concat!("(?mR-u)", $($part),+)).expect("the pattern is valid")
        });
    };
}
use pattern;

/// Returns the text of the first of a match's groups that took part in it.
fn first_group<'a>(found: &regex::Captures<'a>) -> &'a str {
    found.iter().skip(1).flatten().next().map_or("", |group| group.as_str())
}

#[cfg(test)]
mod tests;
