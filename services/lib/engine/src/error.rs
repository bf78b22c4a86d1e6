//! How a session fails.

use std::io;

use crate::ReadError;

/// Why a stream could not be taken further.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The session stays usable, and holds the stream only up to its bookmark.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The error of a [`Files`](crate::Files) or a [`File`](crate::File), untouched. Drop the session.
    #[error(transparent)]
    Write(io::Error),
    /// An event had nowhere to go, or was split into too much. Drop the session.
    #[error("{0}")]
    Unroutable(String),
}
