//! What a listing yields.

use crate::Error;

/// How far a listing goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// One folder, with its subfolders as entries.
    Level,
    /// Every object below, and no folders.
    Recursive,
}

/// One version of a file or an S3 object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub key: String,
    /// Changes whenever the content may have.
    pub version: String,
    pub size: u64,
    pub modified_ms: i64,
    /// When a local file came to be, if its file system records that. A rename keeps it.
    pub created_ms: Option<i64>,
}

/// One thing that a listing met.
#[derive(Clone, Debug)]
pub enum Entry {
    Object(Object),
    /// A folder's key, ending in `/`.
    Folder(String),
    /// Something with no content of its own, such as "a symbolic link" or "a socket".
    Special {
        key: String,
        what: &'static str,
    },
    /// A file or subfolder that could not be examined. The listing goes on.
    Unreadable {
        key: String,
        error: Error,
    },
}

impl Entry {
    /// The key of whatever this is.
    pub fn key(&self) -> &str {
        match self {
            Self::Object(Object { key, .. }) | Self::Folder(key) => key,
            Self::Special { key, .. } | Self::Unreadable { key, .. } => key,
        }
    }
}
