//! Announces each change in a job's state: to its watchers, its log and its status files.

use serde_json::json;
use trawl_model::config::LogLevel;
use trawl_proto::millis;
use trawl_proto::v1::{JobRecord, JobState};
use trawl_runtime::telemetry::{Span, metrics};

use crate::Coordinator;

impl Coordinator {
    pub(crate) fn announce(&self, record: &JobRecord) {
        let (job, spec) = (record.job(), record.spec());
        let files = self.shipper.job_of(record);
        let _trace = Span::of_job(record, &format!("job {}", job.state().name())).enter();
        let log = |level: LogLevel, message: &str| {
            tracing::debug!(target: "Job", job = job.id, collector = job.collector, "{message}");
            if level <= spec.log_level.parse().unwrap_or_default() {
                files.log(&level.to_string(), "Job", message);
            }
        };
        let counters = job.counters.unwrap_or_default();
        match job.state() {
            JobState::Running => {
                // A job that is resumed or adopted has had an orchestrator before.
                if job.orchestrators.is_empty() {
                    metrics::queue_wait(&job.group, record.admitted_ms - job.create_time.map_or(0, millis));
                }
                if let Ok(orchestrator) = self.orchestrator(&job.group) {
                    log(LogLevel::Info, &format!("running under {}", orchestrator.name));
                }
                let range = [job.earliest, job.latest].map(|time| time.map(|time| time.to_string()));
                let args = json!({
                    "collector": job.collector, "mode": job.mode().name(), "earliest": range[0], "latest": range[1],
                    "expression": spec.filter, "output": spec.output, "format": spec.format, "logLevel": spec.log_level,
                    "stateTracking": job.tracks_state, "minTaskSize": spec.min_task_bytes, "maxTaskSize": spec.max_task_bytes,
                });
                files.put("args.json", &args);
            }
            state if state.has_ended() => {
                job.errors.iter().for_each(|error| log(LogLevel::Error, error));
                let (read, delivered) = (counters.events_read, counters.events_delivered);
                log(
                    LogLevel::Info,
                    &format!(
                        "{}: {} items, {read} events read, {delivered} delivered",
                        state.name(),
                        counters.items_read
                    ),
                );
                if !self.is_one_run() && matches!(state, JobState::Failed | JobState::Incomplete) {
                    tracing::warn!(target: "Job", job = job.id, collector = job.collector, "{}: {}", state.name(), job.errors.join("; "));
                }
                files.put("stats.json", &job.stats_json());
            }
            state => log(LogLevel::Info, &state.name()),
        }
        files.put("status.json", &job.to_json());
        self.board.post(&job.id);
    }
}
