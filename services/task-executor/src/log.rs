//! A task's log: the one place where secrets are removed from what a task says.

use std::sync::Arc;

use serde_json::json;
use trawl_connectors::{Failure, Log};
use trawl_model::LogLevel;
use trawl_proto::v1::{Attempt, TaskKind};

use crate::job::Job;

/// Errors are stored with the job and travel in gRPC headers.
const MAX_ERROR_BYTES: usize = 2000;

#[derive(Clone)]
pub struct TaskLog {
    job: Arc<Job>,
    task: u32,
    attempt: u32,
    step: String,
    level: LogLevel,
}

impl TaskLog {
    pub fn new(job: Arc<Job>, attempt: &Attempt, kind: TaskKind) -> Self {
        let level = job.record.spec().log_level.parse().unwrap_or_default();
        Self { job, task: attempt.task, attempt: attempt.attempt, step: kind.name(), level }
    }

    /// Records a failure, and returns its message as it may be shown.
    pub fn failure(&self, failure: &Failure) -> String {
        let mut message = self.job.redactor.clean(&failure.message);
        message.truncate(message.floor_char_boundary(MAX_ERROR_BYTES));
        // The closing summary of a run shows what is left of these after the retries.
        tracing::debug!(target: "Task", task = self.task, "attempt {} failed: {message}", self.attempt);
        self.job.files.task_log(self.task, &self.step, "error", &message);
        let fault = format!("{:?}", failure.fault).to_lowercase();
        self.job.files.task_error(self.task, &json!({"attempt": self.attempt, "fault": fault, "message": message}));
        message
    }
}

impl Log for TaskLog {
    fn enabled(&self, level: LogLevel) -> bool {
        level <= self.level
    }

    fn write(&self, level: LogLevel, message: &str) {
        if !self.enabled(level) {
            return;
        }
        let message = self.job.redactor.clean(message);
        match level {
            LogLevel::Error | LogLevel::Warn => tracing::warn!(target: "Task", task = self.task, "{message}"),
            LogLevel::Info => tracing::info!(target: "Task", task = self.task, "{message}"),
            LogLevel::Debug | LogLevel::Silly => tracing::debug!(target: "Task", task = self.task, "{message}"),
        }
        self.job.files.task_log(self.task, &self.step, &level.to_string(), &message);
    }
}
