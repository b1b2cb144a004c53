//! The error that every public function returns.

use std::{fmt, io};

use crate::job::redact;
use crate::processing::UnreadableRow;
use crate::train::Stopped;

/// The result of stackmill's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its message names the cause and the remedy, and holds no credentials.
pub struct Error {
    kind: ErrorKind,
    cause: anyhow::Error,
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option or a job's setting is unknown, or has a value that cannot be used.
    Settings,
    /// The device is missing, or failed its check.
    Device,
    /// A model cannot be found, downloaded, read or run.
    Model,
    /// An input is missing, or has a row that cannot be read.
    Input,
    /// Reading or writing a file failed during a run. [`Error::io_error`] has the details.
    Io,
    /// Training saved a checkpoint and stopped, on SIGUSR1 or at `training.stop_after`. A run without that setting goes
    /// on from there.
    Stopped,
    /// A run was refused or failed for another reason, such as an output folder that holds other tables.
    Run,
}

impl Error {
    /// Returns what the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Returns the operating system's error, if one is the cause.
    pub fn io_error(&self) -> Option<&io::Error> {
        self.cause.downcast_ref()
    }

    /// Returns a function for `map_err` that gives an internal error this kind.
    pub(crate) fn of(kind: ErrorKind) -> impl Fn(anyhow::Error) -> Error {
        move |cause| Error { kind, cause }
    }

    pub(super) fn message(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, cause: anyhow::Error::msg(message.into()) }
    }

    /// Sorts the error of a long run by its cause.
    pub(super) fn of_run(cause: anyhow::Error) -> Error {
        let kind = match &cause {
            cause if cause.is::<Stopped>() => ErrorKind::Stopped,
            cause if cause.is::<UnreadableRow>() => ErrorKind::Input,
            cause if cause.is::<io::Error>() => ErrorKind::Io,
            _ => ErrorKind::Run,
        };
        Error { kind, cause }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&redact(&format!("{:#}", self.cause)))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:?}: {self}", self.kind)
    }
}

impl std::error::Error for Error {}
