//! The data directory: the database, keys and artifacts of an embedded Trawl, and the lock on running jobs from it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

pub struct DataDir {
    root: PathBuf,
}

/// The right to run jobs from a data directory. The system releases it when the process ends, however that happens.
pub struct Lock(File);

/// Who has the lock.
pub enum Holder {
    /// A server, at this URL.
    Server(String),
    /// A command, as it described itself.
    Command(String),
}

impl Lock {
    /// Says to other processes who has the lock: a server's URL, or a description.
    pub fn sign(&mut self, holder: &str) -> io::Result<()> {
        self.0.set_len(0)?;
        std::os::unix::fs::FileExt::write_all_at(&self.0, holder.as_bytes(), 0)
    }
}

impl DataDir {
    /// Where the directory is, whether or not it exists.
    pub fn locate(given: Option<&Path>) -> anyhow::Result<PathBuf> {
        let default = || dirs::data_local_dir().map(|folder| folder.join("trawl"));
        given.map(Path::to_owned).or_else(default).context("there is no home folder: give --data-dir")
    }

    /// Creates the directory if need be, for its owner only.
    pub fn open(given: Option<&Path>) -> anyhow::Result<Self> {
        let root = Self::locate(given)?;
        let created = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(root.join("private/spill"))
            .and_then(|()| root.canonicalize());
        Ok(Self { root: created.with_context(|| format!("cannot use {} as the data directory", root.display()))? })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A file among those that no collector may read and no destination write.
    pub fn private(&self, name: &str) -> PathBuf {
        self.root.join("private").join(name)
    }

    /// All that is Trawl's own.
    pub fn private_paths(&self) -> Vec<PathBuf> {
        vec![self.root.join("private"), self.root.join("jobs")]
    }

    /// The text of a private file, which is created with a new random secret the first time.
    pub fn secret(&self, name: &str) -> anyhow::Result<String> {
        let path = self.private(name);
        let create = || {
            let mut file = tempfile::NamedTempFile::new_in(self.private(""))?;
            writeln!(file, "{}", trawl_runtime::auth::new_secret())?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(&path) {
                Err(error) if error.error.kind() != io::ErrorKind::AlreadyExists => Err(error.error),
                _ => Ok(()),
            }
        };
        let text = if path.exists() { Ok(()) } else { create() }.and_then(|()| fs::read_to_string(&path));
        Ok(text.with_context(|| format!("cannot read or create {}", path.display()))?.trim().to_owned())
    }

    pub fn try_lock(&self) -> anyhow::Result<Result<Lock, Holder>> {
        let path = self.private("lock");
        let attempt = || {
            let file = File::options().create(true).write(true).truncate(false).open(&path)?;
            match file.try_lock() {
                Ok(()) => {
                    let mut lock = Lock(file);
                    lock.sign(&format!("process {}", std::process::id()))?;
                    Ok(Ok(lock))
                }
                Err(TryLockError::WouldBlock) => {
                    let holder = fs::read_to_string(&path)?;
                    Ok(Err(if holder.contains("://") { Holder::Server(holder) } else { Holder::Command(holder) }))
                }
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        attempt().with_context(|| format!("cannot lock {}", path.display()))
    }
}
