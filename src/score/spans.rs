//! Converts BIO tags to spans.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// How to read an `I-` tag that continues nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    /// A stray I- tag opens an entity
    #[default]
    Conlleval,
    /// Strict IOB2: only a B- tag opens an entity
    Strict,
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Rule::Conlleval => "conlleval",
            Rule::Strict => "strict IOB2",
        })
    }
}

/// An entity of the type `kind` over the tokens `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span<'a> {
    pub start: usize,
    pub end: usize,
    pub kind: &'a str,
}

/// Returns one sentence's entities, in order. A tag that starts with neither `B-` nor `I-` is outside all of them.
pub fn spans<S: AsRef<str>>(tags: &[S], rule: Rule) -> Vec<Span<'_>> {
    let mut found: Vec<Span> = Vec::new();
    for (index, tag) in tags.iter().enumerate() {
        let Some((prefix @ ("B" | "I"), kind)) = tag.as_ref().split_once('-') else { continue };
        match found.last_mut() {
            Some(open) if prefix == "I" && open.end == index && open.kind == kind => open.end += 1,
            _ if prefix == "I" && rule == Rule::Strict => {}
            _ => found.push(Span { start: index, end: index + 1, kind }),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(tags: &str, rule: Rule) -> Vec<String> {
        let tags: Vec<_> = tags.split(' ').collect();
        spans(&tags, rule).iter().map(|span| format!("{} {}..{}", span.kind, span.start, span.end)).collect()
    }

    #[test]
    fn adjacent_entities_stay_apart() {
        for rule in [Rule::Conlleval, Rule::Strict] {
            assert_eq!(read("O B-A B-A B-A-x I-A-x", rule), ["A 1..2", "A 2..3", "A-x 3..5"]);
        }
    }

    #[test]
    fn the_rules_differ_on_stray_tags() {
        let tags = "I-A I-A B-A I-B I-A O I-A";
        assert_eq!(read(tags, Rule::Conlleval), ["A 0..2", "A 2..3", "B 3..4", "A 4..5", "A 6..7"]);
        assert_eq!(read(tags, Rule::Strict), ["A 2..3"]);
    }
}
