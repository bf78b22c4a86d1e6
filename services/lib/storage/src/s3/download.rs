//! Reads one version of an object, across dropped connections.

use std::time::Duration;

use async_stream::try_stream;
use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_sdk_s3::operation::get_object::GetObjectOutput;
use aws_sdk_s3::primitives::ByteStream;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::errors::{PRECONDITION_FAILED, RANGE_NOT_SATISFIABLE, causes, failed, status};
use super::{Bucket, object};
use crate::reader::Content;
use crate::{Error, Reader, Result};

/// How long a response may stay silent before it is asked for again.
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
/// How many times in a row a connection may break without bringing a byte.
const RESUMES: u32 = 4;
const RESUME_PAUSE: Duration = Duration::from_millis(100);
/// Pieces of up to about 400 KiB each that are fetched ahead of the reader.
const READ_AHEAD: usize = 16;
/// A seek this far forward costs less as a download than as a new request.
const SKIP_LIMIT: u64 = 1 << 20;

type Chunks = BoxStream<'static, Result<Bytes>>;

/// The version of an object that the first response was for.
#[derive(Clone)]
struct Pinned {
    bucket: Bucket,
    key: String,
    etag: Option<String>,
    size: u64,
}

impl Pinned {
    fn of(bucket: &Bucket, key: &str, offset: u64, answer: &GetObjectOutput) -> Result<Self> {
        let length = answer.content_length.and_then(|length| u64::try_from(length).ok());
        let unsized_answer =
            || Error::permanent(format!("cannot read {}: the server states no length", bucket.url(key)));
        let size = offset + length.ok_or_else(unsized_answer)?;
        Ok(Self { bucket: bucket.clone(), key: key.to_owned(), etag: answer.e_tag.clone(), size })
    }

    /// Everything from `offset` to the end, starting with `body` if a response is already open.
    fn chunks(self, mut offset: u64, mut body: Option<ByteStream>) -> Chunks {
        try_stream! {
            let mut breaks = 0;
            while offset < self.size {
                let mut open = match body.take() {
                    Some(open) => open,
                    None => self.resume(offset).await?,
                };
                let cause = loop {
                    match timeout(SILENCE_LIMIT, open.try_next()).await {
                        Ok(Ok(Some(chunk))) if chunk.is_empty() => {}
                        Ok(Ok(Some(chunk))) => {
                            offset += chunk.len() as u64;
                            breaks = 0;
                            yield chunk;
                        }
                        Ok(Ok(None)) => break "the response ended early".to_owned(),
                        Ok(Err(error)) => break causes(&error),
                        Err(_) => break format!("no data for {} s", SILENCE_LIMIT.as_secs()),
                    }
                };
                if offset < self.size {
                    if breaks == RESUMES {
                        let url = self.bucket.url(&self.key);
                        Err(Error::transient(format!("cannot read {url} past byte {offset} of {}: {cause}", self.size)))?;
                    }
                    sleep(RESUME_PAUSE * breaks).await;
                    breaks += 1;
                }
            }
        }
        .boxed()
    }

    async fn resume(&self, offset: u64) -> Result<ByteStream> {
        match request(&self.bucket, &self.key, offset, self.etag.clone()).await? {
            Some(answer) if answer.e_tag == self.etag => Ok(answer.body),
            _ => Err(Error::transient(format!("{} was replaced while being read", self.bucket.url(&self.key)))),
        }
    }
}

/// `None` if the object does not have that ETag, or has no byte at a non-zero `offset`.
async fn request(bucket: &Bucket, key: &str, offset: u64, etag: Option<String>) -> Result<Option<GetObjectOutput>> {
    let request = bucket.client().await?.get_object().bucket(bucket.name()).key(bucket.full_key(key));
    let request = request.set_if_match(etag).set_range((offset > 0).then(|| format!("bytes={offset}-")));
    let answer = match request.send().await {
        Ok(answer) => answer,
        Err(error) if matches!(status(&error), Some(PRECONDITION_FAILED | RANGE_NOT_SATISFIABLE)) => return Ok(None),
        Err(error) if error.code() == Some("InvalidObjectState") => return Err(archived(bucket, key).await),
        Err(error) => return Err(failed("read", &bucket.url(key), &error)),
    };
    if offset > 0 && !answer.content_range().is_some_and(|range| range.starts_with(&format!("bytes {offset}-"))) {
        return Err(Error::transient(format!("cannot read {}: the server ignored a byte range", bucket.url(key))));
    }
    Ok(Some(answer))
}

/// Waiting helps only once someone has asked for the object to be restored.
async fn archived(bucket: &Bucket, key: &str) -> Error {
    let url = bucket.url(key);
    let restore = bucket.head(key).await.ok().and_then(|head| head.restore);
    if restore.is_some_and(|state| state.contains(r#"ongoing-request="true""#)) {
        Error::transient(format!("cannot read {url} yet: it is archived, and being restored"))
    } else {
        Error::permanent(format!("cannot read {url}: it is archived; restore it, then retry"))
    }
}

pub async fn stream(bucket: &Bucket, key: &str, offset: u64) -> Result<Chunks> {
    Ok(match request(bucket, key, offset, None).await? {
        Some(answer) => Pinned::of(bucket, key, offset, &answer)?.chunks(offset, Some(answer.body)),
        None => futures::stream::empty().boxed(),
    })
}

pub async fn reader(bucket: &Bucket, key: &str) -> Result<Reader> {
    let url = bucket.url(key);
    let answer = request(bucket, key, 0, None).await?;
    let answer =
        answer.ok_or_else(|| Error::transient(format!("cannot read {url}: the server refused the request")))?;
    let object = object(key, answer.e_tag(), answer.content_length, answer.last_modified);
    let pinned = Pinned::of(bucket, key, 0, &answer)?;
    let cancel = CancellationToken::new();
    let ahead = ReadAhead::start(&pinned, 0, Some(answer.body), &cancel);
    Ok(Reader::new(object, url, Download { pinned, cancel: cancel.clone(), ahead }, cancel))
}

/// A task that downloads ahead of a blocking reader.
struct ReadAhead {
    chunks: mpsc::Receiver<Result<Bytes>>,
    /// The last chunk received, and its offset in the object.
    chunk: Bytes,
    start: u64,
    _task: AbortOnDropHandle<Option<()>>,
}

impl ReadAhead {
    fn start(pinned: &Pinned, start: u64, body: Option<ByteStream>, cancel: &CancellationToken) -> Self {
        let (sender, chunks) = mpsc::channel(READ_AHEAD);
        let mut source = pinned.clone().chunks(start, body);
        let task = pinned.bucket.runtime.spawn(cancel.clone().run_until_cancelled_owned(async move {
            while let Some(chunk) = source.try_next().await.transpose()
                && sender.send(chunk).await.is_ok()
            {}
        }));
        Self { chunks, chunk: Bytes::new(), start, _task: AbortOnDropHandle::new(task) }
    }

    fn end(&self) -> u64 {
        self.start + self.chunk.len() as u64
    }
}

struct Download {
    pinned: Pinned,
    cancel: CancellationToken,
    ahead: ReadAhead,
}

impl Content for Download {
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        if !(self.ahead.start..self.ahead.end() + SKIP_LIMIT).contains(&offset) {
            self.ahead = ReadAhead::start(&self.pinned, offset, None, &self.cancel);
        }
        let ahead = &mut self.ahead;
        while offset >= ahead.end() {
            let Some(chunk) = ahead.chunks.blocking_recv() else { return Ok(0) };
            (ahead.start, ahead.chunk) = (ahead.end(), chunk?);
        }
        let available = &ahead.chunk[(offset - ahead.start) as usize..];
        let count = available.len().min(buffer.len());
        buffer[..count].copy_from_slice(&available[..count]);
        Ok(count)
    }
}
