//! Stands between a source's bytes and the engine: counts them, throttles them, and cuts them off on a stop.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use trawl_engine::{Body, Seekable};

use crate::attempt::Control;

/// The longest that a throttled read goes without looking for a stop.
const NAP: Duration = Duration::from_millis(100);

/// A rate in bytes a second, shared by a job's tasks on one executor.
pub struct Throttle {
    rate: u64,
    free_at: Mutex<Instant>,
}

impl Throttle {
    pub fn new(rate: u64) -> Self {
        Self { rate: rate.max(1), free_at: Mutex::new(Instant::now()) }
    }

    /// Returns when `bytes` will have been paid for.
    fn book(&self, bytes: usize, now: Instant) -> Instant {
        let mut free_at = self.free_at.lock();
        *free_at = now.max(*free_at) + Duration::from_secs_f64(bytes as f64 / self.rate as f64);
        *free_at
    }
}

/// A live body needs no cutting off: it ends when its source is dropped.
pub fn watch(body: Body, control: &Arc<Control>, throttle: &Option<Arc<Throttle>>) -> Body {
    match body {
        Body::Seekable(inner) => {
            Body::Seekable(Box::new(Watched { inner, control: control.clone(), throttle: throttle.clone() }))
        }
        Body::Live(pieces) => Body::Live(match throttle {
            Some(throttle) => throttled(pieces, throttle.clone()),
            None => pieces,
        }),
    }
}

/// Passes pieces on in small parts, since a long wait would look like silence and end an event early.
fn throttled(pieces: Receiver<io::Result<Bytes>>, throttle: Arc<Throttle>) -> Receiver<io::Result<Bytes>> {
    let (sender, parts) = mpsc::sync_channel(1);
    std::thread::spawn(move || {
        for piece in pieces {
            let Ok(mut piece) = piece else { return sender.send(piece) };
            while !piece.is_empty() {
                let part = piece.split_to(piece.len().min(throttle.rate.div_ceil(20) as usize));
                let now = Instant::now();
                std::thread::sleep(throttle.book(part.len(), now) - now);
                sender.send(Ok(part))?;
            }
        }
        Ok(())
    });
    parts
}

struct Watched {
    inner: Box<dyn Seekable>,
    control: Arc<Control>,
    throttle: Option<Arc<Throttle>>,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = self.throttle.as_ref().map_or(buffer.len(), |throttle| buffer.len().min(throttle.rate as usize));
        let length = self.inner.read(&mut buffer[..most])?;
        self.control.unsaved.lock().bytes_read += length as u64;
        let due = self.throttle.as_ref().map(|throttle| throttle.book(length, Instant::now()));
        while !self.control.stop.is_cancelled() {
            match due.and_then(|due| due.checked_duration_since(Instant::now())) {
                Some(wait) => std::thread::sleep(wait.min(NAP)),
                None => return Ok(length),
            }
        }
        Err(io::Error::other("the task was stopped"))
    }
}

impl Seek for Watched {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.inner.seek(position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_throttle_queues_its_readers_and_saves_nothing_up() {
        let throttle = Throttle::new(1000);
        let later = Instant::now() + Duration::from_secs(60);
        assert_eq!(throttle.book(500, later) - later, Duration::from_millis(500));
        assert_eq!(throttle.book(2000, later) - later, Duration::from_millis(2500));
    }
}
