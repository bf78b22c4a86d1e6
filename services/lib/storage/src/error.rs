//! Storage errors, sorted by what a caller can do about them.

use std::fmt::Display;
use std::io;

/// The result of a storage call.
pub type Result<T> = std::result::Result<T, Error>;

/// What kind of trouble an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// An outage or a refused credential: the same call may work later.
    Transient,
    /// The call fails until someone changes the object or the request.
    Permanent,
    /// There is no such object, folder or bucket.
    Missing,
    /// The disk or the quota is used up.
    Full,
}

/// An error that names the path and the cause. Blocking readers and writers put it inside an `io::Error`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn transient(message: impl ToString) -> Self {
        Self::new(ErrorKind::Transient, message)
    }

    pub(crate) fn permanent(message: impl ToString) -> Self {
        Self::new(ErrorKind::Permanent, message)
    }

    /// "cannot `verb` `path`: `cause`".
    pub(crate) fn io(verb: &str, path: impl Display, cause: impl Into<io::Error>) -> Self {
        use io::ErrorKind::*;
        let cause = cause.into();
        let kind = match cause.kind() {
            NotFound => ErrorKind::Missing,
            StorageFull | QuotaExceeded | FileTooLarge => ErrorKind::Full,
            PermissionDenied | NotADirectory | IsADirectory | InvalidFilename | InvalidInput => ErrorKind::Permanent,
            _ => ErrorKind::Transient,
        };
        Self::new(kind, format!("cannot {verb} {path}: {cause}"))
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = if error.kind == ErrorKind::Full { io::ErrorKind::StorageFull } else { io::ErrorKind::Other };
        io::Error::new(kind, error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::transient(format!("a storage call was interrupted: {error}"))
    }
}

/// Turns [`ErrorKind::Missing`] into `None`.
pub(crate) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::Missing => Ok(None),
        other => other.map(Some),
    }
}

/// An error and the errors behind it, on one line.
pub(crate) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut chain: Vec<_> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    chain.dedup();
    chain.join(": ")
}
