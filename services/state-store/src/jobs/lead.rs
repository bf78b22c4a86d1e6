//! Epochs: one orchestrator for each group, and what it does with the jobs that it finds.

use async_trait::async_trait;
use tonic::Status;
use trawl_proto::v1::{Fence, JobCategory, JobMode, JobState, LeadRequest, LeadResponse, Takeover};

use super::rules;
use crate::db::{Result, Tx, Write, args};

/// Refuses an orchestrator that another has replaced. Returns its group.
pub async fn check_fence<'a>(tx: &mut Tx, fence: &'a Option<Fence>) -> Result<&'a str> {
    let fence = fence.as_ref().ok_or_else(|| Status::invalid_argument("no fence is given"))?;
    if !tx.epochs.contains_key(&fence.group) {
        let row: Option<(i64,)> =
            tx.row("SELECT epoch FROM worker_groups WHERE name = $1", args![&fence.group]).await?;
        tx.epochs.insert(fence.group.clone(), row.map_or(0, |(epoch,)| epoch as u64));
    }
    match tx.epochs[&fence.group] {
        epoch if epoch == fence.epoch => Ok(&fence.group),
        epoch => Err(Status::aborted(format!("group {} is at epoch {epoch}, not {}", fence.group, fence.epoch)).into()),
    }
}

#[async_trait]
impl Write for LeadRequest {
    type Reply = LeadResponse;

    async fn apply(&self, tx: &mut Tx) -> Result<LeadResponse> {
        let sql = "INSERT INTO worker_groups VALUES ($1, 1) \
            ON CONFLICT (name) DO UPDATE SET epoch = worker_groups.epoch + 1 RETURNING epoch";
        let epoch = tx.row(sql, args![&self.group]).await?.map_or(0, |(epoch,): (i64,)| epoch as u64);
        tx.epochs.insert(self.group.clone(), epoch);
        let takeover = self.takeover();
        if takeover != Takeover::Unspecified {
            // Whoever was renewing a token died with the last process.
            tx.run("UPDATE credentials SET turn_until_ms = 0 WHERE grp = $1", args![&self.group]).await?;
        }
        let now_ms = tx.now_ms;
        let live = "grp = $1 AND state IN (1, 2) AND (state = 2 OR priority = 0)";
        for (key, record) in tx.jobs_where(live, args![&self.group]).await? {
            let (job, spec) = (record.job(), record.spec());
            let goes_on = match takeover {
                // A preview's caller was connected to the last orchestrator.
                _ if job.mode() == JobMode::Preview => false,
                Takeover::Unspecified => true,
                Takeover::Boot => spec.resumable || spec.resume_on_boot,
                Takeover::OneRun => false,
            };
            if !goes_on {
                let never_ran = job.start_time.is_none() && job.category() == JobCategory::Adhoc;
                let target = if never_ran { JobState::Cancelled } else { JobState::Failed };
                rules::stop(tx.job_mut(key).await?, target, "interrupted: Trawl stopped before the job ended", now_ms)?;
            }
        }
        Ok(LeadResponse { fence: Some(Fence { group: self.group.clone(), epoch }) })
    }
}
