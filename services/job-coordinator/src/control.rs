//! Creating, stopping and resuming jobs: a change in the store, and a word to the orchestrator.

use std::pin::pin;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use tonic::Status;
use trawl_model::config::Group;
use trawl_proto::v1::change_job_request::{Change, Resume, Stop};
use trawl_proto::v1::{ChangeJobRequest, CreateJobsRequest, Job, JobRecord, JobState, NewJob};
use trawl_runtime::telemetry::Span;

use crate::orchestrator::Message;
use crate::{Coordinator, ending, spec};

/// How long a call waits for a stopping job's tasks to checkpoint.
const SETTLING: Duration = Duration::from_secs(10);

pub fn stop(state: JobState, reason: &str) -> Change {
    Change::Stop(Stop { state: state.into(), reason: reason.to_owned() })
}

impl Coordinator {
    /// Returns the job, and the one that holds its lane.
    pub(crate) async fn create(
        &self,
        mut new: NewJob,
        request_id: String,
    ) -> Result<(JobRecord, Option<JobRecord>), Status> {
        let span = Span::start("create job");
        new.spec.iter_mut().for_each(|spec| spec.trace = span.text());
        let mut created =
            self.peers.job_store().create_jobs(CreateJobsRequest { jobs: vec![new], request_id }).await?.into_inner();
        Ok((created.jobs.pop().unwrap_or_default(), created.ahead))
    }

    /// Has the job started as soon as it may be. `limits` are those of a run's own objects.
    pub(crate) fn attend(&self, job: &Job, limits: Option<Group>) {
        match self.orchestrator(&job.group) {
            Ok(orchestrator) if self.is_one_run() => orchestrator.send(Message::Attend(job.id.clone(), limits)),
            _ => self.wake(&job.group),
        }
    }

    pub(crate) async fn change(&self, job_id: &str, request_id: &str, change: Change) -> Result<Job, Status> {
        let moves = matches!(change, Change::Stop(_) | Change::Resume(_));
        let request = ChangeJobRequest {
            job_id: job_id.to_owned(),
            request_id: request_id.to_owned(),
            fence: None,
            change: Some(change),
        };
        let record = self.peers.job_store().change_job(request).await?.into_inner().record.unwrap_or_default();
        if moves {
            // The orchestrator announces active jobs.
            if !record.job().state().is_active() {
                self.announce(&record);
            }
            self.attend(record.job(), None);
        }
        Ok(record.job.unwrap_or_default())
    }

    /// The job once it is no longer stopping, or as it is if that takes too long.
    async fn settled(&self, job_id: &str) -> Result<JobRecord, Status> {
        let record = self.record(job_id).await?;
        if record.job().state() != JobState::Stopping || self.orchestrator(&record.job().group).is_err() {
            return Ok(record);
        }
        let mut states = pin!(
            self.watch(job_id.to_owned())
                .try_skip_while(|job| std::future::ready(Ok(job.state() == JobState::Stopping)))
        );
        let _ = tokio::time::timeout(SETTLING, states.next()).await;
        self.record(job_id).await
    }

    pub(crate) async fn stop(&self, job_id: &str, request_id: &str, state: JobState) -> Result<Option<Job>, Status> {
        let job = self.change(job_id, request_id, stop(state, "")).await?;
        // A job that is idle can be cancelled where no orchestrator runs.
        if job.state() == JobState::Stopping && self.orchestrator(&job.group).is_err() {
            let record = self.record(job_id).await?;
            if record.leaves_fingerprints() && record.is_ready_to_finish() {
                ending::finish(self, None, &record).await?;
            }
        }
        Ok(self.settled(job_id).await?.job)
    }

    pub(crate) async fn resume(&self, job_id: &str, request_id: &str, parked: bool) -> Result<Option<Job>, Status> {
        let current = self.plan_resumption(&self.settled(job_id).await?).await?;
        self.change(job_id, request_id, Change::Resume(Resume { current, parked })).await.map(Some)
    }

    /// Resumes the failed job that `new` has to wait for. If that came from an earlier run of the same command,
    /// the current configuration is `new`'s.
    pub(crate) async fn clear_the_way(&self, ahead: &Job, new: NewJob) -> Result<Job, Status> {
        let record = self.settled(&ahead.id).await?;
        if record.job().state() != JobState::Failed {
            self.attend(record.job(), None);
            return Ok(record.job.unwrap_or_default());
        }
        let current = if record.spec().inline
            && (self.is_one_run() || new.spec.as_ref().is_some_and(|spec| spec.output == record.spec().output))
        {
            Some(spec::resumption(&record, new))
        } else {
            self.plan_resumption(&record).await?
        };
        self.change(&ahead.id, "", Change::Resume(Resume { current, parked: false })).await
    }
}
