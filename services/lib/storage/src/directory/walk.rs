//! Lists a directory tree a batch at a time, holding one open folder for each level.

use std::fs::{self, ReadDir};
use std::io;

use async_stream::try_stream;
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::task::spawn_blocking;

use super::{Directory, path_to_text, read};
use crate::{Depth, Entry, Error, Result};

const BATCH: usize = 1000;

pub fn entries(directory: Directory, prefix: &str, depth: Depth) -> BoxStream<'static, Result<Entry>> {
    let (folder, name_start) = prefix.split_at(prefix.rfind('/').map_or(0, |slash| slash + 1));
    let folder = folder.to_owned();
    let mut walk = Walk { directory, depth, name_start: name_start.to_owned(), open: Vec::new() };
    try_stream! {
        let mut start = Some(folder);
        loop {
            let (rest, batch) = spawn_blocking(move || walk.batch(start).map(|batch| (walk, batch))).await??;
            for entry in batch {
                yield entry;
            }
            if rest.open.is_empty() {
                break;
            }
            (walk, start) = (rest, None);
        }
    }
    .boxed()
}

struct Walk {
    directory: Directory,
    depth: Depth,
    /// What names in the first folder must start with.
    name_start: String,
    open: Vec<(String, ReadDir)>,
}

impl Walk {
    fn batch(&mut self, start: Option<String>) -> Result<Vec<Entry>> {
        if let Some(folder) = start {
            self.enter(&folder)?;
        }
        let mut batch: Vec<_> = self.by_ref().take(BATCH).collect();
        // Most folders fit in one batch, and are then collected in the order of their names.
        batch.sort_unstable_by(|a, b| a.key().cmp(b.key()));
        Ok(batch)
    }

    fn enter(&mut self, folder: &str) -> Result<()> {
        let names = fs::read_dir(self.directory.path(folder));
        let names = names.map_err(|cause| Error::io("list", self.directory.url(folder), cause))?;
        self.open.push((folder.to_owned(), names));
        Ok(())
    }

    fn unreadable(&self, key: String, cause: io::Error) -> Entry {
        Entry::Unreadable { error: Error::io("list", self.directory.url(&key), cause), key }
    }
}

impl Iterator for Walk {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            let at_top = self.open.len() == 1;
            let (folder, names) = self.open.last_mut()?;
            let found = match names.next() {
                Some(Ok(found)) => found,
                Some(Err(cause)) => {
                    let (folder, _) = self.open.pop()?;
                    return Some(self.unreadable(folder, cause));
                }
                None => {
                    self.open.pop();
                    continue;
                }
            };
            let name = path_to_text(found.file_name());
            if at_top && !name.starts_with(&self.name_start) {
                continue;
            }
            let key = format!("{folder}{name}");
            // What is deleted while the listing runs is simply not listed.
            match found.metadata().map(|metadata| read::describe(key.clone(), &metadata)) {
                Ok(Entry::Folder(key)) if self.depth == Depth::Recursive => {
                    if let Err(error) = crate::error::optional(self.enter(&key)) {
                        return Some(Entry::Unreadable { key, error });
                    }
                }
                Ok(entry) => return Some(entry),
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                Err(cause) => return Some(self.unreadable(key, cause)),
            }
        }
    }
}
