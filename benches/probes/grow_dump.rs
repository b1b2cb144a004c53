//! `grow_dump Posts.xml COPIES` writes a dump of that many copies of the posts, for `benches/scale.py`.
//!
//! Each copy has fresh ids, and respells some of the rare words, so that distinct words grow by Heaps' law.

use std::collections::HashMap;
use std::io::{BufWriter, Write, stdout};

use anyhow::{Context, Result};
use regex::Regex;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Distinct words grow as the size to this power.
const HEAPS_EXPONENT: f64 = 0.7;
const RARE_COUNT: usize = 2;
/// This is above every real id.
const IDS_IN_A_COPY: u64 = 100_000_000;

/// A place in the rows that each copy fills in differently.
enum Gap {
    Id(u64),
    /// The end of a rare word, by the word's hash.
    Suffix(u64),
}

/// Splits the rows into fixed text and gaps. Returns each text with the gap that follows it, and the text after the
/// last gap.
fn template(rows: &str) -> Result<(Vec<(&str, Gap)>, &str)> {
    let pattern = Regex::new(r#" (?:Id|ParentId|AcceptedAnswerId)="([0-9]+)|#?[A-Za-z][A-Za-z0-9_]{3,}=?"#)?;
    let mut counts = HashMap::<&str, usize>::new();
    pattern.find_iter(rows).for_each(|word| *counts.entry(word.as_str()).or_default() += 1);
    let (mut stretches, mut start) = (Vec::new(), 0);
    for found in pattern.captures_iter(rows) {
        let word = found.get_match();
        if let Some(id) = found.get(1) {
            stretches.push((&rows[start..id.start()], Gap::Id(id.as_str().parse()?)));
        // The others are character references and the names of attributes.
        } else if counts[word.as_str()] <= RARE_COUNT && !word.as_str().contains(['#', '=']) {
            stretches.push((&rows[start..word.end()], Gap::Suffix(xxh3_64_with_seed(word.as_str().as_bytes(), 0))));
        } else {
            continue;
        }
        start = word.end();
    }
    Ok((stretches, &rows[start..]))
}

/// Returns the copy that coined the spelling which `word` has in `copy`. A copy coins a spelling, or borrows an earlier
/// copy's.
fn coiner(word: u64, mut copy: u64) -> u64 {
    while copy > 0 {
        let draw = xxh3_64_with_seed(&copy.to_le_bytes(), word);
        if f64::from(draw as u32) / f64::from(u32::MAX) < (copy as f64).powf(HEAPS_EXPONENT - 1.0) {
            break;
        }
        copy = (draw >> 32) % copy;
    }
    copy
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (path, copies) = arguments.next().zip(arguments.next()).context("give Posts.xml and a number of copies")?;
    let dump = fs_err::read_to_string(path)?;
    let rows = &dump[dump.find("<row").context("no rows")?..dump.rfind("</posts>").context("no </posts>")?];
    let (stretches, end) = template(rows)?;
    let mut out = BufWriter::with_capacity(1 << 16, stdout().lock());
    writeln!(out, "<posts>")?;
    for copy in 0..copies.parse()? {
        for (text, gap) in &stretches {
            out.write_all(text.as_bytes())?;
            match *gap {
                Gap::Id(id) => write!(out, "{}", id + copy * IDS_IN_A_COPY)?,
                Gap::Suffix(word) => {
                    let mut number = coiner(word, copy);
                    while number > 0 {
                        out.write_all(&[b'a' + (number % 26) as u8])?;
                        number /= 26;
                    }
                }
            }
        }
        out.write_all(end.as_bytes())?;
    }
    writeln!(out, "</posts>")?;
    Ok(out.flush()?)
}
