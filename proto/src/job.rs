//! Questions that every service asks of a job, and the form in which users are shown one.

use serde_json::{Value, json};

use crate::v1::{
    Job, JobCategory, JobMode, JobRecord, JobSpec, JobState, Task, TaskCounts, TaskKind, TaskRecord, TaskState,
};

/// Gives an enum a `name`: its value in lower case, without the prefix that protobuf requires.
macro_rules! named {
    ($($kind:ty: $prefix:literal),*) => {$(
        impl $kind {
            /// The value as users write it.
            pub fn name(self) -> String {
                self.as_str_name().trim_start_matches($prefix).to_lowercase()
            }

            /// The inverse of [`name`](Self::name), in any letter case.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::from_str_name(&format!("{}{}", $prefix, name.to_uppercase()))
            }
        }
    )*};
}

named!(JobState: "JOB_STATE_", JobMode: "JOB_MODE_", JobCategory: "JOB_CATEGORY_", TaskState: "TASK_STATE_", TaskKind: "TASK_KIND_");

impl JobState {
    /// Whether the job has stopped, for good or until it is resumed after a failure.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Incomplete | Self::Failed | Self::Cancelled | Self::Skipped)
    }

    /// Whether the job may have tasks in flight.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Stopping)
    }
}

impl TaskCounts {
    /// The count of the tasks in one state.
    pub fn of(&mut self, state: TaskState) -> &mut u32 {
        match state {
            TaskState::Unspecified | TaskState::Pending => &mut self.pending,
            TaskState::Unsettled => &mut self.unsettled,
            TaskState::Running => &mut self.running,
            TaskState::Done => &mut self.done,
            TaskState::Failed => &mut self.failed,
            TaskState::Parked => &mut self.parked,
            TaskState::Superseded => &mut self.superseded,
        }
    }

    /// All the job's tasks.
    pub fn total(&self) -> u32 {
        self.pending + self.unsettled + self.running + self.done + self.failed + self.parked + self.superseded
    }
}

impl JobRecord {
    /// The part that users see.
    pub fn job(&self) -> &Job {
        static BLANK: std::sync::LazyLock<Job> = std::sync::LazyLock::new(Job::default);
        self.job.as_ref().unwrap_or(&BLANK)
    }

    /// The part that users see, to change.
    pub fn job_mut(&mut self) -> &mut Job {
        self.job.get_or_insert_default()
    }

    /// The settings that the job runs with.
    pub fn spec(&self) -> &JobSpec {
        static BLANK: std::sync::LazyLock<JobSpec> = std::sync::LazyLock::new(JobSpec::default);
        self.spec.as_ref().unwrap_or(&BLANK)
    }

    /// How many of its tasks an executor could take now. A stopping job only has its leftovers settled.
    pub fn claimable(&self) -> u32 {
        let tasks = self.job().tasks.unwrap_or_default();
        match self.job().state() {
            JobState::Running => tasks.pending + tasks.unsettled,
            JobState::Stopping => tasks.unsettled,
            _ => 0,
        }
    }

    /// Whether all that is left is to record how the job ended.
    pub fn is_ready_to_finish(&self) -> bool {
        self.job().state().is_active() && self.claimable() == 0 && self.job().tasks.unwrap_or_default().running == 0
    }

    /// Whether the job holds fingerprints of what it has delivered that its collector's state lacks.
    pub fn has_unsaved_fingerprints(&self) -> bool {
        self.frozen.is_some() && !self.spec().tracks_objects && !self.state_moved
    }

    /// Whether it will be cancelled once its tasks have settled.
    pub fn is_being_cancelled(&self) -> bool {
        self.job().state() == JobState::Stopping && self.stop_as() == JobState::Cancelled
    }

    /// Whether the job is being cancelled, and must leave its fingerprints for the next, which reads its stretch again.
    pub fn leaves_fingerprints(&self) -> bool {
        self.is_being_cancelled() && self.has_unsaved_fingerprints()
    }

    /// Whether finishing the job now would move its collector's state.
    pub fn moves_state(&self) -> bool {
        let job = self.job();
        job.tracks_state
            && !self.state_moved
            && job.state() == JobState::Running
            && job.tasks.unwrap_or_default().failed == 0
    }
}

impl TaskRecord {
    /// The part that users see.
    pub fn task(&self) -> &Task {
        static BLANK: std::sync::LazyLock<Task> = std::sync::LazyLock::new(Task::default);
        self.task.as_ref().unwrap_or(&BLANK)
    }

    /// The part that users see, to change.
    pub fn task_mut(&mut self) -> &mut Task {
        self.task.get_or_insert_default()
    }

    /// Where the task stands.
    pub fn state(&self) -> TaskState {
        self.task().state()
    }
}

impl Job {
    /// The milliseconds from its start to its end, once it has both.
    pub fn took_ms(&self) -> Option<i64> {
        Some(crate::millis(self.end_time?) - crate::millis(self.start_time?))
    }

    /// The job as `--json` prints it and `status.json` holds it.
    pub fn to_json(&self) -> Value {
        let time = |time: Option<prost_types::Timestamp>| time.map(|time| time.to_string());
        let tasks = self.tasks.unwrap_or_default();
        json!({
            "id": self.id,
            "group": self.group,
            "collector": self.collector,
            "category": self.category().name(),
            "mode": self.mode().name(),
            "status": self.state().name(),
            "created": time(self.create_time),
            "started": time(self.start_time),
            "ended": time(self.end_time),
            "slot": time(self.slot_time),
            "earliest": time(self.earliest),
            "latest": time(self.latest),
            "resumeAt": time(self.resume_time),
            "tracksState": self.tracks_state,
            "keep": self.keep,
            "orchestrators": self.orchestrators,
            "errors": self.errors,
            "tasks": {
                "total": tasks.total(),
                "pending": tasks.pending + tasks.unsettled,
                "running": tasks.running,
                "done": tasks.done + tasks.superseded,
                "failed": tasks.failed,
                "parked": tasks.parked,
            },
            "stats": self.stats_json(),
        })
    }

    /// The job's counters, as `stats.json` holds them.
    pub fn stats_json(&self) -> Value {
        let counters = self.counters.unwrap_or_default();
        json!({
            "itemsFound": counters.items_found,
            "itemsUnchanged": counters.items_unchanged,
            "itemsRead": counters.items_read,
            "bytesFound": counters.bytes_found,
            "bytesRead": counters.bytes_read,
            "bytesWritten": counters.bytes_written,
            "filesWritten": counters.files_written,
            "eventsRead": counters.events_read,
            "eventsDelivered": counters.events_delivered,
            "eventsUndated": counters.events_undated,
            "eventsDropped": {
                "timeRange": counters.dropped_time_range,
                "filter": counters.dropped_filter,
                "duplicate": counters.dropped_duplicate,
                "pipeline": counters.dropped_pipeline,
                "deadLetter": counters.dropped_dead_letter,
            },
            "expressionErrors": counters.expression_errors,
            "arraysAbsent": counters.arrays_absent,
        })
    }
}
