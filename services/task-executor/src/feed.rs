//! Feeds a source's bytes to the engine, and decides when to checkpoint.
//!
//! A stop drops the source's future at any await. So whatever changes the [`Haul`] runs to its end on a thread or
//! task of its own, holding the lock, and [`TaskFeed::close`] always finds it in order.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::{Mutex, OwnedMutexGuard};
use trawl_connectors::{Failure, Feed, Item, Log, Part};
use trawl_engine::{Body, Input, Pump};
use trawl_model::LogLevel;
use trawl_proto::v1::{TaskRecord, WorkItem};

use crate::attempt::{Context, Ending, Interruption};
use crate::body;
use crate::haul::{Haul, Resumes};

/// How long a stopped attempt waits for a read or a checkpoint that is under way.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct TaskFeed {
    cx: Arc<Context>,
    haul: Arc<Mutex<Haul>>,
    /// The present item's fields.
    collectible: Value,
}

/// A panic in the engine is blamed on the input that it was given.
fn panicked(error: tokio::task::JoinError) -> Failure {
    Failure::permanent(format!("internal error: {error}"))
}

impl TaskFeed {
    pub fn new(cx: Arc<Context>, record: &TaskRecord) -> Result<Self, Failure> {
        Ok(Self { haul: Arc::new(Mutex::new(Haul::new(cx.clone(), record)?)), cx, collectible: Value::Null })
    }

    async fn hold(&self) -> OwnedMutexGuard<Haul> {
        self.haul.clone().lock_owned().await
    }

    pub async fn begin_item(&mut self, stored: &WorkItem, item: &Item) {
        self.collectible = Value::Object(item.fields.clone());
        self.hold().await.begin_item(stored);
    }

    pub async fn end_item(&mut self) -> Result<(), Failure> {
        self.hold().await.end_item();
        self.checkpoint_if_due(Pump::Done).await
    }

    /// Leaves the rest of the present item to a task of its own, unless the fault is the whole attempt's.
    pub async fn set_item_aside(&mut self, failure: &Failure) -> Result<(), Failure> {
        if !self.hold().await.set_item_aside() {
            return Err(failure.clone());
        }
        self.cx.log.failure(failure);
        self.checkpoint_if_due(Pump::Done).await
    }

    async fn checkpoint_if_due(&self, after: Pump) -> Result<(), Failure> {
        let haul = self.hold().await;
        if !haul.is_due(after) {
            return Ok(());
        }
        tokio::spawn(async move { Haul::checkpoint(haul).await.check() }).await.map_err(panicked)?
    }

    /// Checkpoints up to the last point from which the source can be resumed, and discards the rest.
    pub async fn close(self, result: Result<(), Interruption>) -> Ending {
        match tokio::time::timeout(PATIENCE, self.hold()).await {
            Ok(haul) => Haul::close(haul, result).await,
            Err(_) => Ending::unsettled(result.err().unwrap_or(Interruption::Stopped)),
        }
    }
}

#[async_trait]
impl Feed for TaskFeed {
    async fn read(&mut self, part: Part) -> Result<u64, Failure> {
        let Part { body, source, mut fields, reference_ms, may_grow } = part;
        let mut collectible = self.collectible.clone();
        if let (Value::Object(members), Some(Value::Object(added))) = (&mut collectible, fields.remove("__collectible"))
        {
            members.extend(added);
        }
        fields.insert("__collectible".into(), collectible);
        let mut haul = self.hold().await;
        let resumes = match body {
            Body::Live(_) => Resumes::Anywhere,
            _ if haul.reads_object() => Resumes::AtBookmark,
            _ => Resumes::AtCursor,
        };
        let input = Input {
            body: body::watch(body, &self.cx.control, &self.cx.job.throttle),
            source: source.clone(),
            fields,
            reference_ms,
            resume: haul.bookmark(),
            may_grow: may_grow && self.cx.job.record.spec().tracks_objects,
        };
        let name = source.clone();
        let mut step = tokio::task::spawn_blocking(move || {
            let mut stream = haul.open(input, &name)?;
            haul.pump(&mut stream, resumes, &name).map(|pump| (stream, pump))
        });
        loop {
            let (mut stream, pump) = step.await.map_err(panicked)??;
            if pump == Pump::Done {
                if self.cx.log.enabled(LogLevel::Debug) {
                    let again = if stream.restarted() { ", from the start, since it was replaced" } else { "" };
                    let (rule, events) = (stream.rule_name(), stream.events_read());
                    self.cx.log.write(
                        LogLevel::Debug,
                        &format!("breaker rule `{rule}` broke {source} into {events} events{again}"),
                    );
                }
                return Ok(stream.events_read());
            }
            self.checkpoint_if_due(pump).await?;
            let (mut haul, name) = (self.hold().await, source.clone());
            step =
                tokio::task::spawn_blocking(move || haul.pump(&mut stream, resumes, &name).map(|pump| (stream, pump)));
        }
    }

    async fn reached(&mut self, cursor: Value) -> Result<(), Failure> {
        self.hold().await.reach(cursor.to_string());
        self.checkpoint_if_due(Pump::Paused).await
    }
}
