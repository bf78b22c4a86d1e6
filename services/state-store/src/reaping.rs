//! Which jobs lose their artifacts, and which are forgotten. The artifact service removes the files.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use async_trait::async_trait;
use tonic::Status;
use trawl_proto::v1::reap_store_service_server::ReapStoreService;
use trawl_proto::v1::*;
use trawl_proto::{millis, timestamp};

use crate::db::{Arg, JobKey, Result, Tx, Write, args};
use crate::grpc::serve;

/// The jobs that one transaction takes for each reason. Other writes wait for it.
const AT_ONCE: usize = 200;
const TASKS_AT_ONCE: u32 = 20_000;

serve!(ReapStoreService
    writes {
        reap_due(ReapDueRequest),
        reap_job(ReapJobRequest),
    }
    reads {
        list_reap_groups(ListReapGroupsRequest) -> ListReapGroupsResponse = |_, tx, _request| {
            let names: Vec<(String,)> = tx.rows("SELECT name FROM worker_groups ORDER BY name", args![]).await?;
            ListReapGroupsResponse { groups: names.into_iter().map(|(name,)| name).collect() }
        },
        find_reaped(FindReapedRequest) -> FindReapedResponse = |_, tx, request| {
            FindReapedResponse { job_ids: without_artifacts(tx, request.job_ids).await? }
        },
    }
);

fn is_over(job: &Job) -> bool {
    job.state().has_ended() && job.resume_time.is_none()
}

/// A job's `expire_ms`, `counted_ms`, `task_logs` and `reaped_end_ms`. All are 0 while the reaper must leave it alone.
pub fn columns(record: &JobRecord) -> Vec<Arg> {
    let (job, spec) = (record.job(), record.spec());
    let (tasks, end_ms) = (job.tasks.unwrap_or_default(), job.end_time.map_or(0, millis));
    let is_failed_retry = record.state_moved && job.state() == JobState::Failed;
    // A preview delivers nothing, so its parked task is no gap.
    let has_gap = (tasks.parked > 0 || is_failed_retry) && job.mode() != JobMode::Preview;
    if !is_over(job) || job.keep || has_gap {
        args![0, 0, 0, 0]
    } else if job.reap_time.is_some() || job.state() == JobState::Skipped {
        args![0, 0, 0, end_ms]
    } else {
        let counted_ms = if spec.ignore_group_jobs_limit { 0 } else { end_ms };
        args![end_ms.saturating_add_unsigned(spec.ttl_ms), counted_ms, tasks.total(), 0]
    }
}

fn keys(ids: &[String]) -> Result<Vec<Arg>> {
    ids.iter().map(|id| Ok(JobKey::parse(id)?.into())).collect()
}

/// Those of `ids` that are reaped or deleted.
async fn without_artifacts(tx: &mut Tx, mut ids: Vec<String>) -> Result<Vec<String>> {
    tx.flush().await?;
    let mut alive = HashSet::new();
    for (record,) in tx.among::<(Vec<u8>,)>("SELECT record FROM jobs WHERE id IN (…)", args![], keys(&ids)?).await? {
        let record: JobRecord = prost::Message::decode(record.as_slice())?;
        alive.extend(record.job.filter(|job| job.reap_time.is_none()).map(|job| job.id));
    }
    ids.retain(|id| !alive.contains(id));
    Ok(ids)
}

async fn mark(tx: &mut Tx, jobs: Vec<(JobKey, String)>) -> Result<()> {
    let (now, mut rows) = (timestamp(tx.now_ms), Vec::new());
    for (key, reason) in jobs {
        let job = tx.job_mut(key).await?.job_mut();
        rows.push(args![&job.group, key, &reason]);
        (job.reap_time, job.reap_reason) = (Some(now), reason);
    }
    tx.insert("INSERT INTO removals VALUES … ON CONFLICT (grp, job) DO UPDATE SET reason = excluded.reason", rows).await
}

async fn strike_removals(tx: &mut Tx, group: &str, ids: &[String]) -> Result<()> {
    tx.among::<(i64,)>("DELETE FROM removals WHERE grp = $1 AND job IN (…)", args![group], keys(ids)?).await.map(drop)
}

#[async_trait]
impl Write for ReapDueRequest {
    type Reply = ReapDueResponse;

    async fn apply(&self, tx: &mut Tx) -> Result<ReapDueResponse> {
        let (group, now_ms) = (&self.group, tx.now_ms);
        tx.flush().await?;
        strike_removals(tx, group, &self.removed).await?;
        tx.among::<(i64,)>("UPDATE jobs SET task_logs = 0 WHERE id IN (…)", args![], keys(&self.thinned)?).await?;

        let expired = "grp = $1 AND expire_ms > 0 AND expire_ms <= $2 ORDER BY expire_ms LIMIT $3";
        let expired = tx.jobs_where(expired, args![group, now_ms, AT_ONCE]).await?.into_iter().map(|(key, record)| {
            (key, format!("the collector's ttl of {:?} had passed", Duration::from_millis(record.spec().ttl_ms)))
        });
        mark(tx, expired.collect()).await?;
        let surplus = "grp = $1 AND counted_ms > 0 ORDER BY counted_ms DESC, id DESC LIMIT $2 OFFSET $3";
        let surplus = tx.jobs_where(surplus, args![group, AT_ONCE, self.job_limit]).await?;
        let why = format!("the group keeps those of {} finished jobs (finishedJobArtifactsLimit)", self.job_limit);
        mark(tx, surplus.into_iter().map(|(key, _)| (key, why.clone())).collect()).await?;

        let mut reply = ReapDueResponse { forgotten: forget(tx, self).await?, ..Default::default() };
        let pending = "SELECT job, reason FROM removals WHERE grp = $1 ORDER BY job LIMIT $2";
        let pending: Vec<(i64, String)> = tx.rows(pending, args![group, 2 * AT_ONCE]).await?;
        let mut pending: HashMap<_, _> =
            pending.into_iter().map(|(job, reason)| (JobKey(job).to_string(), reason)).collect();
        for id in without_artifacts(tx, pending.keys().cloned().collect()).await? {
            reply.remove.extend(pending.remove_entry(&id));
        }
        // The rest have been resumed since they were marked, and are writing logs again.
        strike_removals(tx, group, &pending.into_keys().collect::<Vec<_>>()).await?;

        let crowded = "grp = $1 AND task_logs > 0 AND task_logs > $2 LIMIT $3";
        for (key, record) in tx.jobs_where(crowded, args![group, self.task_limit, 10 * AT_ONCE]).await? {
            if record.job().end_time.map_or(0, millis).saturating_add_unsigned(self.task_grace_ms) <= now_ms {
                reply.thin.push(key.to_string());
            }
        }
        Ok(reply)
    }
}

/// Deletes some of the jobs that have no artifacts and are past their history.
async fn forget(tx: &mut Tx, request: &ReapDueRequest) -> Result<u32> {
    let old = "grp = $1 AND reaped_end_ms > 0 AND reaped_end_ms <= $2 ORDER BY reaped_end_ms LIMIT $3";
    let before_ms = tx.now_ms.saturating_sub_unsigned(request.history_ms);
    let (mut keys, mut tasks) = (Vec::new(), 0);
    for (key, record) in tx.jobs_where(old, args![&request.group, before_ms, AT_ONCE]).await? {
        if tasks < TASKS_AT_ONCE {
            tasks += record.job().tasks.unwrap_or_default().total();
            keys.push(key);
        }
    }
    tx.delete_jobs(&keys).await?;
    Ok(keys.len() as u32)
}

#[async_trait]
impl Write for ReapJobRequest {
    type Reply = ReapJobResponse;

    fn request_id(&self) -> &str {
        &self.request_id
    }

    async fn apply(&self, tx: &mut Tx) -> Result<ReapJobResponse> {
        let key = JobKey::parse(&self.job_id)?;
        let job = tx.job(key).await?.job();
        if !is_over(job) {
            return Err(Status::failed_precondition(format!("job {key} is not over: cancel it first")).into());
        }
        if job.reap_time.is_none() {
            mark(tx, vec![(key, "a user deleted them".into())]).await?;
        }
        Ok(ReapJobResponse { job: tx.job(key).await?.job.clone() })
    }
}
