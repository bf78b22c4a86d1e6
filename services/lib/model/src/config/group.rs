//! The settings of a worker group.

use std::time::Duration;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks::{self, inert, refused};

/// Cribl's settings for polling and task manifests, neither of which Trawl has.
const INERT: &[&str] = &[
    "kind",
    "description",
    "taskPollTimeoutMs",
    "taskManifestFlushPeriodMs",
    "taskManifestMaxBufferSize",
    "taskManifestReadBufferSize",
    "taskHeartbeatPeriod",
];

/// A worker group's limits and zone.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(INERT), transform = refused(&["disableTasks"]))]
pub struct Group {
    /// Names the object.
    #[serde(default)]
    pub id: String,
    /// The zone that `local` stands for.
    #[schemars(with = "marks::Zone", extend("default" = "UTC"))]
    pub timezone: String,
    /// Lets the group's executors carry on collecting while the Leader is away.
    #[schemars(extend("default" = true))]
    pub collector_ha: bool,
    /// The most jobs that run at once.
    #[schemars(range(min = 1), extend("default" = 100))]
    pub concurrent_job_limit: u32,
    /// The most system jobs that run at once.
    #[schemars(range(min = 1), extend("default" = 10))]
    pub concurrent_system_job_limit: u32,
    /// The most scheduled jobs that run at once; zero or less counts down from `concurrentJobLimit`.
    #[schemars(extend("default" = -2))]
    pub concurrent_scheduled_job_limit: i32,
    /// The most tasks on one executor; unset, each takes what it has room for.
    #[schemars(extend("x-none" = 0))]
    pub concurrent_task_limit: Option<u32>,
    /// The most system tasks on one executor.
    #[schemars(extend("x-none" = 0))]
    pub concurrent_system_task_limit: Option<u32>,
    /// The share of an executor's tasks, up to 1, that one job may hold; unset, all that others leave.
    #[schemars(range(min = 0, max = 1), extend("x-none" = 0))]
    pub max_task_perc: Option<f64>,
    /// Which job the next task comes from.
    #[schemars(extend("default" = "LeastInFlight"))]
    pub scheduling_policy: SchedulingPolicy,
    /// How long a job that states no timeout may run.
    #[schemars(with = "Option<marks::Seconds>", extend("x-none" = 0))]
    pub job_timeout: Option<Duration>,
    /// How often old artifacts are removed.
    #[schemars(with = "marks::Seconds", extend("default" = "30m", "minimum" = 1))]
    pub job_artifacts_reaper_period: Duration,
    /// The most finished jobs whose artifacts are kept.
    #[schemars(extend("default" = 100))]
    pub finished_job_artifacts_limit: u32,
    /// The most finished tasks of a job whose artifacts are kept.
    #[schemars(extend("default" = 500))]
    pub finished_task_artifacts_limit: u32,
    /// How long after its end a job whose artifacts are gone stays listed.
    #[schemars(with = "marks::Seconds", extend("default" = "30d"))]
    pub job_history_ttl: Duration,
}

impl Group {
    /// The settings among a group's stored objects, or else the defaults.
    pub fn among(objects: &[crate::Object]) -> Group {
        let object = objects.iter().find(|object| object.kind == crate::Kind::Group);
        object.and_then(|object| Group::deserialize(crate::schema::read(object).tidy).ok()).unwrap_or_default()
    }

    /// The most scheduled jobs that run at once: at least one, and no more than all jobs.
    pub fn scheduled_job_limit(&self) -> u32 {
        match self.concurrent_scheduled_job_limit {
            count @ 1.. => count.unsigned_abs().min(self.concurrent_job_limit),
            offset => self.concurrent_job_limit.saturating_add_signed(offset).max(1),
        }
    }

    /// The zone that `local` stands for.
    pub fn zone(&self) -> TimeZone {
        // A catalog holds only names that were looked up when it was made.
        trawl_expr::time::zone(&self.timezone, &TimeZone::UTC).unwrap_or(TimeZone::UTC)
    }
}

impl Default for Group {
    fn default() -> Group {
        super::parse(serde_json::json!({"id": "default"})).expect("every field of a group has a default")
    }
}

/// Which job the next task comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(extend("x-aliases" = {"LeastInFlightTasks": "LeastInFlight"}))]
pub enum SchedulingPolicy {
    /// The one with the fewest tasks in flight.
    LeastInFlight,
    /// Each in turn.
    RoundRobin,
}
