//! Feeds a source's bytes to the engine, and decides when to checkpoint.
//!
//! A stop drops the source's future at any await. So whatever changes the [`Haul`] runs to its end on a thread or
//! task of its own, holding the lock, and [`TaskFeed::close`] always finds it in order.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::{Mutex, OwnedMutexGuard};
use trawl_connectors::{CustomCommand, Failure, Feed, Item, Log, Output, Part};
use trawl_engine::rows::Rows;
use trawl_engine::{Body, Bookmark, Input, Pump, Stream};
use trawl_expr::Map;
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
    /// The share of the last checkpoint before this attempt.
    share: Vec<u8>,
}

/// A panic in the engine is blamed on the input that it was given.
pub fn panicked(error: tokio::task::JoinError) -> Failure {
    Failure::permanent(format!("internal error: {error}"))
}

impl TaskFeed {
    pub fn new(cx: Arc<Context>, record: &TaskRecord) -> Result<Self, Failure> {
        Ok(Self {
            haul: Arc::new(Mutex::new(Haul::new(cx.clone(), record)?)),
            cx,
            collectible: Value::Null,
            share: record.share.clone(),
        })
    }

    async fn hold(&self) -> OwnedMutexGuard<Haul> {
        self.haul.clone().lock_owned().await
    }

    pub async fn begin_item(&mut self, stored: &WorkItem, item: &Item) {
        self.collectible = item.fields.clone().into_iter().chain(self.cx.job.collectible.clone()).collect();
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

impl TaskFeed {
    /// Reads a whole file or response by way of the custom command.
    async fn take_output(&self, command: &CustomCommand, part: Part) -> Result<u64, Failure> {
        let haul = self.hold().await;
        let (bookmark, earlier, reads_object) = (haul.bookmark(), haul.passage(), haul.reads_object());
        drop(haul);
        let was_read_whole = bookmark.as_ref().is_some_and(Bookmark::is_final);
        let output = command.pass(part.body, earlier.clone().zip(Some(was_read_whole)), part.may_grow, &self.cx.log);
        let source = &part.source;
        match output.await.map_err(|failure| Failure::new(failure.fault, format!("{source}: {failure}")))? {
            Output::Content { body, passage, continues } => {
                let resume = bookmark.filter(|_| continues || earlier.is_none());
                let stream = self.take(Part { body, may_grow: false, ..part }, Resumes::AtCursor, resume).await?;
                if let Some(bookmark) = stream.bookmark().filter(|_| reads_object) {
                    self.hold().await.passed(&bookmark, &passage);
                }
                return Ok(stream.events_read());
            }
            Output::Unchanged => {
                if let Some((bookmark, passage)) = bookmark.zip(earlier) {
                    self.hold().await.passed(&bookmark, &passage);
                }
            }
            Output::HalfWritten => {
                let message =
                    format!("{source} is left for a later run: it is new, and its last line may be half written");
                self.cx.log.write(LogLevel::Warn, &message);
            }
        }
        Ok(0)
    }

    /// Pumps a part through the engine, and returns its finished stream.
    async fn take(&self, part: Part, resumes: Resumes, resume: Option<Bookmark>) -> Result<Stream, Failure> {
        let Part { body, source, mut fields, reference_ms, may_grow } = part;
        let mut collectible = self.collectible.clone();
        if let (Value::Object(members), Some(Value::Object(added))) = (&mut collectible, fields.remove("__collectible"))
        {
            members.extend(added);
        }
        fields.insert("__collectible".into(), collectible);
        let mut haul = self.hold().await;
        let (identity, other_bookmarks) = (haul.identity(), haul.other_bookmarks());
        let input =
            Input { body, source: source.clone(), fields, reference_ms, resume, other_bookmarks, identity, may_grow };
        let name = source.clone();
        let mut step = tokio::task::spawn_blocking(move || {
            let mut stream = haul.open(input, &name)?;
            haul.pump(&mut stream, resumes, &name).map(|pump| (stream, pump))
        });
        loop {
            let (mut stream, pump) = step.await.map_err(panicked)??;
            if pump == Pump::Done {
                if self.cx.log.enabled(LogLevel::Debug) {
                    let again = if stream.is_another_file() { ", in place of an earlier file" } else { "" };
                    let (rule, events) = (stream.rule_name(), stream.events_read());
                    self.cx.log.write(
                        LogLevel::Debug,
                        &format!("breaker rule `{rule}` broke {source} into {events} events{again}"),
                    );
                }
                return Ok(stream);
            }
            self.checkpoint_if_due(pump).await?;
            let (mut haul, name) = (self.hold().await, source.clone());
            step =
                tokio::task::spawn_blocking(move || haul.pump(&mut stream, resumes, &name).map(|pump| (stream, pump)));
        }
    }
}

#[async_trait]
impl Feed for TaskFeed {
    async fn read(&mut self, part: Part) -> Result<u64, Failure> {
        let (job, is_live) = (&self.cx.job, matches!(part.body, Body::Live(_)));
        let body = body::watch(part.body, &self.cx.control, &job.throttle);
        let part = Part { body, may_grow: part.may_grow && job.record.spec().tracks_objects, ..part };
        let haul = self.hold().await;
        let resumes = match is_live {
            true if job.source.is_real_time() => Resumes::Anywhere,
            false if haul.reads_object() => Resumes::AtBookmark,
            _ => Resumes::AtCursor,
        };
        let bookmark = haul.bookmark();
        if bookmark.is_some() && haul.passage().is_some() != job.command.is_some() {
            let change = "the custom command was added or removed since it was last read, so its events may repeat";
            self.cx.log.write(LogLevel::Warn, &format!("{}: {change}", part.source));
        }
        drop(haul);
        match &job.command {
            None => Ok(self.take(part, resumes, bookmark).await?.events_read()),
            Some(command) if is_live => {
                let (this, Part { body, source, fields, reference_ms, may_grow }) = (&*self, part);
                let read = |body| async move {
                    let part = Part { body, source, fields, reference_ms, may_grow };
                    Ok(this.take(part, resumes, None).await?.events_read())
                };
                command.stream(body, &self.cx.log, read).await
            }
            Some(command) => self.take_output(command, part).await,
        }
    }

    async fn read_rows(&mut self, rows: Rows, source: &str) -> Result<u64, Failure> {
        let job = &self.cx.job;
        job.plan.declare(rows.shape().types());
        if job.command.is_some() || job.throttle.is_some() || !job.plan.takes_rows(&rows) {
            return self.read(Part::of(rows.into_lines(), source)).await;
        }
        let (mut haul, source, count) = (self.hold().await, source.to_owned(), rows.count() as u64);
        let fields = Map::from_iter([("__collectible".into(), self.collectible.clone())]);
        tokio::task::spawn_blocking(move || haul.add_rows(rows, &source, fields)).await.map_err(panicked)??;
        Ok(count)
    }

    async fn reached(&mut self, cursor: Value) -> Result<(), Failure> {
        self.reached_with(cursor, Vec::new()).await
    }

    async fn reached_with(&mut self, cursor: Value, share: Vec<u8>) -> Result<(), Failure> {
        self.hold().await.reach(cursor.to_string(), share);
        self.checkpoint_if_due(Pump::Paused).await
    }

    fn share(&self) -> &[u8] {
        &self.share
    }
}
