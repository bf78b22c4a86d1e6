//! Writes files under hidden names in the root, and renames them into place.
//!
//! With every hidden file in the root, a sweep reads one folder, there is no staging folder to tidy,
//! and a partition's folders come into being only with its first published file.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat, renameat};
use nix::sys::stat::{Mode, fstatat, mkdirat};
use nix::unistd::fsync;

use super::{path_to_text, text_to_path};
use crate::error::optional;
use crate::staging::{StagedFile, check_key, hidden_name, is_from_earlier_attempt};
use crate::{Error, Result, Staged, Writer, is_staging_name};

/// The longest name that common file systems take, in bytes.
const NAME_LIMIT: usize = 255;
const FILE_MODE: Mode = Mode::from_bits_truncate(0o666);
const FOLDER_MODE: Mode = Mode::from_bits_truncate(0o777);

/// An open root. Paths under it are walked by descriptor, so no symbolic link can lead out of it.
struct Root {
    url: String,
    folder: OwnedFd,
}

impl Root {
    fn open(url: &str) -> Result<Self> {
        let folder = File::open(text_to_path(url)).map_err(|cause| Error::io("write to", url, cause))?;
        Ok(Self { url: url.to_owned(), folder: folder.into() })
    }

    fn open_or_create(url: &str) -> Result<Self> {
        if let Some(root) = optional(Self::open(url))? {
            return Ok(root);
        }
        create_durably(&text_to_path(url)).map_err(|cause| Error::io("create", url, cause))?;
        Self::open(url)
    }

    fn failed(&self, key: &str, cause: impl Into<io::Error>) -> Error {
        Error::io("write", format_args!("{}{key}", self.url), cause)
    }

    /// Opens the folder at a relative path, which may be empty.
    fn descend(&self, path: &str, create: bool) -> Result<OwnedFd> {
        let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let mut folder = self.folder.try_clone().map_err(|cause| self.failed(path, cause))?;
        for part in path.split_terminator('/') {
            let name = text_to_path(part);
            let mut next = openat(&folder, &name, flags, Mode::empty());
            if create && matches!(next, Err(Errno::ENOENT)) {
                next = match mkdirat(&folder, &name, FOLDER_MODE) {
                    Ok(()) | Err(Errno::EEXIST) => openat(&folder, &name, flags, Mode::empty()),
                    Err(cause) => Err(cause),
                };
            }
            folder = next.map_err(|cause| match cause {
                Errno::ELOOP | Errno::ENOTDIR => Error::permanent(format!(
                    "cannot write to {}{path}: {part:?} is a symbolic link or a file, not a folder",
                    self.url
                )),
                cause => self.failed(path, cause),
            })?;
        }
        Ok(folder)
    }

    /// Syncs each folder on the way to each key, once. Whoever created one may not have synced its parent yet.
    fn sync_folders<'a>(&self, keys: impl Iterator<Item = &'a str>) -> Result<()> {
        let above = |key: &'a str| key.match_indices('/').map(move |(slash, _)| &key[..slash]);
        let folders: BTreeSet<_> = keys.flat_map(above).chain([""]).collect();
        folders
            .iter()
            .rev()
            .try_for_each(|path| fsync(self.descend(path, false)?).map_err(|cause| self.failed(path, cause)))
    }

    fn publish(&self, StagedFile { hidden, key, .. }: &StagedFile) -> Result<()> {
        check_key(key)?;
        let (path, name) = split(key);
        let (hidden, name) = (text_to_path(hidden), text_to_path(name));
        let exists = |folder: &OwnedFd, name: &Path| match fstatat(folder, name, AtFlags::AT_SYMLINK_NOFOLLOW) {
            Ok(_) => Ok(true),
            Err(Errno::ENOENT) => Ok(false),
            Err(cause) => Err(self.failed(key, cause)),
        };
        // Names are unique, so the only rival is another publisher of this very file. A look before the
        // rename is therefore enough, and unlike RENAME_NOREPLACE it works on NFS.
        let folder = self.descend(path, true)?;
        let problem = if exists(&folder, &name)? {
            exists(&self.folder, &hidden)?.then_some("another file has that name")
        } else {
            match renameat(&self.folder, &hidden, &folder, &name) {
                Ok(()) => None,
                Err(Errno::ENOENT) => (!exists(&folder, &name)?).then_some("it is neither staged nor published"),
                Err(cause) => return Err(self.failed(key, cause)),
            }
        };
        problem.map_or(Ok(()), |problem| Err(Error::permanent(format!("cannot publish {}{key}: {problem}", self.url))))
    }
}

fn split(key: &str) -> (&str, &str) {
    key.rsplit_once('/').unwrap_or(("", key))
}

fn create_durably(folder: &Path) -> io::Result<()> {
    let new = folder.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    fs::create_dir_all(folder)?;
    folder.ancestors().skip(1).take(new).try_for_each(|parent| File::open(parent)?.sync_all())
}

/// A file under a hidden name, removed on drop unless it was kept.
pub struct HiddenFile {
    root: Root,
    file: File,
    staged: StagedFile,
    kept: bool,
}

impl HiddenFile {
    pub fn create(root: &str, hidden: String, key: String) -> Result<Self> {
        let root = Root::open_or_create(root)?;
        // A file that could never be published must be refused before a checkpoint records it.
        if key.split('/').any(|part| part.len() > NAME_LIMIT) {
            return Err(root.failed(&key, Errno::ENAMETOOLONG));
        }
        optional(root.descend(split(&key).0, false))?;
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let file = openat(&root.folder, &text_to_path(&hidden), flags, FILE_MODE);
        let file = file.map_err(|cause| root.failed(&key, cause))?.into();
        Ok(Self { staged: StagedFile { root: root.url.clone(), hidden, key }, root, file, kept: false })
    }

    fn failed(&self, cause: impl Into<io::Error>) -> Error {
        self.root.failed(&self.staged.key, cause)
    }
}

impl Write for HiddenFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes).map_err(|cause| self.failed(cause))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Writer for HiddenFile {
    fn finish(mut self: Box<Self>) -> io::Result<Staged> {
        self.file.sync_data().map_err(|cause| self.failed(cause))?;
        fsync(&self.root.folder).map_err(|cause| self.failed(cause))?;
        self.kept = true;
        Ok(Staged::File(self.staged.clone()))
    }
}

impl Drop for HiddenFile {
    fn drop(&mut self) {
        if !self.kept {
            // A sweep removes what cannot be removed here.
            let _ = remove_hidden(&self.staged.root, &self.staged.hidden);
        }
    }
}

pub fn publish(files: &[StagedFile]) -> Result<()> {
    files.chunk_by(|a, b| a.root == b.root).try_for_each(|files| {
        let root = Root::open(&files[0].root)?;
        files.iter().try_for_each(|file| root.publish(file))?;
        root.sync_folders(files.iter().map(|file| file.key.as_str()))
    })
}

pub fn remove_hidden(root: &str, hidden: &str) -> Result<()> {
    let url = format!("{root}{hidden}");
    optional(fs::remove_file(text_to_path(&url)).map_err(|cause| Error::io("delete", &url, cause))).map(drop)
}

pub fn sweep(root: &str, tag: &str, attempt: u32) -> Result<()> {
    let failed = |cause| Error::io("list", root, cause);
    for entry in optional(fs::read_dir(text_to_path(root)).map_err(failed))?.into_iter().flatten() {
        let name = path_to_text(entry.map_err(failed)?.file_name());
        if is_staging_name(&name) && is_from_earlier_attempt(&name, tag, attempt) {
            remove_hidden(root, &name)?;
        }
    }
    Ok(())
}

pub fn put(root: &str, key: &str, content: &[u8]) -> Result<()> {
    let mut hidden = HiddenFile::create(root, hidden_name(&uuid::Uuid::new_v4().to_string()), key.to_owned())?;
    hidden.file.write_all(content).and_then(|()| hidden.file.sync_data()).map_err(|cause| hidden.failed(cause))?;
    let (path, name) = split(key);
    let folder = hidden.root.descend(path, true)?;
    renameat(&hidden.root.folder, hidden.staged.hidden.as_str(), &folder, &text_to_path(name))
        .map_err(|cause| hidden.failed(cause))?;
    hidden.kept = true;
    hidden.root.sync_folders([key].into_iter())
}
