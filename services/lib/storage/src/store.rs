//! The interface that all kinds of storage share.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use crate::cloud::{Azure, Cloud, Google};
use crate::directory::Directory;
use crate::error::optional;
use crate::is_staging_name;
use crate::s3::Bucket;
use crate::staging::check_key;
use crate::{
    AzureOptions, Connector, Depth, Entry, Error, ErrorKind, FileName, GoogleOptions, Object, Reader, Result,
    S3Options, Staged, Writer,
};

/// One kind of storage. Each method is described on [`Store`].
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// The root's URL, ending in `/`.
    fn root(&self) -> &str;
    fn entries(&self, prefix: &str, depth: Depth) -> BoxStream<'static, Result<Entry>>;
    async fn stat(&self, key: &str) -> Result<Entry>;
    async fn open(&self, key: &str) -> Result<Reader>;
    async fn delete_version(&self, key: &str, version: &str) -> Result<bool>;
    fn stage(&self, name: &FileName<'_>) -> Result<Box<dyn Writer>>;
    async fn publish(&self, files: &[Staged]) -> Result<()>;
    async fn discard(&self, files: &[Staged]) -> Result<()>;
    async fn sweep(&self, tag: &str, attempt: u32) -> Result<()>;
    async fn put(&self, key: &str, content: Bytes) -> Result<()>;
    async fn get(&self, key: &str) -> Result<BoxStream<'static, Result<Bytes>>>;
    async fn delete_folder(&self, key: &str) -> Result<()>;
}

/// A directory tree, or a bucket from some prefix down. Cheap to clone. Making one touches nothing.
#[derive(Clone)]
pub struct Store(Arc<dyn Backend>);

impl Store {
    /// The tree under `root`, which is created at the first write.
    pub fn directory(root: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(Arc::new(Directory::new(root.as_ref())?)))
    }

    /// A bucket. Call this within a Tokio runtime, which then serves the blocking readers and writers.
    pub fn s3(options: S3Options) -> Result<Self> {
        Ok(Self(Arc::new(Bucket::new(options)?)))
    }

    /// An Azure container, whose objects can be listed, opened and deleted, and no more.
    pub fn azure(options: AzureOptions, connector: Connector) -> Result<Self> {
        Ok(Self(Arc::new(Cloud::new(Azure(options), connector)?)))
    }

    /// A Google Cloud Storage bucket, likewise.
    pub fn google(options: GoogleOptions, connector: Connector) -> Result<Self> {
        Ok(Self(Arc::new(Cloud::new(Google(options), connector)?)))
    }

    /// A folder, or `s3://bucket/prefix` with the default credentials, region and endpoint.
    pub fn at(url: &str) -> Result<Self> {
        match url.split_once("://") {
            None => Self::directory(url),
            Some((scheme, place)) if scheme.eq_ignore_ascii_case("s3") => {
                let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
                Self::s3(S3Options { bucket: bucket.into(), prefix: prefix.into(), ..S3Options::default() })
            }
            Some((scheme, _)) => Err(Error::permanent(format!("storage is a folder or s3://…, not {scheme}://…"))),
        }
    }

    /// A key's absolute path or URL.
    pub fn url(&self, key: &str) -> String {
        format!("{}{key}", self.0.root())
    }

    /// The inverse of [`url`](Self::url). `None` for a place outside the store.
    pub fn key<'a>(&self, url: &'a str) -> Option<&'a str> {
        url.strip_prefix(self.0.root())
    }

    /// Streams whatever has a key that starts with `prefix`. Symbolic links are reported, not followed.
    /// A directory that does not exist is an error; a bucket has no folders to miss.
    pub fn entries(&self, prefix: &str, depth: Depth) -> BoxStream<'static, Result<Entry>> {
        self.0.entries(prefix, depth)
    }

    /// What is at `key`, following symbolic links. A bucket only ever answers with objects.
    pub async fn stat(&self, key: &str) -> Result<Option<Entry>> {
        optional(self.0.stat(key).await)
    }

    /// Opens the version of an object that is there now.
    pub async fn open(&self, key: &str) -> Result<Reader> {
        self.0.open(key).await
    }

    /// Deletes an object if it still is `version`. False if another version is there; true if nothing is left.
    pub async fn delete_version(&self, key: &str, version: &str) -> Result<bool> {
        Ok(optional(self.0.delete_version(key, version).await)?.unwrap_or(true))
    }

    /// Starts a file that no reader can see. Blocks, as does the writer.
    pub fn stage(&self, name: &FileName<'_>) -> Result<Box<dyn Writer>> {
        self.0.stage(name)
    }

    /// Makes staged files visible, durably, and never replaces anything. Safe to repeat.
    /// A file that is neither staged nor published is an error.
    pub async fn publish(&self, files: &[Staged]) -> Result<()> {
        self.0.publish(files).await
    }

    /// Removes staged files. Those already removed or published are left as they are.
    pub async fn discard(&self, files: &[Staged]) -> Result<()> {
        self.0.discard(files).await
    }

    /// Removes what attempts before `attempt` left staged under `tag`, finished or not.
    /// Publish the files that those attempts did commit first.
    pub async fn sweep(&self, tag: &str, attempt: u32) -> Result<()> {
        self.0.sweep(tag, attempt).await
    }

    /// Creates or replaces an object, all at once and durably.
    pub async fn put(&self, key: &str, content: impl Into<Bytes>) -> Result<()> {
        check_key(key)?;
        self.0.put(key, content.into()).await
    }

    /// Streams an object. `None` if there is no such object.
    pub async fn get(&self, key: &str) -> Result<Option<BoxStream<'static, Result<Bytes>>>> {
        check_key(key)?;
        optional(self.0.get(key).await)
    }

    /// Streams the objects under the folder `prefix` (empty for the root), in no set order.
    /// A folder that does not exist has none.
    pub fn list(&self, prefix: &str) -> BoxStream<'static, Result<Object>> {
        let folder = prefix.trim_end_matches('/');
        let prefix =
            if folder.is_empty() { Ok(String::new()) } else { check_key(folder).map(|()| format!("{folder}/")) };
        let entries = futures::stream::iter([prefix.map(|prefix| self.entries(&prefix, Depth::Recursive))]);
        let objects = entries.try_flatten().filter_map(async |entry| match entry {
            Ok(Entry::Object(object)) if object.key.rsplit('/').next().is_some_and(is_staging_name) => None,
            Ok(Entry::Object(object)) => Some(Ok(object)),
            Ok(Entry::Folder(_) | Entry::Special { .. }) => None,
            Ok(Entry::Unreadable { error, .. }) | Err(error) => {
                (error.kind != ErrorKind::Missing).then_some(Err(error))
            }
        });
        objects.boxed()
    }

    /// Deletes the folder `prefix` and everything under it. Safe to repeat.
    pub async fn delete_prefix(&self, prefix: &str) -> Result<()> {
        let folder = prefix.trim_end_matches('/');
        check_key(folder)?;
        optional(self.0.delete_folder(folder).await).map(drop)
    }
}
