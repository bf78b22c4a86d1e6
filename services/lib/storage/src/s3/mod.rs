//! A store on S3, or on a service that speaks its protocol.

mod client;
mod connections;
mod download;
mod errors;
mod list;
mod options;
mod publish;
mod upload;

use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_s3::Client;
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::primitives::DateTime;
use bytes::Bytes;
use errors::{NOT_IMPLEMENTED, PRECONDITION_FAILED, failed, status};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
pub use options::{KeyPair, KeySource, Role, S3Options, UploadOptions};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;

use crate::staging::StagedUpload;
use crate::store::Backend;
use crate::{Depth, Entry, Error, FileName, Object, Reader, Result, Staged, Writer};

/// How many requests one call makes at a time.
const CONCURRENCY: usize = 16;

#[derive(Clone)]
pub(crate) struct Bucket {
    options: Arc<S3Options>,
    /// `s3://bucket/` and the prefix.
    root: String,
    /// Empty, or ending in `/`.
    prefix: String,
    client: Arc<OnceCell<Client>>,
    runtime: Handle,
}

impl Bucket {
    pub fn new(options: S3Options) -> Result<Self> {
        if options.bucket.is_empty() {
            return Err(Error::permanent("the bucket has no name"));
        }
        let prefix = options.prefix.trim_matches('/');
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        let runtime = Handle::try_current().map_err(Error::permanent)?;
        let root = format!("s3://{}/{prefix}", options.bucket);
        Ok(Self { options: Arc::new(options), root, prefix, client: Arc::default(), runtime })
    }

    /// Connects at the first use, and again after a failure.
    pub async fn client(&self) -> Result<&Client> {
        self.client.get_or_try_init(|| Box::pin(client::connect(&self.options))).await
    }

    fn name(&self) -> &str {
        &self.options.bucket
    }

    /// The key that S3 knows an object by.
    fn full_key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    fn url(&self, key: &str) -> String {
        format!("{}{key}", self.root)
    }

    async fn head(&self, key: &str) -> Result<HeadObjectOutput> {
        let request = self.client().await?.head_object().bucket(self.name()).key(self.full_key(key));
        request.send().await.map_err(|error| failed("read", &self.url(key), &error))
    }

    /// False if the object does not have the ETag `only`.
    async fn delete(&self, key: &str, only: Option<String>) -> Result<bool> {
        let request = self.client().await?.delete_object().bucket(self.name()).key(self.full_key(key));
        let mut answer = request.clone().set_if_match(only).send().await;
        if answer.as_ref().is_err_and(|error| status(error) == Some(NOT_IMPLEMENTED)) {
            answer = request.send().await;
        }
        match answer {
            Ok(_) => Ok(true),
            Err(error) if status(&error) == Some(PRECONDITION_FAILED) => Ok(false),
            Err(error) => Err(failed("delete", &self.url(key), &error)),
        }
    }
}

fn object(key: &str, etag: Option<&str>, size: Option<i64>, modified: Option<DateTime>) -> Object {
    Object {
        key: key.to_owned(),
        version: etag.unwrap_or_default().trim_matches('"').to_owned(),
        size: size.and_then(|size| size.try_into().ok()).unwrap_or(0),
        modified_ms: modified.and_then(|time| time.to_millis().ok()).unwrap_or(0),
        created_ms: None,
    }
}

fn own_uploads(files: &[Staged]) -> BoxStream<'_, Result<&StagedUpload>> {
    let uploads: Vec<_> = (files.iter())
        .map(|file| match file {
            Staged::S3(upload) => Ok(upload),
            Staged::File(file) => {
                Err(Error::permanent(format!("{} was staged in the folder {}, not in a bucket", file.key, file.root)))
            }
        })
        .collect();
    stream::iter(uploads).boxed()
}

#[async_trait]
impl Backend for Bucket {
    fn root(&self) -> &str {
        &self.root
    }

    fn entries(&self, prefix: &str, depth: Depth) -> BoxStream<'static, Result<Entry>> {
        list::entries(self.clone(), prefix.to_owned(), depth)
    }

    async fn stat(&self, key: &str) -> Result<Entry> {
        let head = self.head(key).await?;
        Ok(Entry::Object(object(key, head.e_tag(), head.content_length, head.last_modified)))
    }

    async fn open(&self, key: &str) -> Result<Reader> {
        download::reader(self, key).await
    }

    async fn delete_version(&self, key: &str, version: &str) -> Result<bool> {
        // Some services, MinIO among them, ignore If-Match on a delete, so look first as well.
        let etag = self.head(key).await?.e_tag.filter(|etag| etag.trim_matches('"') == version);
        Ok(etag.is_some() && self.delete(key, etag).await?)
    }

    fn stage(&self, name: &FileName<'_>) -> Result<Box<dyn Writer>> {
        Ok(Box::new(upload::Upload::start(self, name.key()?)))
    }

    async fn publish(&self, files: &[Staged]) -> Result<()> {
        let client = self.client().await?;
        own_uploads(files).try_for_each_concurrent(CONCURRENCY, |upload| publish::complete(client, upload)).await
    }

    async fn discard(&self, files: &[Staged]) -> Result<()> {
        let client = self.client().await?;
        let abort = |upload| publish::abort(client, upload);
        own_uploads(files).try_for_each_concurrent(CONCURRENCY, abort).await
    }

    async fn sweep(&self, tag: &str, attempt: u32) -> Result<()> {
        publish::sweep(self, tag, attempt).await
    }

    async fn put(&self, key: &str, content: Bytes) -> Result<()> {
        upload::put(self, key, content).await
    }

    async fn get(&self, key: &str) -> Result<BoxStream<'static, Result<Bytes>>> {
        download::stream(self, key).await
    }

    async fn delete_folder(&self, key: &str) -> Result<()> {
        let delete = |entry: Entry| async move { self.delete(entry.key(), None).await.map(drop) };
        self.entries(&format!("{key}/"), Depth::Recursive).try_for_each_concurrent(CONCURRENCY, delete).await
    }
}
