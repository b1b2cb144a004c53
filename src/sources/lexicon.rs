//! Reads and writes a list of words that are code or not.
//!
//! Each line has SOLexicon's layout: a token, a tab, and 1 for code or 2 or 3 for anything else.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::job::files;

const LAYOUT: &str = "write a token, a tab, and 1 (code), 2 or 3 (not code)";

/// Maps each word to whether it is code.
pub type Lexicon = BTreeMap<String, bool>;

pub fn read(path: &Path) -> Result<Lexicon> {
    parse(&files::read_text(path)?).with_context(|| path.display().to_string())
}

pub fn write(path: &Path, lexicon: &Lexicon) -> Result<()> {
    let rows = lexicon.iter().map(|(word, is_code)| format!("{word}\t{}\n", if *is_code { 1 } else { 3 }));
    files::write(path, rows.collect::<String>())
}

fn parse(text: &str) -> Result<Lexicon> {
    let is_separator = |letter: char| letter.is_ascii_whitespace() || ",;|".contains(letter);
    let lines = (1..).zip(text.lines()).map(|(number, line)| (number, line.trim_end_matches(is_separator)));
    // A title or a header ends in a word, where a mistyped row has a sign, a letter or another number.
    let ends_in_word = |line: &str| {
        let last = line.rsplit(is_separator).next().unwrap_or_default();
        last.chars().filter(|letter| letter.is_alphabetic()).count() > 2
    };
    let (mut lexicon, mut lines) = (Lexicon::new(), lines.filter(|(_, line)| !line.is_empty()).peekable());
    while let Some((number, line)) = lines.next_if(|(_, line)| ends_in_word(line) || !line.contains(is_separator)) {
        note!("the lexicon's line {number} is taken for a title: {line:.80}");
    }
    for (number, line) in lines {
        let (token, is_code) =
            row(line, is_separator).with_context(|| format!("line {number} is {line:?}; {LAYOUT}"))?;
        let agrees = *lexicon.entry(token.clone()).or_insert(is_code) == is_code;
        ensure!(agrees, "line {number}: an earlier line gives {token:?} the other class; remove one of them");
    }
    ensure!(!lexicon.is_empty(), "there are no words; {LAYOUT}");
    Ok(lexicon)
}

/// Parses a line into its token and whether that is code.
fn row(line: &str, is_separator: impl Fn(char) -> bool) -> Option<(String, bool)> {
    let (before, class) = line.rsplit_once(is_separator)?;
    let is_code = ["1", "2", "3"].iter().position(|known| *known == class.trim_matches('"'))? == 0;
    let token = before.trim_ascii();
    // Before a tab, quotes are part of the token, unless every cell has them.
    let is_csv = line[before.len()..].starts_with([',', ';']) || class.starts_with('"');
    let quoted = token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(|_| is_csv);
    let token = quoted.map_or(token.to_owned(), |inner| inner.replace("\"\"", "\""));
    (!token.is_empty() && !token.contains(['\t', ' '])).then_some((token, is_code))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_saved_another_way_gives_the_same_words() {
        let clean = parse("list()\t1\nlist\t2\n,\t3\n\"a\"\t1\n1\t3\n").unwrap();
        assert_eq!(Vec::from_iter(clean.iter().filter(|(_, code)| **code).map(|(word, _)| word)), ["\"a\"", "list()"]);
        for saved in [
            "My lexicon\r\n\r\nToken\tClass\r\nlist()\t1\t\r\n\t\r\nlist\t2\r\n,\t3\r\n\"a\"\t1\r\n1\t3",
            "list(),1\nlist,2\n\",\",3\n,\n\"\"\"a\"\"\",1\n1,3\n",
            "list();1\nlist;2\n,;3\n\"\"\"a\"\"\";\"1\"\n1;3\nlist;3\n",
            "list()   1\n list 2\n, 3\n\"a\" 1\n1 3\n",
        ] {
            assert_eq!(parse(saved).unwrap(), clean, "{saved:?}");
        }
    }

    #[test]
    fn a_bad_row_is_refused_with_its_line() {
        let bad = [
            ("a\t4\n", "line 1"),
            ("a\t1\nb\n", "line 2"),
            ("a\t1\n\na\t2", "line 3"),
            ("a\t1.0\nb\t1", "line 1"),
            ("a\tb\t1", "line 1"),
        ];
        for (text, place) in bad.into_iter().chain([("token\tclass\n", "no words")]) {
            assert!(format!("{:#}", parse(text).unwrap_err()).contains(place), "{text:?}");
        }
    }
}
