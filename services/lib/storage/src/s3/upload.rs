//! Writes objects: a staged file is a multipart upload that is sent as it is written and left uncompleted.

use std::io::{self, Write};
use std::pin::pin;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use md5::{Digest, Md5};
use tokio::sync::{mpsc, oneshot};

use super::errors::failed;
use super::{Bucket, publish};
use crate::staging::StagedUpload;
use crate::{Error, Result, Staged, Writer};

/// The least that S3 allows. Each open file holds up to a part, and a partitioned job has many open.
const PART_SIZE: usize = 5 << 20;
const PARTS_IN_FLIGHT: usize = 2;
/// The most that S3 allows.
const PART_LIMIT: i32 = 10_000;

/// Sets the [`UploadOptions`](super::UploadOptions) on either kind of request that creates an object.
macro_rules! with_options {
    ($request:expr, $options:expr) => {
        $request
            .set_server_side_encryption($options.encryption.as_deref().map(Into::into))
            .set_ssekms_key_id($options.kms_key_id.clone())
            .set_storage_class($options.storage_class.as_deref().map(Into::into))
            .set_acl($options.acl.as_deref().map(Into::into))
    };
}

fn content_md5(content: &[u8]) -> String {
    BASE64_STANDARD.encode(Md5::digest(content))
}

pub async fn put(bucket: &Bucket, key: &str, content: Bytes) -> Result<()> {
    let request = bucket.client().await?.put_object().bucket(bucket.name()).key(bucket.full_key(key));
    let request = with_options!(request, bucket.options.upload).content_md5(content_md5(&content));
    request.body(content.into()).send().await.map(drop).map_err(|error| failed("write", &bucket.url(key), &error))
}

struct Part {
    content: Bytes,
    md5: String,
}

/// The blocking end of an upload, whose requests are made by a task.
pub struct Upload {
    url: String,
    buffer: Vec<u8>,
    /// Dropping this tells the task to abort the upload. It drops first, or the end of `parts` would mean success.
    outcome: Option<oneshot::Receiver<Result<StagedUpload>>>,
    /// Dropped after the last part.
    parts: Option<mpsc::Sender<Part>>,
}

impl Upload {
    pub fn start(bucket: &Bucket, key: String) -> Self {
        let (parts, receiver) = mpsc::channel(1);
        let (sender, outcome) = oneshot::channel();
        let url = bucket.url(&key);
        bucket.runtime.spawn(run(bucket.clone(), key, receiver, sender));
        Self { url, buffer: Vec::new(), parts: Some(parts), outcome: Some(outcome) }
    }

    fn send_part(&mut self) -> Result<()> {
        let content = Bytes::from(std::mem::take(&mut self.buffer));
        let part = Part { md5: content_md5(&content), content };
        match self.parts.as_ref().map(|parts| parts.blocking_send(part)) {
            Some(Ok(())) => Ok(()),
            // The task stops taking parts only when it has failed.
            _ => self.outcome().map(drop),
        }
    }

    fn outcome(&mut self) -> Result<StagedUpload> {
        self.parts = None;
        let outcome = self.outcome.take().and_then(|outcome| outcome.blocking_recv().ok());
        outcome.unwrap_or_else(|| Err(Error::transient(format!("cannot write {}: the upload was stopped", self.url))))
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A full part waits for the next byte, so that the last part is empty only in an empty file.
        if self.buffer.len() == PART_SIZE && !bytes.is_empty() {
            self.send_part()?;
            self.buffer.reserve_exact(PART_SIZE);
        }
        let count = bytes.len().min(PART_SIZE - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Writer for Upload {
    fn finish(mut self: Box<Self>) -> io::Result<Staged> {
        self.send_part()?;
        Ok(Staged::S3(self.outcome()?))
    }
}

async fn run(
    bucket: Bucket,
    key: String,
    mut parts: mpsc::Receiver<Part>,
    mut outcome: oneshot::Sender<Result<StagedUpload>>,
) {
    // The upload begins with the first part, so a small file that is dropped costs no request.
    let mut parts = pin!(stream::poll_fn(|cx| parts.poll_recv(cx)).peekable());
    if parts.as_mut().peek().await.is_none() {
        return;
    }
    let upload = match create(&bucket, &key).await {
        Ok(upload) => upload,
        Err(error) => return drop(outcome.send(Err(error))),
    };
    let requests = parts.zip(stream::iter(1..)).map(|(part, number)| send(&bucket, &upload, number, part));
    let sent = tokio::select! {
        etags = requests.buffered(PARTS_IN_FLIGHT).try_collect() => Some(etags),
        () = outcome.closed() => None,
    };
    let staged = sent.map(|etags| etags.map(|parts| StagedUpload { parts, ..upload.clone() }));
    let kept = staged.is_some_and(|staged| {
        let complete = staged.is_ok();
        outcome.send(staged).is_ok() && complete
    });
    if !kept && let Ok(client) = bucket.client().await {
        // A sweep removes what cannot be removed here.
        let _ = publish::abort(client, &upload).await;
    }
}

async fn create(bucket: &Bucket, key: &str) -> Result<StagedUpload> {
    let (url, key) = (bucket.url(key), bucket.full_key(key));
    let mark = uuid::Uuid::new_v4().simple().to_string();
    let request = bucket.client().await?.create_multipart_upload().bucket(bucket.name()).key(&key);
    let request = with_options!(request, bucket.options.upload).metadata(publish::MARK, &mark);
    let answer = request.send().await.map_err(|error| failed("write", &url, &error))?;
    let upload_id =
        answer.upload_id.ok_or_else(|| Error::transient(format!("cannot write {url}: no upload id came")))?;
    Ok(StagedUpload { bucket: bucket.name().to_owned(), key, upload_id, mark, parts: Vec::new() })
}

async fn send(bucket: &Bucket, upload: &StagedUpload, number: i32, part: Part) -> Result<String> {
    let url = publish::url(upload);
    if number > PART_LIMIT {
        return Err(Error::permanent(format!("cannot write {url}: it has more than {PART_LIMIT} parts of 5 MiB")));
    }
    let request = bucket.client().await?.upload_part().bucket(&upload.bucket).key(&upload.key);
    let request = request.upload_id(&upload.upload_id).part_number(number).content_md5(part.md5);
    let answer = request.body(part.content.into()).send().await.map_err(|error| failed("write", &url, &error))?;
    answer.e_tag.ok_or_else(|| Error::transient(format!("cannot write {url}: no ETag came for part {number}")))
}
