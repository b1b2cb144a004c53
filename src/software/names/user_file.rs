//! Reads the user's CSV file of names.

use std::path::Path;

use anyhow::{Result, anyhow};

use super::lexicon::LONGEST_NAME;
use super::table::key_of;
use super::types::TYPES;
use super::user::UserNames;
use crate::job::files;

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];

struct Row {
    line: u64,
    cells: Vec<String>,
}

/// The places of the columns.
#[derive(Clone, Copy)]
struct Header {
    name: usize,
    name_type: usize,
    aliases: Option<usize>,
    width: usize,
}

pub fn read(path: &Path) -> Result<UserNames> {
    parse(&files::read_text(path)?).map_err(|(line, cause)| anyhow!("{}, line {line}: {cause}", path.display()))
}

/// An error is a line's number and what is wrong with it.
pub(super) fn parse(text: &str) -> Result<UserNames, (u64, String)> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let tables = SEPARATORS.map(|separator| rows(&text, separator));
    let headed = tables.iter().find_map(|rows| {
        let at = rows.iter().position(Row::is_header)?;
        Some(rows[at].header().map(|header| (header, &rows[at + 1..])).map_err(|cause| (rows[at].line, cause)))
    });
    let bare = || {
        let has_type = |first: &Row| first.cells.get(1).is_some_and(|cell| known_type(cell).is_some());
        let rows = tables.iter().find(|rows| rows.first().is_some_and(has_type))?;
        Some(Ok((Header { name: 0, name_type: 1, aliases: Some(2), width: 3 }, &rows[..])))
    };
    let first_line = tables[0].first().map_or(1, |row| row.line);
    let no_header = || (first_line, "a file of names starts with the header name,type,aliases".to_owned());
    let (header, rows) = headed.or_else(bare).ok_or_else(no_header)??;
    let mut names = UserNames::default();
    for row in rows.iter().filter(|row| !row.is_header()) {
        row.add_to(&mut names, header).map_err(|cause| (row.line, cause))?;
    }
    Ok(names)
}

/// Returns the rows that are not empty.
fn rows(text: &str, separator: u8) -> Vec<Row> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    // With rows of any width, and UTF-8 in memory, the reader has no errors.
    let rows = reader.into_records().flatten().map(|record| {
        let position = record.position().cloned().unwrap_or_else(csv::Position::new);
        let blank_lines = text.bytes().skip(position.byte() as usize).take_while(|&byte| byte == b'\n').count();
        let cells = record.iter().map(|cell| cell.trim_start_matches('\u{feff}').to_owned()).collect();
        Row { line: position.line() + blank_lines as u64, cells }
    });
    rows.filter(|row| row.cells.iter().any(|cell| !cell.trim().is_empty())).collect()
}

/// In prose too, a control character is a space.
fn single_spaced(cell: &str) -> String {
    cell.replace(char::is_control, " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn known_type(cell: &str) -> Option<&'static str> {
    TYPES.into_iter().find(|known| key_of(known) == key_of(cell.trim()))
}

impl Row {
    fn column(&self, titles: &[&str]) -> Option<usize> {
        self.cells.iter().position(|cell| titles.contains(&key_of(cell.trim()).trim_matches('"')))
    }

    fn is_header(&self) -> bool {
        self.column(&["name"]).is_some() && self.column(&["type", "nametype", "aliases"]).is_some()
    }

    fn header(&self) -> Result<Header, String> {
        let (aliases, width) = (self.column(&["aliases", "alias"]), self.cells.len());
        let filled = self.cells.iter().filter(|cell| !cell.trim().is_empty()).count();
        match (self.column(&["name"]), self.column(&["type", "nametype"])) {
            (Some(name), Some(name_type)) if aliases.is_some() || filled == 2 => {
                Ok(Header { name, name_type, aliases, width })
            }
            (_, Some(_)) => Err("the header has no column aliases; write name,type,aliases".into()),
            _ => Err("the header has no column type; write name,type,aliases".into()),
        }
    }

    fn add_to(&self, names: &mut UserNames, header: Header) -> Result<(), String> {
        let raw = |index: usize| self.cells.get(index).map_or("", String::as_str);
        let own = [Some(header.name), Some(header.name_type), header.aliases].map(|index| index.map_or("", raw));
        if own.iter().any(|cell| cell.trim_start().contains(['\n', '"'])) {
            return Err("a cell has a line break or a stray quote; close each quote on its own line".into());
        }
        if self.cells.iter().skip(header.width).any(|cell| !cell.trim().is_empty()) {
            let (found, width) = (self.cells.len(), header.width);
            return Err(format!("the row has {found} cells, not {width}; put | between aliases"));
        }
        let [name, name_type, aliases] = own.map(single_spaced);
        if name.is_empty() {
            return Err("the name is empty".into());
        }
        let aliases: Vec<&str> = aliases.split('|').map(str::trim).filter(|alias| !alias.is_empty()).collect();
        for spelling in [name.as_str()].iter().chain(&aliases) {
            if spelling.len() > LONGEST_NAME {
                return Err(format!("a name or an alias is longer than {LONGEST_NAME} bytes"));
            } else if !spelling.contains(char::is_alphanumeric) {
                return Err(format!("{spelling} has no letter or digit, so it cannot be a name"));
            }
        }
        if name_type.is_empty() || name_type.contains('|') {
            return Err(format!("{name} has no type; give one such as {}", TYPES.join(", ")));
        }
        names.add(&name, known_type(&name_type).unwrap_or(&name_type), &aliases, self.line)
    }
}
