//! A copy on disk of what the buffer holds, so that the lines of a process that is killed are sent by the next.
//!
//! It is never synced: that would cost each line a wait for the disk, and guard only against a power cut. Its writer
//! keeps it locked, which is how a process that shares the folder tells it from a dead one's.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use prost::Message;
use trawl_proto::v1::Parcel;

const EXTENSION: &str = "journal";

pub struct Journal {
    path: PathBuf,
    file: File,
}

impl Journal {
    pub fn create(folder: &Path, load: u64) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let path = folder.join(format!("{load}.{EXTENSION}"));
        Self::locked(File::create_new(&path)?, path.clone()).inspect_err(|_| drop(fs::remove_file(path)))
    }

    fn locked(file: File, path: PathBuf) -> io::Result<Self> {
        file.try_lock()?;
        Ok(Self { path, file })
    }

    pub fn append(&mut self, parcel: &Parcel) -> io::Result<()> {
        self.file.write_all(&parcel.encode_length_delimited_to_vec())
    }

    /// One that cannot be removed is sent again, and stored once.
    pub fn remove(self) {
        let _ = fs::remove_file(self.path);
    }

    /// The journals whose writers have died, each with the id of its load and its parcels.
    pub fn orphans(folder: &Path) -> impl Iterator<Item = (Self, u64, Vec<Parcel>)> + use<> {
        fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| Self::adopt(entry.path()))
    }

    fn adopt(path: PathBuf) -> Option<(Self, u64, Vec<Parcel>)> {
        path.extension().filter(|extension| *extension == EXTENSION)?;
        let load = path.file_stem()?.to_str()?.parse().ok()?;
        // NFS gives a lock only on a file that is open for writing.
        let mut journal = Self::locked(File::options().read(true).write(true).open(&path).ok()?, path).ok()?;
        let mut bytes = Vec::new();
        journal.file.read_to_end(&mut bytes).ok()?;
        // The last parcel may be cut short, and after a power cut it may be zeros.
        let mut rest = bytes.as_slice();
        let next = || Parcel::decode_length_delimited(&mut rest).ok().filter(|parcel| !parcel.entries.is_empty());
        Some((journal, load, std::iter::from_fn(next).collect()))
    }
}
