//! Opens a task's next objects while the present one is read, so that their round trips overlap.

use std::collections::VecDeque;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio_util::task::AbortOnDropHandle;
use trawl_connectors::{Failure, Feed, Item, Part};

use crate::attempt::Context;

/// The bytes of all the objects that this process has open before their turn.
static ROOM: Semaphore = Semaphore::const_new(64 << 20);
/// What any object counts as, which bounds the connections.
const LEAST_BYTES: u64 = 256 << 10;
/// Storage downloads no further ahead of a reader.
const MOST_BYTES: u64 = 8 << 20;
const OBJECTS_OF_ONE_TASK: usize = 32;

/// A task's items in order, each object with its opening if there was room for that.
pub struct Ahead<'a> {
    cx: &'a Arc<Context>,
    openings: VecDeque<(Item, Opening)>,
    rest: VecDeque<Item>,
}

impl<'a> Ahead<'a> {
    pub fn new(cx: &'a Arc<Context>, items: VecDeque<Item>) -> Self {
        Self { cx, openings: VecDeque::new(), rest: items }
    }

    fn open_another(&mut self) -> Option<()> {
        // A file opens in less time than it takes to hand that to another task.
        let object = self.rest.front()?.object.as_ref().filter(|object| !object.path.starts_with('/'))?;
        let bytes = object.size.clamp(LEAST_BYTES, MOST_BYTES);
        let room = ROOM.try_acquire_many(bytes as u32).ok()?;
        let (item, (sender, part)) = (self.rest.pop_front()?, oneshot::channel());
        let (cx, own) = (self.cx.clone(), item.clone());
        let source = async move { cx.job.source.collect(&own, None, &mut Handover(Some(sender)), &cx.log).await };
        self.openings
            .push_back((item, Opening { part, source: AbortOnDropHandle::new(tokio::spawn(source)), _room: room }));
        Some(())
    }
}

impl Iterator for Ahead<'_> {
    type Item = (Item, Option<Opening>);

    fn next(&mut self) -> Option<Self::Item> {
        let present = match self.openings.pop_front() {
            Some((item, opening)) => (item, Some(opening)),
            None => (self.rest.pop_front()?, None),
        };
        // Downloading early would outrun a throttle.
        if self.cx.job.throttle.is_none() && !self.cx.job.record.spec().routes_items {
            while self.openings.len() < OBJECTS_OF_ONE_TASK && self.open_another().is_some() {}
        }
        Some(present)
    }
}

/// A source's call for one object, held at the point where it hands over the content. Dropping it closes the object.
pub struct Opening {
    part: oneshot::Receiver<Part>,
    source: AbortOnDropHandle<Result<(), Failure>>,
    _room: SemaphorePermit<'static>,
}

impl Opening {
    pub async fn read_into(mut self, feed: &mut dyn Feed) -> Result<(), Failure> {
        match (&mut self.part).await {
            Ok(part) => feed.read(part).await.map(drop),
            Err(_) => (&mut self.source).await.map_err(crate::feed::panicked)?,
        }
    }
}

struct Handover(Option<oneshot::Sender<Part>>);

#[async_trait]
impl Feed for Handover {
    async fn read(&mut self, part: Part) -> Result<u64, Failure> {
        // Without a receiver, this task is about to be aborted.
        drop(self.0.take().and_then(|sender| sender.send(part).err()));
        std::future::pending().await
    }

    async fn reached(&mut self, _: Value) -> Result<(), Failure> {
        Err(Failure::permanent("an object has no cursor"))
    }
}
