//! A program's output as a live body, read while the program runs.

use std::io;
use std::sync::{Arc, mpsc};

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use trawl_engine::Body;

use super::{Input, Program, Sink};
use crate::Failure;

/// How many pieces may wait for the engine. The bound is not the channel's own, so that an error always has room.
const BACKLOG: usize = 16;

/// Runs `program` while `read` takes its output. The body ends well only if the program does.
pub async fn stream<Reading: Future<Output = Result<u64, Failure>>>(
    program: Program<'_>,
    input: Option<Input>,
    read: impl FnOnce(Body) -> Reading,
) -> Result<u64, Failure> {
    let (pieces, body) = mpsc::channel();
    let running = async move {
        let ending = Err(Failure::transient("the task was stopped"));
        let mut relay = Relay { pieces, room: Arc::new(Semaphore::new(BACKLOG)), ending };
        relay.ending = program.run(input, &mut relay).await;
        // The reader reports it, after the whole events that came before.
        Ok(relay.ending.clone())
    };
    let (events, ending) = tokio::try_join!(read(Body::Live(body)), running)?;
    ending.map(|()| events)
}

struct Relay {
    pieces: mpsc::Sender<io::Result<Bytes>>,
    room: Arc<Semaphore>,
    ending: Result<(), Failure>,
}

/// A piece that makes room for another when the engine is done with it.
struct Lent {
    piece: Bytes,
    _room: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.piece
    }
}

#[async_trait]
impl Sink for Relay {
    async fn take(&mut self, piece: Bytes) -> Result<(), Failure> {
        let _room = self.room.clone().acquire_owned().await.map_err(Failure::transient)?;
        let sent = self.pieces.send(Ok(Bytes::from_owner(Lent { piece, _room })));
        sent.map_err(|_| Failure::transient("the task has stopped reading"))
    }
}

impl Drop for Relay {
    /// Without an error, a line that was cut off would pass for the last event.
    fn drop(&mut self) {
        if let Err(failure) = &self.ending {
            let _ = self.pieces.send(Err(io::Error::other(failure.clone())));
        }
    }
}
