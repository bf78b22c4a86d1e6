//! What an attempt has read since its last checkpoint, and the position that goes with it.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::OwnedMutexGuard;
use trawl_connectors::{Failure, Fault, Log, Passage};
use trawl_engine::rows::Rows;
use trawl_engine::tracking::Share;
use trawl_engine::{Bookmark, Error, Identity, Input, Pump, ReadError, Session, Stream};
use trawl_expr::Map;
use trawl_model::LogLevel;
use trawl_proto::v1::{CheckpointRequest, Counters, ObjectMark, Progress, TaskRecord, WorkItem};

use crate::attempt::{Context, Ending, Interruption};
use crate::finished::Finished;
use crate::job::halt;
use crate::staging::TaskFiles;
use crate::{commit, rotation};

/// A checkpoint ends every open file, so these trade the size of files against the work that a crash repeats.
const CHECKPOINT_BYTES: u64 = 64 << 20;
const CHECKPOINT_AGE: Duration = Duration::from_secs(10);
const IDLE_CHECKPOINT_AGE: Duration = Duration::from_secs(1);

/// Where a part can be taken up again.
#[derive(Clone, Copy, PartialEq)]
pub enum Resumes {
    /// An object: after any whole event.
    AtBookmark,
    /// A response, or what a program prints: only at the cursor that follows it, or else after its item.
    AtCursor,
    /// A real-time search, which never repeats itself.
    Anywhere,
}

pub struct Haul {
    cx: Arc<Context>,
    /// Gone once the attempt can do no more.
    session: Option<Session>,
    finished: Finished,
    /// How the attempt ended, if a checkpoint ended it.
    ending: Option<Ending>,
    /// The next checkpoint, but for what the session adds to it.
    next: CheckpointRequest,
    progress: Progress,
    saved_progress: Progress,
    /// The task's share of the state as of `progress`, if its source keeps that.
    source_share: Vec<u8>,
    /// Whether the session holds exactly what lies before `progress`.
    is_exact: bool,
    items: u32,
    item: WorkItem,
    /// The item is another file than the one last read under its path, and no mark has said so yet.
    replaces: bool,
    since: Instant,
    total: Counters,
    /// The events that earlier attempts checkpointed.
    events_before: u64,
}

fn counters(counted: &trawl_engine::Counters) -> Counters {
    Counters {
        bytes_read: counted.bytes_read,
        bytes_written: counted.bytes_written,
        events_read: counted.events_read,
        events_delivered: counted.events_delivered,
        events_undated: counted.undated,
        dropped_time_range: counted.dropped_time_range,
        dropped_filter: counted.dropped_filter,
        dropped_duplicate: counted.dropped_duplicate,
        dropped_pipeline: counted.dropped_pipeline,
        expression_errors: counted.expression_errors,
        arrays_absent: counted.arrays_absent,
        ..Default::default()
    }
}

fn failure(error: Error, source: &str) -> Failure {
    match error {
        Error::Read(ReadError::Corrupt(why)) => Failure::permanent(format!("{source}: {why}")),
        Error::Read(ReadError::Io(error)) => {
            let cause = Failure::from_io(error);
            if cause.message.contains(source) { cause } else { Failure::new(cause.fault, format!("{source}: {cause}")) }
        }
        Error::Write(error) => Failure::from_io(error),
        Error::Unroutable(why) => Failure::new(Fault::Halt, why),
    }
}

/// The passage that is stored with a bookmark.
pub fn passage_in(bookmark_json: &str) -> Option<Passage> {
    serde_json::from_value(serde_json::from_str::<Value>(bookmark_json).ok()?.get_mut("passage")?.take()).ok()
}

impl Haul {
    pub fn new(cx: Arc<Context>, record: &TaskRecord) -> Result<Self, Failure> {
        let is_engines = !record.share.is_empty() && !cx.job.source_tracks;
        let share = is_engines.then(|| Share::from_bytes(&record.share)).transpose().map_err(halt)?;
        let finished = Finished::default();
        let session = Session::new(cx.job.plan.clone(), Box::new(TaskFiles::new(cx.clone(), finished.clone())), share);
        let progress = record.progress.clone().unwrap_or_default();
        Ok(Self {
            source_share: if cx.job.source_tracks { record.share.clone() } else { Vec::new() },
            next: CheckpointRequest { attempt: Some(cx.attempt.clone()), ..Default::default() },
            cx,
            session: Some(session),
            finished,
            ending: None,
            saved_progress: progress.clone(),
            progress,
            is_exact: true,
            items: record.items.len() as u32,
            item: WorkItem::default(),
            replaces: false,
            since: Instant::now(),
            total: Counters::default(),
            events_before: record.task().counters.unwrap_or_default().events_read,
        })
    }

    pub fn begin_item(&mut self, item: &WorkItem) {
        self.item = item.clone();
    }

    pub fn reads_object(&self) -> bool {
        self.item.object.is_some()
    }

    /// What the ids of the next part's events derive from. A stateful collector delivers each version of an object
    /// once, whichever job reads it. In any other case two jobs' events are different events, however alike.
    pub fn identity(&self) -> Identity {
        let (record, tag) = (&self.cx.job.record, self.cx.job.tag(self.cx.attempt.task));
        let job = record.job();
        match &self.item.object {
            Some(object) if record.spec().tracks_objects => {
                Identity::new(&[&job.group, &job.collector, &object.path, &object.version], 0)
            }
            // An object that is set aside moves to another task.
            Some(object) => Identity::new(&[&self.cx.job.tag(0), &object.path, &object.version], 0),
            None => {
                let unsealed = self.session.as_ref().map_or(0, |session| session.counters().events_read);
                Identity::new(&[&tag], self.events_before + self.total.events_read + unsealed)
            }
        }
    }

    fn bookmark_json(&self) -> &str {
        if self.progress.bookmark_json.is_empty() { &self.item.bookmark_json } else { &self.progress.bookmark_json }
    }

    /// How far the present object has been read, by this task or by an earlier job.
    pub fn bookmark(&self) -> Option<Bookmark> {
        serde_json::from_str(self.bookmark_json()).ok()
    }

    /// The bookmarks that the present object may have had under other paths, until this task has set one.
    pub fn other_bookmarks(&self) -> Vec<Bookmark> {
        let stored = self.item.other_bookmarks_json.iter().filter(|_| self.progress.bookmark_json.is_empty());
        stored.filter_map(|json| serde_json::from_str(json).ok()).collect()
    }

    /// What the custom command made of the present object when its bookmark was set.
    pub fn passage(&self) -> Option<Passage> {
        passage_in(self.bookmark_json())
    }

    /// Sets the bookmark of an object that has passed the custom command. Nothing is kept before the item ends.
    pub fn passed(&mut self, bookmark: &Bookmark, passage: &Passage) {
        let mut stored = json!(bookmark);
        stored["passage"] = json!(passage);
        self.progress.bookmark_json = stored.to_string();
    }

    /// Runs a step of the engine. Unless the source is to blame for an error, the session is lost with it.
    fn engine<T>(&mut self, source: &str, step: impl FnOnce(&mut Session) -> Result<T, Error>) -> Result<T, Failure> {
        let mut session = self.session.take().ok_or_else(|| Failure::transient("the attempt has already failed"))?;
        let result = step(&mut session);
        if matches!(result, Ok(_) | Err(Error::Read(_))) {
            let mut unsaved = self.cx.control.unsaved.lock();
            let items_read = self.next.counters.unwrap_or_default().items_read;
            *unsaved = Counters { bytes_read: unsaved.bytes_read, items_read, ..counters(session.counters()) };
            self.session = Some(session);
        }
        result.map_err(|error| failure(error, source))
    }

    pub fn open(&mut self, mut input: Input, source: &str) -> Result<Stream, Failure> {
        if self.progress.bookmark_json.is_empty()
            && let (Some(original), Some(session)) = (&self.item.original, &mut self.session)
        {
            input.other_bookmarks.extend(rotation::lost_bookmark(original, session, &input.fields));
        }
        let is_disowned = input.resume.is_none() && !self.bookmark_json().is_empty();
        let stream = self.engine(source, |session| session.open(input))?;
        self.replaces = is_disowned || stream.is_another_file();
        Ok(stream)
    }

    pub fn pump(&mut self, stream: &mut Stream, resumes: Resumes, source: &str) -> Result<Pump, Failure> {
        let pump = self.engine(source, |session| session.pump(stream))?;
        match (resumes, stream.bookmark()) {
            (Resumes::AtBookmark, Some(bookmark)) => {
                self.progress.bookmark_json = serde_json::to_string(&bookmark).map_err(halt)?
            }
            (Resumes::AtCursor, _) => self.is_exact = false,
            _ => {}
        }
        Ok(pump)
    }

    pub fn add_rows(&mut self, rows: Rows, source: &str, fields: Map) -> Result<(), Failure> {
        self.cx.control.unsaved.lock().bytes_read += rows.bytes() as u64;
        self.is_exact = false;
        self.engine(source, |session| session.add_rows(rows, source, fields))
    }

    pub fn reach(&mut self, cursor_json: String, source_share: Vec<u8>) {
        self.source_share = source_share;
        self.progress.cursor_json = cursor_json;
        self.is_exact = true;
    }

    /// Puts how far the present object has been read into the next checkpoint.
    fn mark(&mut self, whole: bool) {
        if self.cx.job.record.spec().tracks_objects && (whole || !self.progress.bookmark_json.is_empty()) {
            self.next.marks.push(ObjectMark {
                object: self.item.object.clone(),
                bookmark_json: self.bookmark_json().to_owned(),
                whole,
                replaces: mem::take(&mut self.replaces),
            });
        }
    }

    fn next_item(&mut self) {
        self.progress = Progress { item: self.progress.item + 1, ..Default::default() };
        self.is_exact = true;
    }

    pub fn end_item(&mut self) {
        // An object that had gone by the time it was opened has no bookmark.
        if let Some(bookmark) = self.bookmark().filter(|_| !self.progress.bookmark_json.is_empty()) {
            self.mark(bookmark.is_final());
            if self.cx.job.is_destructive && bookmark.is_final() && !bookmark.left_out() {
                self.next.removals.extend(self.item.object.clone());
            }
        }
        self.next.counters.get_or_insert_default().items_read += 1;
        self.next_item();
    }

    /// Returns false if the attempt cannot go on to the next item.
    pub fn set_item_aside(&mut self) -> bool {
        let can_go_on = self.session.is_some() && self.is_exact;
        if can_go_on {
            self.mark(false);
            self.next.set_aside.push(WorkItem { bookmark_json: self.bookmark_json().to_owned(), ..self.item.clone() });
            self.next_item();
        }
        can_go_on
    }

    /// After the last item, closing does it.
    pub fn is_due(&self, after: Pump) -> bool {
        let age = if after == Pump::Idle { IDLE_CHECKPOINT_AGE } else { CHECKPOINT_AGE };
        let is_ripe = |session: &Session| session.unsealed_bytes() >= CHECKPOINT_BYTES || self.since.elapsed() >= age;
        self.is_exact
            && self.progress.item < self.items
            && self.has_news()
            && self.session.as_ref().is_some_and(is_ripe)
    }

    fn has_news(&self) -> bool {
        self.progress != self.saved_progress
            || self.session.as_ref().is_some_and(|session| session.counters().events_read > 0)
    }

    /// Finishes the open files, and takes all that the next checkpoint holds.
    fn seal(&mut self) -> Result<CheckpointRequest, Failure> {
        let sealed = self.engine("", Session::seal)?;
        self.finished.wait().map_err(Failure::from_io)?;
        sealed.notes.iter().for_each(|note| self.cx.log.write(LogLevel::Warn, note));
        self.mark(false);
        let files = self.finished.take();
        let items_read = self.next.counters.unwrap_or_default().items_read;
        let mut counted = Counters { items_read, files_written: files.len() as u64, ..counters(&sealed.counters) };
        // One event can be rejected more than once, after routes or a pipeline have copied it.
        counted.dropped_dead_letter = self.cx.control.dead_lettered.swap(0, Relaxed).min(counted.events_delivered);
        counted.events_delivered -= counted.dropped_dead_letter;
        self.total += counted;
        let sequence = self.next.sequence + 1;
        let after = CheckpointRequest { attempt: self.next.attempt.clone(), sequence, ..Default::default() };
        Ok(CheckpointRequest {
            sequence,
            files,
            progress: Some(self.progress.clone()),
            counters: Some(counted),
            share: sealed.share.map_or_else(|| self.source_share.clone(), |share| share.to_bytes()),
            ..mem::replace(&mut self.next, after)
        })
    }

    /// Makes all that it holds durable and visible. [`check`](Self::check) says how that went.
    pub async fn checkpoint(haul: OwnedMutexGuard<Self>) -> OwnedMutexGuard<Self> {
        let (mut haul, sealed) = blocking(haul, Self::seal).await;
        *haul.cx.control.unsaved.lock() = Counters::default();
        let committed = match sealed {
            Ok(checkpoint) => commit::commit(&haul.cx, checkpoint).await,
            // A stop does not wait for a destination that is down.
            Err(_) if haul.cx.control.stop.is_cancelled() => {
                Err(Ending { result: Err(Interruption::Stopped), is_settled: true })
            }
            Err(failure) => Err(Ending { result: Err(failure.into()), is_settled: true }),
        };
        (haul.since, haul.saved_progress) = (Instant::now(), haul.progress.clone());
        if let Err(ending) = committed {
            haul.ending = Some(ending);
            (haul, ()) = blocking(haul, |haul| haul.session = None).await;
        }
        haul
    }

    /// An error if a checkpoint has ended the attempt.
    pub fn check(&self) -> Result<(), Failure> {
        if self.ending.is_some() { Err(halt("a checkpoint failed")) } else { Ok(()) }
    }

    pub async fn close(mut haul: OwnedMutexGuard<Self>, result: Result<(), Interruption>) -> Ending {
        if haul.session.is_some() && haul.is_exact && haul.has_news() {
            haul = Self::checkpoint(haul).await;
        }
        // Dropping the session removes its unfinished files.
        let (mut haul, leftovers) = blocking(haul, |haul| {
            haul.session = None;
            // A file that fails to end removes itself.
            let _ = haul.finished.wait();
            haul.finished.take()
        })
        .await;
        let is_clear = commit::discard(&haul.cx, &leftovers).await;
        let ending = haul.ending.take().unwrap_or(Ending { result, is_settled: true });
        let Counters { items_read, events_read, events_delivered, .. } = haul.total;
        haul.cx.log.write(
            LogLevel::Info,
            &format!("{items_read} items, {events_read} events read, {events_delivered} delivered"),
        );
        Ending { is_settled: ending.is_settled && is_clear, ..ending }
    }
}

async fn blocking<T: Send + 'static>(
    mut haul: OwnedMutexGuard<Haul>,
    work: impl FnOnce(&mut Haul) -> T + Send + 'static,
) -> (OwnedMutexGuard<Haul>, T) {
    let done = tokio::task::spawn_blocking(move || {
        let result = work(&mut haul);
        (haul, result)
    });
    done.await.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error.to_string())))
}
