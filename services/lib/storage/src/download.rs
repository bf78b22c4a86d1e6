//! Reads one version of a remote object, across dropped connections and ahead of a blocking reader.

use std::sync::Arc;
use std::time::Duration;

use async_stream::try_stream;
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::reader::Content;
use crate::{Error, Object, Reader, Result};

/// How long a response may stay silent before it is asked for again.
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
/// How many times in a row a connection may break without bringing a byte.
const RESUMES: u32 = 4;
const RESUME_PAUSE: Duration = Duration::from_millis(100);
/// Pieces of up to about 400 KiB each that are fetched ahead of the reader.
const READ_AHEAD: usize = 16;
/// A seek this far forward costs less as a download than as a new request.
const SKIP_LIMIT: u64 = 1 << 20;

/// A response's body. Its error says why it broke off.
pub(crate) type Body = BoxStream<'static, std::result::Result<Bytes, String>>;

/// One version of an object.
#[async_trait]
pub(crate) trait Version: Send + Sync {
    /// Asks for its bytes from `offset` on. `None` if the object has been replaced.
    async fn resume(&self, offset: u64) -> Result<Option<Body>>;
}

/// The version of an object that the first response was for.
#[derive(Clone)]
pub(crate) struct Pinned {
    pub version: Arc<dyn Version>,
    pub url: String,
    pub size: u64,
}

impl Pinned {
    /// Everything from `offset` to the end, starting with `body` if a response is already open.
    pub fn chunks(self, mut offset: u64, mut body: Option<Body>) -> BoxStream<'static, Result<Bytes>> {
        let Self { version, url, size } = self;
        try_stream! {
            let mut breaks = 0;
            while offset < size {
                let replaced = || Error::transient(format!("{url} was replaced while being read"));
                let mut open = match body.take() {
                    Some(open) => open,
                    None => version.resume(offset).await?.ok_or_else(replaced)?,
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
                        Ok(Err(cause)) => break cause,
                        Err(_) => break format!("no data for {} s", SILENCE_LIMIT.as_secs()),
                    }
                };
                if offset < size {
                    if breaks == RESUMES {
                        Err(Error::transient(format!("cannot read {url} past byte {offset} of {size}: {cause}")))?;
                    }
                    sleep(RESUME_PAUSE * breaks).await;
                    breaks += 1;
                }
            }
        }
        .boxed()
    }

    /// A reader that starts with `body`, and that this runtime serves.
    pub fn reader(self, object: Object, body: Body) -> Reader {
        let (runtime, cancel) = (Handle::current(), CancellationToken::new());
        let ahead = ReadAhead::start(self.clone().chunks(0, Some(body)), 0, &runtime, &cancel);
        Reader::new(object, self.url.clone(), Download { pinned: self, runtime, cancel: cancel.clone(), ahead }, cancel)
    }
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
    fn start(
        mut source: BoxStream<'static, Result<Bytes>>,
        start: u64,
        runtime: &Handle,
        cancel: &CancellationToken,
    ) -> Self {
        let (sender, chunks) = mpsc::channel(READ_AHEAD);
        let task = runtime.spawn(cancel.clone().run_until_cancelled_owned(async move {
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
    runtime: Handle,
    cancel: CancellationToken,
    ahead: ReadAhead,
}

impl Content for Download {
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        if !(self.ahead.start..self.ahead.end() + SKIP_LIMIT).contains(&offset) {
            self.ahead =
                ReadAhead::start(self.pinned.clone().chunks(offset, None), offset, &self.runtime, &self.cancel);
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
