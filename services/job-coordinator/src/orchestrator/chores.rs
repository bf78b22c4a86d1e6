//! What an orchestrator does beside its loop, so that dispatch never waits for it: finishing jobs, timing them
//! out and resuming failed ones.

use std::time::Duration;

use tonic::{Code, Status};
use trawl_proto::now_ms;
use trawl_proto::v1::change_job_request::{Change, Resume};
use trawl_proto::v1::{ChangeJobRequest, Fence, JobRecord, JobState};
use trawl_runtime::telemetry::Span;
use trawl_runtime::watch_config;

use super::{Handle, Message, Orchestrator};
use crate::Coordinator;
use crate::control::stop;
use crate::ending::finish;

/// The pause before a chore that failed is tried again.
const RETRY: Duration = Duration::from_millis(500);

/// When a running job has had its time.
pub fn deadline_ms(record: &JobRecord) -> Option<i64> {
    let timeout_ms = record.spec().timeout_ms;
    (timeout_ms > 0 && record.job().state() == JobState::Running)
        .then(|| record.admitted_ms.saturating_add_unsigned(timeout_ms))
}

impl Orchestrator {
    pub(super) fn start_chores(&mut self) {
        let now_ms = now_ms();
        let is_late = |record: &JobRecord| deadline_ms(record).is_some_and(|deadline| deadline <= now_ms);
        let due = self.jobs.iter().filter(|(id, job)| {
            (job.record.is_ready_to_finish() || is_late(&job.record)) && !self.in_chores.contains(*id)
        });
        for record in due.map(|(_, job)| job.record.clone()).collect::<Vec<_>>() {
            let (coordinator, fence) = (self.coordinator.clone(), self.fence.clone());
            self.chore(record.job().id.clone(), async move {
                if record.is_ready_to_finish() {
                    return Span::of_job(&record, "finish job").cover(finish(&coordinator, Some(fence), &record)).await;
                }
                let reason = format!("timed out after {} s", record.spec().timeout_ms as f64 / 1000.0);
                change(&coordinator, fence, &record, stop(JobState::Failed, &reason)).await
            });
        }
    }

    pub(super) fn resume(&mut self, record: JobRecord) {
        let (coordinator, fence) = (self.coordinator.clone(), self.fence.clone());
        self.chore(record.job().id.clone(), async move {
            let current = match coordinator.plan_resumption(&record).await {
                Err(status) if status.code() == Code::InvalidArgument => None,
                current => current?,
            };
            change(&coordinator, fence, &record, Change::Resume(Resume { current, parked: false })).await
        });
    }

    /// A job has one chore at a time.
    fn chore(&mut self, job_id: String, work: impl Future<Output = Result<(), Status>> + Send + 'static) {
        if self.in_chores.insert(job_id.clone()) {
            let coordinator = self.coordinator.clone();
            self.chores.spawn(async move {
                if let Err(status) = work.await {
                    if coordinator.gives_up_on(&status) {
                        return Err(status);
                    }
                    tracing::warn!(job = job_id, "will try again: {}", status.message());
                    tokio::time::sleep(RETRY).await;
                }
                Ok(job_id)
            });
        }
    }

    /// Whether or not it worked, the next survey shows what is left to do.
    pub(super) fn chore_ended(
        &mut self,
        done: Result<Result<String, Status>, tokio::task::JoinError>,
    ) -> Result<(), Status> {
        self.in_chores.remove(&done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))?);
        self.needs_survey = true;
        Ok(())
    }
}

async fn change(coordinator: &Coordinator, fence: Fence, record: &JobRecord, change: Change) -> Result<(), Status> {
    let request = ChangeJobRequest {
        job_id: record.job().id.clone(),
        fence: Some(fence),
        change: Some(change),
        ..Default::default()
    };
    coordinator.peers.job_store().change_job(request).await.map(drop)
}

/// Follows the configuration: the group's limits may have changed, and its collectors need preparing.
pub async fn wake_on_config(coordinator: &Coordinator, orchestrator: &Handle) -> ! {
    if !coordinator.is_one_run() {
        let mut versions = watch_config(coordinator.peers.store.clone());
        while versions.changed().await.is_ok() {
            orchestrator.send(Message::Wake);
            if let Ok(stored) = coordinator.configs.current(&orchestrator.fence.group).await {
                let _ = tokio::task::spawn_blocking(move || stored.prepare_schedules()).await;
            }
        }
    }
    std::future::pending().await
}
