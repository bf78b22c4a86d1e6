//! The bytes that a connector hands over, and cursors that share them.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;

use crate::read::ReadError;

/// How long a read of a live body waits before it answers [`ErrorKind::WouldBlock`].
const QUIET_AFTER: Duration = Duration::from_millis(100);

/// A file, an object or a stored response. Seeking may cost a new request, so it is done rarely.
pub trait Seekable: Read + Seek + Send {}

impl<T: Read + Seek + Send> Seekable for T {}

/// The content of one stream.
pub enum Body {
    /// Content that is all there, positioned at its start.
    Seekable(Box<dyn Seekable>),
    /// Content that arrives over time. It ends when the sender is dropped, and is flushed when it stays silent.
    Live(Receiver<io::Result<Bytes>>),
}

struct Shared {
    body: Body,
    offset: u64,
    /// What is left of a live body's last message.
    unread: Bytes,
    bytes_read: u64,
    /// The body's own error. It waits here because decoders would rewrap it on its way up.
    failure: Option<io::Error>,
}

impl Shared {
    fn keep_failure(&mut self, error: io::Error) -> io::Error {
        self.failure.get_or_insert(error);
        io::Error::other("the body failed")
    }

    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let Body::Seekable(body) = &mut self.body else {
            return Err(io::Error::other("a live stream cannot be read twice"));
        };
        self.offset = body.seek(to).map_err(|error| self.keep_failure(error))?;
        Ok(self.offset)
    }

    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match &mut self.body {
            Body::Seekable(body) => body.read(into).map_err(|error| self.keep_failure(error)),
            Body::Live(messages) => {
                while self.unread.is_empty() {
                    match messages.recv_timeout(QUIET_AFTER) {
                        Ok(Ok(bytes)) => self.unread = bytes,
                        Ok(Err(error)) => return Err(self.keep_failure(error)),
                        Err(RecvTimeoutError::Timeout) => return Err(ErrorKind::WouldBlock.into()),
                        Err(RecvTimeoutError::Disconnected) => return Ok(0),
                    }
                }
                let count = into.len().min(self.unread.len());
                self.unread.copy_to_slice(&mut into[..count]);
                Ok(count)
            }
        }
    }
}

/// A place in a body. The body seeks only when a cursor reads somewhere else than the last one stopped.
#[derive(Clone)]
pub struct Cursor {
    shared: Arc<Mutex<Shared>>,
    offset: u64,
}

impl Cursor {
    pub fn new(body: Body) -> Cursor {
        let shared = Shared { body, offset: 0, unread: Bytes::new(), bytes_read: 0, failure: None };
        Cursor { shared: Arc::new(Mutex::new(shared)), offset: 0 }
    }

    /// Another cursor on the same body.
    pub fn at(&self, offset: u64) -> Cursor {
        Cursor { shared: self.shared.clone(), offset }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.shared.lock().body, Body::Live(_))
    }

    pub fn size(&self) -> io::Result<u64> {
        self.shared.lock().seek(SeekFrom::End(0))
    }

    pub fn bytes_read(&self) -> u64 {
        self.shared.lock().bytes_read
    }

    /// Whether the last error was the body's own.
    pub fn has_failed(&self) -> bool {
        self.shared.lock().failure.is_some()
    }

    /// Tells an error that the body caused from one that its content did.
    pub fn blame(&self, error: io::Error) -> ReadError {
        self.shared.lock().failure.take().map_or_else(|| ReadError::Corrupt(error.to_string()), ReadError::Io)
    }

    /// Marks a failure of the machine, such as a full disk, so that the content is not blamed for it.
    pub fn not_the_content(&self, error: io::Error) -> io::Error {
        self.shared.lock().keep_failure(error)
    }
}

impl Read for Cursor {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut shared = self.shared.lock();
        if shared.offset != self.offset {
            shared.seek(SeekFrom::Start(self.offset))?;
        }
        let count = shared.read(into)?;
        self.offset += count as u64;
        shared.offset = self.offset;
        shared.bytes_read += count as u64;
        Ok(count)
    }
}
