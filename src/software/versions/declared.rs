//! Finds the packages that only a version shows to be software, as in a pasted list of dependencies. A tagger misses
//! many of them, as they have no sentence around them.

use std::cell::LazyCell;
use std::ops::Range;

use super::Mention;
use super::number::{Form, is_among};
use super::pieces::{Kind, Piece, Pieces};
use super::tables::Tables;
use crate::text::{Analysis, Block, Cell, Sentence};

const KIND: &str = "Library";
/// A tagger often takes the name in such a list for one of these.
const MISTAKEN_KINDS: &str = "Code_Block Variable Class Function File_Name User_Name Value";
/// These head a table's column of names.
const NAME_HEADERS: &str = "extension package library name dependency module plugin crate gem tool software";
/// These come before a version and name nothing.
const NOT_NAMES: &str = "a actual affected after also and app application at bad before branch broken build by client \
    code commit compiler core current currently date default driver edit expected extension file firmware fixed for \
    found from good host id image in installed ip is kernel last latest library mask master model my new now of old on \
    or os os-release our output package platform plugin previous product project release required result runtime sdk \
    section see server since software stable step system tag target tested the this to tool try until update use using \
    v value ver version versions was what which with working works your";

/// Adds to the `tagged` mentions, which are in order, if the tagger's `labels` have a type for libraries.
pub fn add_declared<'a>(analysis: &'a Analysis, labels: &[String], tagged: Vec<Mention<'a>>) -> Vec<Mention<'a>> {
    if !labels.iter().any(|label| label.strip_prefix("B-") == Some(KIND)) {
        return tagged;
    }
    let tables = LazyCell::new(|| Tables::new(analysis));
    let (mut mentions, mut tagged) = (Vec::with_capacity(tagged.len()), tagged.into_iter().peekable());
    for (index, sentence) in analysis.sentences.iter().enumerate() {
        let is_declared = match sentence.cell {
            Some(cell) => sentence.tokens.len() == 1 && is_listed(&tables, cell),
            None => sentence.tokens.len() <= 8 && is_version_line(analysis, sentence),
        };
        let first = &analysis.tokens[sentence.tokens.start].bytes;
        let Some(bytes) =
            is_declared.then(|| name(&analysis.prose, first.start as usize..first.end as usize)).flatten()
        else {
            continue;
        };
        mentions.extend(std::iter::from_fn(|| tagged.next_if(|own| own.bytes.end <= bytes.start)));
        tagged.next_if(|own| own.bytes == bytes && is_among(MISTAKEN_KINDS, own.kind));
        if tagged.peek().is_none_or(|next| next.bytes.start >= bytes.end) {
            mentions.push(Mention::in_prose(analysis, index, bytes, KIND, 1.0));
        }
    }
    mentions.extend(tagged);
    mentions
}

/// Returns the name that a token starts with, which is all of it but a pin such as `==1.2`.
fn name(prose: &str, token: Range<usize>) -> Option<Range<usize>> {
    let text = &prose[token.clone()];
    let scope = usize::from(text.starts_with('@'));
    let is_name = |own: char| own.is_ascii_alphanumeric() || "._-".contains(own) || own == '/' && scope > 0;
    let length = text[scope..].find(|own| !is_name(own)).map_or(text.len(), |at| at + scope);
    let name = &text[..length];
    let is_named = text[scope..].starts_with(|first: char| first.is_ascii_alphabetic())
        && (length == text.len() || text[length..].starts_with(['=', '@', ':', '>', '~']))
        && length > 1
        && super::Number::read(name).is_none()
        && !name.to_ascii_lowercase().ends_with("version")
        && !is_among(NOT_NAMES, name);
    is_named.then_some(token.start..token.start + length)
}

fn is_listed(tables: &Tables, cell: Cell) -> bool {
    tables.has(Cell { row: 0, ..cell }, NAME_HEADERS) && tables.under_version_header(cell).is_some()
}

/// Returns whether the sentence is all of `cftime: 1.0.4`, `cftime (1.0.4)`, `cftime==1.0.4` or `cftime version 1.0`.
fn is_version_line(analysis: &Analysis, sentence: &Sentence) -> bool {
    let bytes = analysis.sentence_bytes(sentence);
    let text = &analysis.prose[bytes.clone()];
    let Some(gap) = text.bytes().skip(1).position(|byte| b" =@:>~".contains(&byte)) else { return false };
    if sentence.block == Some(Block::Heading) || !text.contains('.') {
        return false;
    }
    let rest = Pieces::new(&analysis.prose, bytes.start + gap + 1..bytes.end).take(10).filter(|piece| !piece.is_mark());
    let has_form = |piece: &Piece, least| piece.number().is_some_and(|number| number.form >= least);
    match &Vec::from_iter(rest)[..] {
        [keyword, number] if keyword.is("version") => has_form(number, Form::Decimal),
        // The second number is the one installed, in `^3.2.0 => 3.2.1`.
        [number] | [number, Piece { kind: Kind::Number(_), .. }] => has_form(number, Form::Version),
        _ => false,
    }
}
