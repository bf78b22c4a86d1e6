//! Ending attempts and starting new ones.

use std::collections::BTreeSet;

use async_trait::async_trait;
use trawl_proto::v1::{
    AdvanceRequest, AdvanceResponse, Assignment, Attempt, AttemptEnd, Claim, JobState, Outcome, TaskState,
};

use super::lead::check_fence;
use super::rules;
use crate::db::{Error, JobKey, Result, TaskKey, Tx, Write, args};
use crate::{lake, ledger};

#[async_trait]
impl Write for AdvanceRequest {
    type Reply = AdvanceResponse;

    fn tasks(&self) -> Vec<TaskKey> {
        self.ends.iter().filter_map(|end| TaskKey::of(&end.attempt).ok()).map(|(key, _)| key).collect()
    }

    async fn apply(&self, tx: &mut Tx) -> Result<AdvanceResponse> {
        check_fence(tx, &self.fence).await?;
        let mut reply = AdvanceResponse::default();
        let mut touched = BTreeSet::new();
        for end in &self.ends {
            match end_attempt(tx, end).await {
                // An executor that was frozen may report on a job that has since been deleted.
                Err(Error::Refused(status)) if status.code() == tonic::Code::NotFound => {}
                job => drop(touched.insert(job?)),
            }
        }
        for claim in &self.claims {
            let key = JobKey::parse(&claim.job_id)?;
            reply.assignments.extend(assign(tx, key, claim, &self.orchestrator).await?);
            touched.insert(key);
        }
        for key in touched {
            reply.jobs.push(tx.job(key).await?.clone());
        }
        Ok(reply)
    }
}

async fn end_attempt(tx: &mut Tx, end: &AttemptEnd) -> Result<JobKey> {
    let (key, attempt) = TaskKey::of(&end.attempt)?;
    if !rules::is_current(tx.task(key).await?, attempt) {
        return Ok(key.0);
    }
    if end.settled || end.outcome() == Outcome::Done {
        lake::show(tx, key).await?;
    }
    let now_ms = tx.now_ms;
    tx.change_task(key, |task, job| rules::end_attempt(task, job, end, now_ms)).await?;
    match tx.task(key).await?.state() {
        TaskState::Done if key.1 == 0 => drop(tx.run("DELETE FROM job_items WHERE job = $1", args![key.0]).await?),
        TaskState::Parked => ledger::open_gap(tx, key).await?,
        _ => {}
    }
    Ok(key.0)
}

/// Unsettled tasks go first, since their files are waiting to be published.
async fn assign(tx: &mut Tx, key: JobKey, claim: &Claim, orchestrator: &str) -> Result<Vec<Assignment>> {
    let record = tx.job(key).await?;
    let (counts, revision) = (record.job().tasks.unwrap_or_default(), record.revision);
    let settle_only = record.job().state() == JobState::Stopping;
    let wanted = claim.executors.len().min(record.claimable() as usize);
    let unsettled = wanted.min(counts.unsettled as usize);
    let mut tasks = Vec::new();
    for (state, count) in [(TaskState::Unsettled, unsettled), (TaskState::Pending, wanted - unsettled)] {
        if count > 0 {
            tasks.extend(tx.tasks_in(key, &[state], 0, count).await?);
        }
    }
    let now_ms = tx.now_ms;
    let mut assignments = Vec::with_capacity(tasks.len());
    for (key, executor) in tasks.into_iter().zip(&claim.executors) {
        let record = tx.change_task(key, |task, job| {
            rules::claim(task, executor, now_ms);
            if job.spec().worker_affinity {
                job.pinned_executor.clone_from(executor);
            }
            if job.job().orchestrators.last().is_none_or(|last| last != orchestrator) {
                job.job_mut().orchestrators.push(orchestrator.to_owned());
            }
            task.clone()
        });
        let record = record.await?;
        let attempt = Attempt { job_id: claim.job_id.clone(), task: key.1, attempt: record.task().attempt };
        assignments.push(Assignment { attempt: Some(attempt), record: Some(record), revision, settle_only });
    }
    Ok(assignments)
}
