//! Starting the waiting jobs that the limits allow.

use async_trait::async_trait;
use trawl_proto::timestamp;
use trawl_proto::v1::{
    Attempt, JobCategory, JobRecord, JobState, Placement, SurveyRequest, SurveyResponse, TaskKind, TaskRecord,
    TaskState,
};

use super::lead::check_fence;
use crate::db::{JobKey, Result, Tx, Write, args};
use crate::state;

/// The failed jobs handed over for resumption at a time.
const DUE_AT_ONCE: usize = 100;

#[async_trait]
impl Write for SurveyRequest {
    type Reply = SurveyResponse;

    async fn apply(&self, tx: &mut Tx) -> Result<SurveyResponse> {
        let group = check_fence(tx, &self.fence).await?;
        let mut active = tx.jobs_where("grp = $1 AND state IN (2, 3)", args![group]).await?;
        while let Some(key) = next_in_line(tx, self, group, &active).await? {
            admit(tx, key).await?;
            active.push((key, tx.job(key).await?.clone()));
        }

        let mut reply = SurveyResponse::default();
        for (key, record) in active {
            if self.with_attempts {
                for key in tx.tasks_in(key, &[TaskState::Running], 0, u32::MAX as usize).await? {
                    let task = tx.task(key).await?.task();
                    let attempt = Attempt { job_id: key.0.to_string(), task: key.1, attempt: task.attempt };
                    reply.attempts.push(Placement { attempt: Some(attempt), executor: task.executor.clone() });
                }
            }
            reply.active.push(record);
        }
        let failed = "grp = $1 AND due_ms > 0 ORDER BY due_ms LIMIT $2";
        for (_, record) in tx.jobs_where(failed, args![group, DUE_AT_ONCE]).await? {
            let due_ms = record.job().resume_time.map_or(0, trawl_proto::millis);
            if due_ms > tx.now_ms {
                reply.next_due_ms = Some(due_ms);
                break;
            }
            reply.due.push(record);
        }
        Ok(reply)
    }
}

/// The first waiting job that the group and its own lane have room for.
async fn next_in_line(
    tx: &mut Tx,
    limits: &SurveyRequest,
    group: &str,
    active: &[(JobKey, JobRecord)],
) -> Result<Option<JobKey>> {
    let count = |category| active.iter().filter(|(_, record)| record.job().category() == category).count();
    let system = count(JobCategory::System);
    let category = match (active.len() - system < limits.job_limit as usize, system < limits.system_limit as usize) {
        (true, true) => "",
        (true, false) => "AND category <> 4",
        (false, true) => "AND category = 4",
        (false, false) => return Ok(None),
    };
    let scheduled = active.len() - system - count(JobCategory::Adhoc);
    // Only ad hoc and system jobs have priority 0.
    let lowest_priority = if scheduled < limits.scheduled_limit as usize { u32::MAX } else { 0 };
    let only = limits.only_jobs.iter().map(|id| Ok(JobKey::parse(id)?.0.to_string())).collect::<Result<Vec<_>>>()?;
    let only = if only.is_empty() { String::new() } else { format!("AND id IN ({})", only.join(",")) };
    let condition = format!(
        "grp = $1 AND state = 1 AND priority <= $2 {category} {only} AND (lane = '' OR holding = 1 OR lane_limit > \
            (SELECT COUNT(*) FROM jobs AS other WHERE other.grp = $1 AND other.lane = jobs.lane AND other.holding = 1)) \
        ORDER BY priority, id LIMIT 1"
    );
    Ok(tx.jobs_where(&condition, args![group, lowest_priority]).await?.pop().map(|found| found.0))
}

/// The first time, this freezes the collector's state, which the job ahead may only just have moved.
async fn admit(tx: &mut Tx, key: JobKey) -> Result<()> {
    let now_ms = tx.now_ms;
    let record = tx.job_mut(key).await?;
    record.admitted_ms = now_ms;
    let job = record.job_mut();
    job.set_state(JobState::Running);
    if job.start_time.is_some() {
        return Ok(());
    }
    job.start_time = Some(timestamp(now_ms));
    let (group, collector) = (job.group.clone(), job.collector.clone());
    if job.tracks_state {
        let frozen = state::freeze(tx, &group, &collector).await?;
        tx.job_mut(key).await?.frozen = Some(frozen);
    }
    let mut discover = TaskRecord::default();
    discover.task_mut().set_kind(TaskKind::Discover);
    tx.add_task(key, discover).await
}
