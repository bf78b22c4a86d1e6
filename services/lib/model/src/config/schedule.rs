//! When a collector runs, and the settings of a run.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks::{self, inert};

/// A collector's schedule.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    /// Whether a server runs the schedule.
    pub enabled: bool,
    /// Five cron fields, or six with seconds first; see [`crate::time::cron`].
    #[schemars(with = "marks::Cron", extend("default" = "*/5 * * * *"))]
    pub cron_schedule: String,
    /// The zone of the cron fields; UTC when unset.
    #[schemars(with = "Option<marks::Zone>")]
    pub timezone: Option<String>,
    /// How many of the collector's scheduled jobs may run at once.
    #[schemars(range(min = 1), extend("default" = 1))]
    pub max_concurrent_runs: u32,
    /// Lets a slot be skipped when a concurrency limit holds it up until the next.
    pub skippable: bool,
    /// Runs the slots that passed while no scheduler was active.
    #[schemars(extend("default" = true))]
    pub resume_missed: bool,
    /// The settings of scheduled runs, and the defaults of ad hoc ones.
    pub run: RunSettings,
}

impl Schedule {
    /// A stored collector's schedule, whatever the state of its other fields. `None` if it cannot be read.
    pub fn of(collector: &crate::Object) -> Option<Schedule> {
        Schedule::deserialize(&crate::schema::read(collector).tidy["schedule"]).ok()
    }
}

/// The settings of one run.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["type", "timeRangeType", "timeWarning", "capture"]))]
pub struct RunSettings {
    /// What the run does.
    #[schemars(extend("default" = "run"))]
    pub mode: Mode,
    /// In the mode `discover`, delivers each item as an event.
    pub discover_to_routes: bool,
    /// The start of the range, included; see [`crate::time::resolve`].
    #[schemars(with = "Option<marks::Time>")]
    pub earliest: Option<String>,
    /// The end of the range, left out.
    #[schemars(with = "Option<marks::Time>")]
    pub latest: Option<String>,
    /// The zone in which the range's dates are read and snapped; UTC when unset.
    #[schemars(with = "Option<marks::Zone>")]
    pub timestamp_timezone: Option<String>,
    /// The filter: an expression that events, and paths, must satisfy.
    #[schemars(with = "marks::Expression", extend("default" = "true"))]
    pub expression: String,
    /// How much the job's logs say.
    #[schemars(extend("default" = "info"))]
    pub log_level: LogLevel,
    /// How long the job may run.
    #[schemars(with = "Option<marks::Seconds>", extend("x-none" = 0))]
    pub job_timeout: Option<Duration>,
    /// Tries a failed task again.
    #[schemars(extend("default" = true))]
    pub reschedule_dropped_tasks: bool,
    /// How many times a failed task is tried again.
    #[schemars(extend("default" = 1))]
    pub max_task_reschedule: u32,
    /// Small items are bundled until a task has this many bytes.
    #[schemars(with = "marks::Size", extend("default" = "1MB"))]
    pub min_task_size: u64,
    /// No bundle grows past this many bytes.
    #[schemars(with = "marks::Size", extend("default" = "10MB"))]
    pub max_task_size: u64,
    /// What one run remembers for the next.
    pub state_tracking: StateTracking,
}

/// What a run does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(extend("x-aliases" = {"list": "discover"}))]
pub enum Mode {
    /// Collects and delivers.
    Run,
    /// Returns a sample of events to the caller.
    Preview,
    /// Lists the items only.
    Discover,
}

/// How much a job logs. A later level says more.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Deserialize,
    JsonSchema,
    Default,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum LogLevel {
    /// Failures.
    Error,
    /// What may need attention.
    Warn,
    /// The job's steps.
    #[default]
    Info,
    /// Each request and decision.
    Debug,
    /// Everything.
    Silly,
}

/// What one run remembers for the next.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StateTracking {
    /// Whether runs read and move the state.
    pub enabled: bool,
    /// An expression over an event and `state` that gives the new state, or something falsy to leave it.
    #[schemars(with = "marks::Expression")]
    #[schemars(extend("default" = StateTracking::DEFAULT_UPDATE))]
    pub state_update_expression: String,
    /// An expression that joins `prevState` and `newState`.
    #[schemars(with = "marks::Expression")]
    #[schemars(extend("default" = StateTracking::DEFAULT_MERGE))]
    pub state_merge_expression: String,
    /// How events that a later run reads again are recognised.
    pub dedupe: Dedupe,
    /// How far back the source keeps events. An older `latestTime` is moved up, and what that skips is shown as a gap.
    #[schemars(with = "Option<marks::Seconds>", extend("x-none" = 0))]
    pub retention: Option<Duration>,
    /// For a database, the column of numbers or times whose greatest value is the state.
    pub tracking_column: Option<String>,
    /// How long a database row that commits late, below that value, is waited for.
    #[schemars(with = "marks::Seconds", extend("default" = "10m"))]
    pub lookback: Duration,
}

impl StateTracking {
    /// Keeps the greatest `_time` of the dated events as `latestTime`.
    pub const DEFAULT_UPDATE: &str =
        "__timestampExtracted !== false && {latestTime: (state.latestTime || 0) > _time ? state.latestTime : _time}";
    /// Keeps the state with the greater `latestTime`.
    pub const DEFAULT_MERGE: &str = "(prevState.latestTime || 0) > newState.latestTime ? prevState : newState";
}

/// How events that a later run reads again are recognised.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dedupe {
    /// How far before the state's time fingerprints are kept.
    #[schemars(with = "marks::Seconds", extend("default" = 60))]
    pub window: Duration,
    /// An expression that identifies an event; `_raw` when unset.
    #[schemars(with = "Option<marks::Expression>")]
    pub key: Option<String>,
}
