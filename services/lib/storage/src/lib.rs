//! One interface over a directory tree, an S3 bucket and, for reading, Azure Blob and Google Cloud Storage.
//!
//! A [`Store`] lists objects, reads one version of an object, deletes only that version, and writes
//! files in two steps: staged where readers cannot see them, then published. Objects are named by
//! keys: paths under the store's root, with `/` between their parts.

mod cloud;
mod connector;
mod directory;
mod download;
mod error;
mod listing;
mod reader;
mod s3;
mod staging;
mod store;
#[cfg(test)]
mod tests;

pub use cloud::{AzureAccount, AzureOptions, GoogleOptions, SecretSource};
pub use connector::Connector;
pub use directory::{path_to_text, text_to_path};
pub use error::{Error, ErrorKind, Result};
pub use listing::{Depth, Entry, Object};
pub use reader::{Labels, Reader};
pub use s3::{KeyPair, KeySource, Role, S3Options, UploadOptions};
pub use staging::{FileName, Staged, Writer, is_staging_name};
pub use store::Store;
