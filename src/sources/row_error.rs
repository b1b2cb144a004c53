//! Describes why a row cannot be read, and checks the bytes of a row.

use std::fmt;

use memchr::{memchr_iter, memmem};

/// The limit is far above any post, whose source has at most 65,000 characters.
pub(super) const MAX_ROW_BYTES: usize = 8 << 20;
const TOO_LONG: &str = "the row is longer than the limit of 8 MiB; split it or remove it";
pub(super) const NOT_UTF8: &str = "is not UTF-8; name the file's encoding with --encoding, such as windows-1252";

/// A download with a hole in it is zeros there. A few zeros are text, as in a pasted log.
const ZERO_RUN: [u8; 64] = [0; 64];

/// The reason why a row cannot be read. A string converts into one.
#[derive(Clone)]
pub struct RowError {
    /// The message for the table `rejects`. It quotes nothing of the input, since people share that table.
    pub cause: String,
    /// The message that the terminal shows instead, which may quote the input.
    detailed: Option<String>,
    /// The row's id, if that could be read.
    pub id: Option<String>,
}

impl RowError {
    pub(super) fn with_detail(cause: impl Into<String>, detailed: String) -> Self {
        RowError { cause: cause.into(), detailed: Some(detailed), id: None }
    }

    pub(super) fn with_id(self, id: &str) -> Self {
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
        RowError { cause, detailed: None, id: None }
    }
}

impl From<&str> for RowError {
    fn from(cause: &str) -> Self {
        cause.to_owned().into()
    }
}

impl fmt::Display for RowError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.detailed.as_ref().unwrap_or(&self.cause))
    }
}

/// A row that cannot be read, with its position.
#[derive(Clone)]
pub struct BadRow {
    /// The line on which the row starts, or in Parquet the row's number.
    pub line: u64,
    pub error: RowError,
}

pub(super) fn utf8(row: &[u8]) -> Result<&str, RowError> {
    str::from_utf8(row).map_err(|_| format!("the text {NOT_UTF8}").into())
}

/// Refuses a row with a long run of zero bytes.
pub(super) fn reject_zero_run(row: &[u8]) -> Result<(), RowError> {
    match memchr::memchr(0, row).and_then(|first| memmem::find(&row[first..], &ZERO_RUN)) {
        Some(_) => Err("a run of zero bytes shows that rows are lost here; get the input again".into()),
        None => Ok(()),
    }
}

/// Refuses bytes that are strewn with zeros, as UTF-16 and UTF-32 are. They may still be valid UTF-8.
pub(super) fn reject_wide_encoding(bytes: &[u8]) -> Result<(), RowError> {
    let runs = memchr_iter(0, bytes).filter(|at| bytes.get(at + 1) != Some(&0)).count();
    match runs >= 4 && runs * 5 >= bytes.len() {
        true => Err("the text is not UTF-8; name the file's encoding with --encoding, such as utf-16le".into()),
        false => Ok(()),
    }
}
