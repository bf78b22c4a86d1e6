//! One attempt's events for one network destination, from one checkpoint to the next.

use std::io::{self, Write};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use trawl_engine::Frame;

use super::dead_letters::{DeadLetters, Stage};
use super::sender::{Rejected, Sender};
use crate::http::say;
use crate::{Failure, Log, StagedFile};

/// How long a stopped attempt still waits for acknowledgements, which let it checkpoint and so spare repeats.
const GRACE: Duration = Duration::from_secs(2);

type Outcome = Result<Vec<Rejected>, Failure>;

/// Takes the engine's frames. A write blocks while all the sender's requests are in flight, and dropping it
/// abandons its own.
pub struct Shipment {
    sender: Arc<Sender>,
    log: Arc<dyn Log>,
    batch: Vec<Frame>,
    batch_bytes: usize,
    in_flight: JoinSet<Outcome>,
    dead_letters: DeadLetters,
    /// Ends when waiting must.
    patience: BoxFuture<'static, ()>,
}

/// What is left of a shipment whose events are all accounted for.
pub struct Delivered {
    /// How many events were rejected.
    pub rejected: u64,
    /// The file that holds those, to be published with the checkpoint.
    pub dead_letters: Option<StagedFile>,
}

impl Shipment {
    /// `stage` starts the dead-letter file, given its extension, if there is to be one.
    pub fn new(sender: Arc<Sender>, stage: Stage, log: Arc<dyn Log>, stop: CancellationToken) -> Self {
        Self {
            sender,
            log,
            batch: Vec::new(),
            batch_bytes: 0,
            in_flight: JoinSet::new(),
            dead_letters: DeadLetters::new(stage),
            patience: stop.cancelled_owned().then(|()| tokio::time::sleep(GRACE)).fuse().boxed(),
        }
    }

    /// Blocks until every event is acknowledged, or staged as a dead letter.
    pub fn finish(mut self) -> io::Result<Delivered> {
        self.dispatch()?;
        while !self.in_flight.is_empty() {
            self.wait(std::future::pending::<()>())?;
        }
        let rejected = self.dead_letters.count;
        if let Some(reason) = &self.dead_letters.first_reason {
            let Sender { id, dead_letter_root: place, .. } = &*self.sender;
            say!(self.log, Warn, "destination {id}: {rejected} rejected, and kept in {place}; the first: {reason}");
        }
        Ok(Delivered { rejected, dead_letters: self.dead_letters.finish()? })
    }

    fn add(&mut self, frame: Frame) -> io::Result<()> {
        let bytes = match &frame.wire {
            // With a byte for whatever stands between two events.
            Ok(wire) => wire.len() + 1,
            Err(reason) => return self.dead_letters.write(&self.sender.id, &frame, reason),
        };
        if self.batch_bytes + bytes > self.sender.max_bytes || self.batch.len() >= self.sender.max_events {
            self.dispatch()?;
        }
        self.batch.push(frame);
        self.batch_bytes += bytes;
        Ok(())
    }

    /// Starts sending the batch, as soon as the sender has room for it.
    fn dispatch(&mut self) -> io::Result<()> {
        if self.batch.is_empty() {
            return Ok(());
        }
        let mut room = Box::pin(self.sender.slots.clone().acquire_owned());
        let slot = loop {
            if let Some(slot) = self.wait(&mut room)? {
                break slot.map_err(io::Error::other)?;
            }
        };
        let (sender, log, batch) = (self.sender.clone(), self.log.clone(), mem::take(&mut self.batch));
        self.batch_bytes = 0;
        self.in_flight.spawn(async move {
            let _slot = slot;
            sender.deliver(batch, &*log).await
        });
        Ok(())
    }

    /// Waits for `wanted`, but returns without it when a batch ends first.
    fn wait<T>(&mut self, wanted: impl Future<Output = T>) -> io::Result<Option<T>> {
        let next = async {
            tokio::select! {
                biased;
                Some(ended) = self.in_flight.join_next() => Err(ended.unwrap_or_else(|panic| Err(Failure::transient(panic)))),
                () = &mut self.patience => Err(Err(self.sender.failure("stopped before all events were acknowledged"))),
                value = wanted => Ok(value),
            }
        };
        match Handle::current().block_on(next) {
            Ok(value) => Ok(Some(value)),
            Err(outcome) => {
                for Rejected { frame, reason } in outcome.map_err(io::Error::other)? {
                    self.dead_letters.write(&self.sender.id, &frame, &self.sender.redactor.clean(&reason))?;
                }
                Ok(None)
            }
        }
    }
}

impl Write for Shipment {
    fn write(&mut self, frames: &[u8]) -> io::Result<usize> {
        let mut rest = Bytes::copy_from_slice(frames);
        while let Some(frame) = Frame::take(&mut rest) {
            self.add(frame)?;
        }
        Ok(frames.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
