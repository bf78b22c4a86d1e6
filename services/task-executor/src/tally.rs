//! Counts an executor's attempts, for the metrics and for a line in its log each minute.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use trawl_runtime::telemetry::metrics;

const PERIOD: Duration = Duration::from_secs(60);

/// The attempts since the last line.
#[derive(Default)]
pub struct Tally {
    started: AtomicU64,
    completed: AtomicU64,
}

impl Tally {
    pub fn started(&self, group: &str) {
        self.started.fetch_add(1, Relaxed);
        metrics::task_started(group);
    }

    pub fn completed(&self, group: &str, outcome: &str) {
        self.completed.fetch_add(1, Relaxed);
        metrics::task_completed(group, outcome);
    }

    /// Never returns.
    pub async fn report(&self, executor: &str, group: &str) {
        loop {
            tokio::time::sleep(PERIOD).await;
            let [started, completed] = [&self.started, &self.completed].map(|count| count.swap(0, Relaxed));
            tracing::info!(target: "Stats", executor, group, tasksStarted = started, tasksCompleted = completed, "the last minute");
        }
    }
}
