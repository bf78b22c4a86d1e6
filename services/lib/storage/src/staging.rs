//! The names and records of files that are written unseen and published later.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const HIDDEN_START: &str = ".trawl-";
const HIDDEN_END: &str = ".tmp";

/// A staged file's place: `folder/prefix-tag-serial.extension`.
#[derive(Clone, Copy, Debug)]
pub struct FileName<'a> {
    /// A relative path, or empty for the store's root.
    pub folder: &'a str,
    /// The user's part of the name. May be empty.
    pub prefix: &'a str,
    /// What a sweep looks for.
    pub tag: &'a str,
    /// The attempt's number, a `-`, and whatever makes the name unique.
    pub serial: &'a str,
    pub extension: &'a str,
}

impl FileName<'_> {
    /// The key under which the file is published. Fails unless it lies under the store's root.
    pub fn key(&self) -> Result<String> {
        let Self { folder, prefix, tag, serial, extension } = self;
        let dash = if prefix.is_empty() { "" } else { "-" };
        let name = format!("{prefix}{dash}{tag}-{serial}.{extension}");
        if name.contains('/') {
            return Err(Error::permanent(format!("the file name {name:?} holds a slash")));
        }
        let key = if folder.is_empty() { name } else { format!("{folder}/{name}") };
        check_key(&key)?;
        Ok(key)
    }

    pub(crate) fn hidden(&self) -> String {
        hidden_name(&format!("{}-{}.{}", self.tag, self.serial, self.extension))
    }
}

/// A finished file that is not yet visible. It says all that is needed to publish it, from any process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Staged {
    File(StagedFile),
    S3(StagedUpload),
}

/// The file `hidden` in the folder `root`, to be renamed to `key`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StagedFile {
    pub root: String,
    pub hidden: String,
    pub key: String,
}

/// A multipart upload that has all its parts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StagedUpload {
    pub bucket: String,
    pub key: String,
    pub upload_id: String,
    /// Also in the object's metadata, which tells the completed upload from another object of that name.
    pub mark: String,
    /// The parts' ETags, in order.
    pub parts: Vec<String>,
}

/// A file being staged. It blocks, so use it away from async threads. Dropping it unfinished removes it.
pub trait Writer: Write + Send {
    /// Makes the content durable, still unseen.
    fn finish(self: Box<Self>) -> io::Result<Staged>;
}

/// Whether a file's name is of the kind that Trawl gives to files that it has not published.
pub fn is_staging_name(name: &str) -> bool {
    name.starts_with(HIDDEN_START) && name.ends_with(HIDDEN_END)
}

pub(crate) fn hidden_name(unique: &str) -> String {
    format!("{HIDDEN_START}{unique}{HIDDEN_END}")
}

/// Whether a key or hidden name was made under `tag` by an attempt before `attempt`.
pub(crate) fn is_from_earlier_attempt(key: &str, tag: &str, attempt: u32) -> bool {
    let name = key.rsplit('/').next().unwrap_or(key);
    let delimited = format!("-{name}");
    let serial = delimited.split_once(&format!("-{tag}-")).map(|(_, serial)| serial);
    let number = serial.and_then(|serial| serial.split_once('-')?.0.parse::<u32>().ok());
    number.is_some_and(|number| number < attempt)
}

/// Refuses a key that could name anything but an object under the root.
pub(crate) fn check_key(key: &str) -> Result<()> {
    if key.split('/').any(|part| matches!(part, "" | "." | "..") || part.contains('\0')) {
        return Err(Error::permanent(format!("{key:?} is not a plain relative path")));
    }
    Ok(())
}
