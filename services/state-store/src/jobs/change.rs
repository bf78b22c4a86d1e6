//! Job control: stop, resume, keep and delete.

use async_trait::async_trait;
use tonic::Status;
use trawl_proto::v1::change_job_request::{Change, Resume};
use trawl_proto::v1::{ChangeJobRequest, ChangeJobResponse, JobMode, JobState, TaskRecord, TaskState};

use super::lead::check_fence;
use super::{create, rules};
use crate::db::{JobKey, Result, Tx, Write};

/// Tasks revived with one query.
const PAGE: usize = 1000;

#[async_trait]
impl Write for ChangeJobRequest {
    type Reply = ChangeJobResponse;

    fn request_id(&self) -> &str {
        &self.request_id
    }

    async fn apply(&self, tx: &mut Tx) -> Result<ChangeJobResponse> {
        if self.fence.is_some() {
            check_fence(tx, &self.fence).await?;
        }
        let (key, now_ms) = (JobKey::parse(&self.job_id)?, tx.now_ms);
        match self.change.as_ref().ok_or_else(|| Status::invalid_argument("no change is given"))? {
            Change::Stop(stop) => {
                rules::stop(tx.job_mut(key).await?, stop.state(), &stop.reason, now_ms)?;
                if stop.state() == JobState::Cancelled {
                    settle_cancelled(tx, key, &[TaskState::Failed]).await?;
                }
            }
            // An orchestrator resumes a failed job, unless a user has paused or cancelled it meanwhile.
            Change::Resume(_) if self.fence.is_some() && tx.job(key).await?.job().resume_time.is_none() => {}
            Change::Resume(how) => resume(tx, key, how).await?,
            Change::Keep(keep) => tx.job_mut(key).await?.job_mut().keep = *keep,
            Change::Delete(_) => return delete(tx, key).await,
        }
        Ok(ChangeJobResponse { record: Some(tx.job(key).await?.clone()) })
    }
}

/// Revives the tasks in `states` that `which` accepts.
async fn revive(tx: &mut Tx, key: JobKey, states: &[TaskState], which: fn(&TaskRecord) -> bool) -> Result<()> {
    let mut from = 0;
    loop {
        let tasks = tx.tasks_in(key, states, from, PAGE).await?;
        let Some(last) = tasks.last() else { return Ok(()) };
        from = last.1 + 1;
        for task in tasks {
            if which(tx.task(task).await?) {
                tx.change_task(task, |task, _| rules::revive(task)).await?;
            }
        }
    }
}

/// Has a cancelled job publish what it has checkpointed, since no later job reads that again. Says whether it has any.
async fn settle_cancelled(tx: &mut Tx, key: JobKey, states: &[TaskState]) -> Result<bool> {
    revive(tx, key, states, rules::holds_files).await?;
    let record = tx.job_mut(key).await?;
    let has_any = record.job().tasks.is_some_and(|tasks| tasks.unsettled > 0);
    if has_any {
        rules::begin_stopping(record, JobState::Cancelled);
    }
    Ok(has_any)
}

async fn resume(tx: &mut Tx, key: JobKey, how: &Resume) -> Result<()> {
    let is_cancelled = tx.job(key).await?.job().state() == JobState::Cancelled;
    if is_cancelled && how.parked && settle_cancelled(tx, key, &[TaskState::Parked]).await? {
        reconfigure(tx, key, how).await?;
        let record = tx.job_mut(key).await?;
        rules::resume(record);
        rules::begin_stopping(record, JobState::Cancelled);
        return Ok(());
    }
    let job = tx.job(key).await?.job();
    let refusal = match job.state() {
        _ if job.mode() == JobMode::Preview => "is a preview",
        JobState::Waiting | JobState::Running if !how.parked => return Ok(()),
        JobState::Paused | JobState::Failed => "",
        JobState::Incomplete if how.parked && job.tasks.unwrap_or_default().parked > 0 => "",
        JobState::Incomplete if !how.parked => "has only parked tasks left: retry it",
        JobState::Waiting | JobState::Running | JobState::Stopping => "has not stopped yet",
        _ => "has nothing left to run",
    };
    if !refusal.is_empty() {
        return Err(Status::failed_precondition(format!("job {key} {refusal}")).into());
    }
    let states: &[_] = if how.parked { &[TaskState::Failed, TaskState::Parked] } else { &[TaskState::Failed] };
    revive(tx, key, states, |_| true).await?;
    reconfigure(tx, key, how).await?;
    rules::resume(tx.job_mut(key).await?);
    Ok(())
}

async fn reconfigure(tx: &mut Tx, key: JobKey, how: &Resume) -> Result<()> {
    if let Some(current) = &how.current {
        let snapshot = create::keep_snapshots(tx, &[current]).await?.remove(0);
        let record = tx.job_mut(key).await?;
        record.spec = current.spec.clone();
        let replaced = std::mem::replace(&mut record.snapshot, snapshot);
        tx.release_snapshots([replaced].into()).await?;
    }
    Ok(())
}

async fn delete(tx: &mut Tx, key: JobKey) -> Result<ChangeJobResponse> {
    let record = tx.job(key).await?.clone();
    if !record.job().state().has_ended() || record.job().resume_time.is_some() {
        return Err(Status::failed_precondition(format!("job {key} is not over: cancel it first")).into());
    }
    tx.delete_jobs(&[key]).await?;
    Ok(ChangeJobResponse { record: Some(record) })
}
