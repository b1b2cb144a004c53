//! Why a row cannot be read.

use std::fmt;

use memchr::{memchr_iter, memmem};

/// Far above any post, whose source has at most 65,000 characters.
pub(super) const MOST_ROW_BYTES: usize = 8 << 20;
const TOO_LONG: &str = "the row is longer than the limit of 8 MiB; split it or remove it";
pub(super) const NOT_UTF8: &str = "is not UTF-8; name the file's encoding with --encoding, such as windows-1252";

/// A download with a hole in it is zeros there. A few zeros are text, as in a pasted log.
const HOLE: [u8; 64] = [0; 64];

#[derive(Clone)]
pub struct RowError {
    /// It quotes nothing of the input, since it is stored in files that people share.
    pub cause: String,
    /// What the terminal shows in its place, which may quote the input.
    in_full: Option<String>,
    /// The row's id, if that could be read.
    pub id: Option<String>,
}

impl RowError {
    pub(super) fn quoting(cause: impl Into<String>, in_full: String) -> Self {
        RowError { cause: cause.into(), in_full: Some(in_full), id: None }
    }

    pub(super) fn of_row(self, id: &str) -> Self {
        RowError { id: Some(id.to_owned()), ..self }
    }

    pub(super) fn too_long() -> Self {
        TOO_LONG.into()
    }

    pub(super) fn is_too_long(&self) -> bool {
        self.cause == TOO_LONG
    }
}

impl From<String> for RowError {
    fn from(cause: String) -> Self {
        RowError { cause, in_full: None, id: None }
    }
}

impl From<&str> for RowError {
    fn from(cause: &str) -> Self {
        cause.to_owned().into()
    }
}

impl fmt::Display for RowError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.in_full.as_ref().unwrap_or(&self.cause))
    }
}

#[derive(Clone)]
pub struct BadRow {
    /// In Parquet, the row's number.
    pub line: u64,
    pub fault: RowError,
}

pub(super) fn utf8(row: &[u8]) -> Result<&str, RowError> {
    str::from_utf8(row).map_err(|_| format!("the text {NOT_UTF8}").into())
}

pub(super) fn refuse_hole(row: &[u8]) -> Result<(), RowError> {
    match memchr::memchr(0, row).and_then(|first| memmem::find(&row[first..], &HOLE)) {
        Some(_) => Err("a run of zero bytes shows that rows are lost here; get the input again".into()),
        None => Ok(()),
    }
}

/// Refuses bytes that are strewn with zeros, which may still be valid UTF-8.
pub(super) fn refuse_wide_text(bytes: &[u8]) -> Result<(), RowError> {
    let runs = memchr_iter(0, bytes).filter(|at| bytes.get(at + 1) != Some(&0)).count();
    match runs >= 4 && runs * 5 >= bytes.len() {
        true => Err("the text is not UTF-8; name the file's encoding with --encoding, such as utf-16le".into()),
        false => Ok(()),
    }
}
