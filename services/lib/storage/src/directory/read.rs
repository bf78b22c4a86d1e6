//! Examines and opens files.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};

use jiff::Timestamp;
use nix::fcntl::OFlag;
use tokio_util::sync::CancellationToken;

use super::Directory;
use crate::reader::Content;
use crate::{Entry, Error, Object, Reader, Result};

pub fn describe(key: String, metadata: &Metadata) -> Entry {
    let what = match metadata.file_type() {
        kind if kind.is_file() => return Entry::Object(object(key, metadata)),
        kind if kind.is_dir() => return Entry::Folder(key + "/"),
        kind if kind.is_symlink() => "a symbolic link",
        kind if kind.is_fifo() => "a named pipe",
        kind if kind.is_socket() => "a socket",
        _ => "a device",
    };
    Entry::Special { key, what }
}

fn object(key: String, metadata: &Metadata) -> Object {
    // Unlike the modified time, the change time cannot be set back by `cp -p` or `rsync`.
    let version = format!("{}-{}-{}.{:09}", metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec());
    let modified_ms = metadata.mtime().saturating_mul(1000).saturating_add(metadata.mtime_nsec() / 1_000_000);
    let created_ms = metadata.created().ok().and_then(|at| Some(Timestamp::try_from(at).ok()?.as_millisecond()));
    Object { key, version, size: metadata.len(), modified_ms, created_ms }
}

pub fn stat(directory: &Directory, key: &str) -> Result<Entry> {
    let metadata = fs::metadata(directory.path(key)).map_err(|cause| Error::io("read", directory.url(key), cause))?;
    Ok(describe(key.to_owned(), &metadata))
}

pub fn open(directory: &Directory, key: &str) -> Result<(File, Object)> {
    let failed = |cause| Error::io("read", directory.url(key), cause);
    // Without O_NONBLOCK, a named pipe put in the file's place would hang the call.
    let file = File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(directory.path(key));
    let file = file.map_err(failed)?;
    match describe(key.to_owned(), &file.metadata().map_err(failed)?) {
        Entry::Object(object) => Ok((file, object)),
        _ => Err(Error::permanent(format!("cannot read {}: it is not a regular file", directory.url(key)))),
    }
}

pub fn reader(directory: &Directory, key: &str) -> Result<Reader> {
    let (file, object) = open(directory, key)?;
    let url = directory.url(key);
    Ok(Reader::new(object, url.clone(), OpenFile { file, url }, CancellationToken::new()))
}

struct OpenFile {
    file: File,
    url: String,
}

impl Content for OpenFile {
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        loop {
            match self.file.read_at(buffer, offset) {
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                result => return result.map_err(|cause| Error::io("read", &self.url, cause)),
            }
        }
    }
}
