//! Blocking reads of one version of an object.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom};

use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Error, Object, Result};

/// What is attached to an object, by kind and name: an Azure blob's `metadata` and `tags`.
pub type Labels = BTreeMap<&'static str, BTreeMap<String, String>>;

/// The bytes of an open object.
pub(crate) trait Content: Send {
    /// Reads from `offset`. The caller never asks for bytes past the size that the object had when opened.
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<usize>;
}

/// Reads an object up to the size that it had when opened. It blocks, so use it away from async threads.
pub struct Reader {
    /// What is attached to the object.
    pub labels: Labels,
    object: Object,
    url: String,
    content: Box<dyn Content>,
    position: u64,
    cancel: CancellationToken,
}

impl Reader {
    pub(crate) fn new(object: Object, url: String, content: impl Content + 'static, cancel: CancellationToken) -> Self {
        Self { labels: Labels::new(), object, url, content: Box::new(content), position: 0, cancel }
    }

    /// The version being read.
    pub fn object(&self) -> &Object {
        &self.object
    }

    /// A guard that, when dropped, closes the connection and fails any read that is waiting for it.
    pub fn cancel_on_drop(&self) -> DropGuard {
        self.cancel.clone().drop_guard()
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.object.size.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let count = self.content.read_at(self.position, &mut buffer[..wanted])?;
        if count == 0 {
            let Self { url, position, object, .. } = self;
            let message = format!("{url} was cut short while being read, at byte {position} of {}", object.size);
            return Err(Error::transient(message).into());
        }
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.object.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or_else(|| Error::permanent(format!("cannot seek outside {}", self.url)))?;
        Ok(self.position)
    }
}
