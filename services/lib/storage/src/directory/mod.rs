//! A store on a local or shared file system.

mod names;
mod read;
mod walk;
mod write;

use std::fs;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
pub use names::{path_to_text, text_to_path};
use tokio::task::spawn_blocking;
use tokio_util::io::ReaderStream;

use crate::staging::StagedFile;
use crate::store::Backend;
use crate::{Depth, Entry, Error, FileName, Reader, Result, Staged, Writer};

const STREAM_CHUNK: usize = 256 << 10;

#[derive(Clone)]
pub(crate) struct Directory {
    /// Absolute, and ending in `/`.
    root: String,
}

impl Directory {
    pub fn new(root: &Path) -> Result<Self> {
        let root = std::path::absolute(root).map_err(|cause| Error::io("use the folder", root.display(), cause))?;
        Ok(Self { root: format!("{}/", path_to_text(&root).trim_end_matches('/')) })
    }

    fn url(&self, key: &str) -> String {
        format!("{}{key}", self.root)
    }

    fn path(&self, key: &str) -> PathBuf {
        text_to_path(&self.url(key))
    }

    /// Runs file system calls for one key away from the async threads.
    async fn with_key<T: Send + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(&Self, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (directory, key) = (self.clone(), key.to_owned());
        spawn_blocking(move || work(&directory, &key)).await?
    }

    fn own_files(&self, files: &[Staged]) -> Result<Vec<StagedFile>> {
        let own = |file: &Staged| match file {
            Staged::File(file) => Ok(file.clone()),
            Staged::S3(upload) => Err(Error::permanent(format!(
                "{} was staged in the bucket {}, not in a folder",
                upload.key, upload.bucket
            ))),
        };
        files.iter().map(own).collect()
    }
}

#[async_trait]
impl Backend for Directory {
    fn root(&self) -> &str {
        &self.root
    }

    fn entries(&self, prefix: &str, depth: Depth) -> BoxStream<'static, Result<Entry>> {
        walk::entries(self.clone(), prefix, depth)
    }

    async fn stat(&self, key: &str) -> Result<Entry> {
        self.with_key(key, read::stat).await
    }

    async fn open(&self, key: &str) -> Result<Reader> {
        self.with_key(key, read::reader).await
    }

    async fn delete_version(&self, key: &str, version: &str) -> Result<bool> {
        let version = version.to_owned();
        self.with_key(key, move |directory, key| match read::stat(directory, key)? {
            Entry::Object(object) if object.version == version => {
                fs::remove_file(directory.path(key)).map_err(|cause| Error::io("delete", directory.url(key), cause))?;
                Ok(true)
            }
            _ => Ok(false),
        })
        .await
    }

    fn stage(&self, name: &FileName<'_>) -> Result<Box<dyn Writer>> {
        Ok(Box::new(write::HiddenFile::create(&self.root, name.hidden(), name.key()?)?))
    }

    async fn publish(&self, files: &[Staged]) -> Result<()> {
        let files = self.own_files(files)?;
        spawn_blocking(move || write::publish(&files)).await?
    }

    async fn discard(&self, files: &[Staged]) -> Result<()> {
        let files = self.own_files(files)?;
        spawn_blocking(move || files.iter().try_for_each(|file| write::remove_hidden(&file.root, &file.hidden))).await?
    }

    async fn sweep(&self, tag: &str, attempt: u32) -> Result<()> {
        self.with_key(tag, move |directory, tag| write::sweep(&directory.root, tag, attempt)).await
    }

    async fn put(&self, key: &str, content: Bytes) -> Result<()> {
        self.with_key(key, move |directory, key| write::put(&directory.root, key, &content)).await
    }

    async fn get(&self, key: &str) -> Result<BoxStream<'static, Result<Bytes>>> {
        self.with_key(key, move |directory, key| {
            let (file, _) = read::open(directory, key)?;
            let url = directory.url(key);
            let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(file), STREAM_CHUNK);
            Ok(chunks.map_err(move |cause| Error::io("read", &url, cause)).boxed())
        })
        .await
    }

    async fn delete_folder(&self, key: &str) -> Result<()> {
        tokio::fs::remove_dir_all(self.path(key)).await.map_err(|cause| Error::io("delete", self.url(key), cause))
    }
}
