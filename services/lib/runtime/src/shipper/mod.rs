//! Carries what jobs log to the artifact service, without ever holding a job up.
//!
//! Writers only add to a buffer and its journal. One task sends the buffer in batches, and spills to disk what the
//! service does not take at once; another sends what was spilled, by this process or an earlier one.

mod buffer;
mod courier;
mod journal;
mod spill;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use buffer::JobName;
use courier::Courier;
use serde_json::{Value, json};
use spill::Spill;
use tokio_util::sync::{CancellationToken, DropGuard};
use trawl_proto::v1::{EntryKind, JobRecord, ParcelEntry};

use crate::Channel;

const MAX_MESSAGE_BYTES: usize = 64 << 10;
const MAX_SPILL_BYTES: u64 = 256 << 20;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// A process's way to the artifact service. Cheap to clone.
#[derive(Clone)]
pub struct Shipper {
    courier: Arc<Courier>,
    _running: Arc<DropGuard>,
}

impl Shipper {
    /// Ships until the last handle is dropped. `spill_dir` is created when needed, and may be shared.
    pub fn start(artifact: Channel, spill_dir: PathBuf) -> Self {
        Self::with_spill(artifact, Spill::new(spill_dir, MAX_SPILL_BYTES))
    }

    fn with_spill(artifact: Channel, spill: Spill) -> Self {
        let stop = CancellationToken::new();
        Self { courier: Courier::start(artifact, spill, stop.clone()), _running: Arc::new(stop.drop_guard()) }
    }

    /// For the start of a process: stores, or spills, the last lines of those that were killed.
    pub async fn recover(&self) {
        self.courier.recover().await;
    }

    /// Writes to a job's files. Storing them is a part of its trace.
    pub fn job_of(&self, record: &JobRecord) -> JobFiles {
        self.job(&record.job().group, &record.job().id, &record.spec().trace)
    }

    /// Like [`job_of`](Self::job_of), without the record.
    pub fn job(&self, group: &str, job_id: &str, trace: &str) -> JobFiles {
        let job = JobName { group: group.into(), id: job_id.into(), trace: trace.into() };
        JobFiles { shipper: self.clone(), job: Arc::new(job) }
    }

    /// For the end of a process: waits until all is stored, or spilled if the service is down. Two seconds at most.
    pub async fn flush(&self) {
        let stored = async {
            self.courier.flush().await;
            self.courier.replayed().await;
        };
        if tokio::time::timeout(FLUSH_TIMEOUT, stored).await.is_err() {
            tracing::warn!("job logs are still on their way to the artifact service");
        }
    }
}

/// One job's files. No write fails, or waits for the service. The caller applies the log level and removes secrets.
#[derive(Clone)]
pub struct JobFiles {
    shipper: Shipper,
    job: Arc<JobName>,
}

impl JobFiles {
    /// Adds a line to `logs/job/job.log`.
    pub fn log(&self, level: &str, channel: &str, message: &str) {
        self.add(job_log_entry(level, channel, message));
    }

    /// Adds a line to `tasks/<task>/log/task.log`.
    pub fn task_log(&self, task: u32, step: &str, level: &str, message: &str) {
        let now = jiff::Timestamp::now();
        let line = json!({
            "time": format!("{now:.3}"),
            "level": level,
            "taskId": task,
            "executor": {"collectStep": step},
            "message": shortened(message),
        });
        self.add(ParcelEntry { task, ..entry(now, EntryKind::TaskLog, level, line.to_string()) });
    }

    /// Adds a line to `task-errors.ndjson`: the fields of `error`, after the time and the task.
    pub fn task_error(&self, task: u32, error: &Value) {
        let now = jiff::Timestamp::now();
        let mut line = json!({"time": format!("{now:.3}"), "taskId": task});
        match error {
            Value::Object(fields) => fields.iter().for_each(|(name, value)| line[name] = value.clone()),
            other => line["error"] = other.clone(),
        }
        self.add(ParcelEntry { task, ..entry(now, EntryKind::TaskError, "", line.to_string()) });
    }

    /// Adds discovered items, each a line of JSON, to `discovered.ndjson`.
    pub fn discovered(&self, lines: &[String]) {
        let now = jiff::Timestamp::now();
        let entries = lines.iter().map(|line| entry(now, EntryKind::Discovered, "", line.clone()));
        self.shipper.courier.add(&self.job, entries.collect());
    }

    /// Creates or replaces a document such as `status.json`.
    pub fn put(&self, name: &str, json: &Value) {
        self.add(entry(jiff::Timestamp::now(), EntryKind::Document, name, format!("{json:#}")));
    }

    fn add(&self, entry: ParcelEntry) {
        self.shipper.courier.add(&self.job, vec![entry]);
    }
}

/// A line of a job's own log, written now.
pub fn job_log_entry(level: &str, channel: &str, message: &str) -> ParcelEntry {
    let now = jiff::Timestamp::now();
    let line = json!({"time": format!("{now:.3}"), "level": level, "channel": channel, "message": shortened(message)});
    entry(now, EntryKind::JobLog, level, line.to_string())
}

fn entry(time: jiff::Timestamp, kind: EntryKind, label: &str, text: String) -> ParcelEntry {
    ParcelEntry { time_us: time.as_microsecond(), kind: kind.into(), task: 0, label: label.into(), text }
}

fn shortened(message: &str) -> String {
    match message.split_at(message.floor_char_boundary(MAX_MESSAGE_BYTES)) {
        (whole, "") => whole.into(),
        (start, rest) => format!("{start}… ({} more bytes)", rest.len()),
    }
}
