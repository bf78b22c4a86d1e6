//! The metrics that have to outlive any process, and so are read from the database.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use trawl_proto::v1::{JobCategory, JobState, TaskState};
use trawl_runtime::telemetry::metrics;

use crate::Store;
use crate::db::{Result, args};

const PERIOD: Duration = Duration::from_secs(15);
/// The queries read every job, so with a long history they rest for this many times their duration.
const REST: u32 = 100;

impl Store {
    /// Keeps the gauges up to date. Never returns.
    pub async fn keep_gauges(&self) {
        loop {
            let began = Instant::now();
            let rest = self.read_gauges().await.map_or(Duration::ZERO, |()| began.elapsed() * REST);
            sleep(rest.clamp(PERIOD, PERIOD * 20)).await;
        }
    }

    async fn read_gauges(&self) -> Result<()> {
        let mut tx = self.db.read().await?;
        let succeeded = JobState::Succeeded as i32;
        let sql = "SELECT grp, collector, MAX(id / 1000 + took_ms) FROM jobs WHERE state = $1 AND category = $2 \
            AND (grp, collector) IN (SELECT grp, collector FROM schedule_terms WHERE until_ms = 0) GROUP BY grp, collector";
        let last_success_ms = tx.rows(sql, args![succeeded, JobCategory::Scheduled as i32]).await?;
        // CROSS keeps SQLite from reading every task.
        let sql = "SELECT grp, collector, COUNT(*) FROM jobs CROSS JOIN tasks \
            WHERE jobs.state <> $1 AND tasks.job = jobs.id AND tasks.state = $2 GROUP BY grp, collector";
        let parked_tasks = tx.rows(sql, args![succeeded, TaskState::Parked as i32]).await?;
        metrics::set_collector_gauges(last_success_ms, parked_tasks);
        Ok(())
    }
}
