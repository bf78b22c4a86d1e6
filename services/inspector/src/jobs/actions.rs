//! What can be done to a job, or to several at once.

use std::sync::Arc;

use futures::future::join_all;
use maud::{Html, html};
use tonic::Status;
use trawl_proto::v1::*;
use trawl_runtime::request::invalid;

use crate::view::{Notice, words};
use crate::visit::{Answer, Visit};

/// Twice what a page can select.
const MAX_AT_ONCE: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Pause,
    Resume,
    Stop,
    Retry,
    Rerun,
    Keep,
    Release,
    DeleteArtifacts,
}

use Action::{DeleteArtifacts, Keep, Pause, Release, Rerun, Resume, Retry, Stop};

impl Action {
    const ALL: [Self; 8] = [Pause, Resume, Retry, Rerun, Keep, Release, Stop, DeleteArtifacts];

    /// What its button says and sends, and what a job is afterwards.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Pause => ("Pause", "paused"),
            Resume => ("Resume", "resumed"),
            Stop => ("Stop", "stopped"),
            Retry => ("Retry failed tasks", "resumed"),
            Rerun => ("Rerun", "started"),
            Keep => ("Keep", "kept from the reaper"),
            Release => ("Release", "released to the reaper"),
            DeleteArtifacts => ("Delete artifacts", "cleared of artifacts"),
        }
    }

    fn warning(self) -> Option<&'static str> {
        match self {
            Stop => Some("Stop for good? What has been delivered stays, and state does not move."),
            Rerun => Some("Collect this job's whole range again? Its events are delivered a second time."),
            DeleteArtifacts => Some("Delete this job's logs and files? The job stays listed."),
            _ => None,
        }
    }

    fn suits(self, job: &Job) -> bool {
        let (state, tasks) = (job.state(), job.tasks.unwrap_or_default());
        let is_over = state.has_ended() && job.resume_time.is_none();
        let has_artifacts = job.reap_time.is_none() && state != JobState::Skipped;
        let can_run = job.mode() != JobMode::Preview;
        match self {
            Pause => can_run && matches!(state, JobState::Waiting | JobState::Running),
            Resume => {
                state == JobState::Paused || (can_run && state == JobState::Failed && tasks.failed + tasks.parked == 0)
            }
            Stop => !is_over,
            Retry => {
                can_run && matches!(state, JobState::Failed | JobState::Incomplete) && tasks.failed + tasks.parked > 0
            }
            Rerun => can_run && is_over && job.category() != JobCategory::System,
            Keep => is_over && has_artifacts && !job.keep,
            Release => job.keep,
            DeleteArtifacts => is_over && has_artifacts,
        }
    }

    /// For a form that posts to the list of jobs, with a `job` field for each.
    pub fn button(self) -> Html {
        let (label, is_loss) = (self.words().0, matches!(self, Stop | DeleteArtifacts));
        html! {
            button.danger[is_loss].primary[self == Retry] name="action" value=(label) data-confirm=[self.warning()] {
                (label)
            }
        }
    }

    /// Returns the job as it is afterwards, or the new one.
    async fn apply(self, visit: &Visit, job_id: &str) -> Result<Option<Job>, Status> {
        let (mut jobs, job_id, request_id) = (visit.api.jobs(), job_id.to_owned(), String::new());
        Ok(match self {
            Pause => jobs.pause_job(PauseJobRequest { job_id, request_id }).await?.into_inner().job,
            Resume => jobs.resume_job(ResumeJobRequest { job_id, request_id }).await?.into_inner().job,
            Stop => jobs.cancel_job(CancelJobRequest { job_id, request_id }).await?.into_inner().job,
            Retry => jobs.retry_job(RetryJobRequest { job_id, request_id }).await?.into_inner().job,
            Rerun => jobs.rerun_job(RerunJobRequest { job_id, request_id }).await?.into_inner().job,
            Keep | Release => {
                jobs.keep_job(KeepJobRequest { job_id, request_id, release: self == Release }).await?.into_inner().job
            }
            DeleteArtifacts => {
                let request = DeleteArtifactsRequest { job_id, request_id };
                visit.api.artifacts().delete_artifacts(request).await?.into_inner().job
            }
        })
    }
}

/// The buttons that suit a job as it stands.
pub fn buttons(visit: &Visit, job: &Job) -> Html {
    html! {
        @if visit.may(Role::Operator) {
            form.actions method="post" action=(visit.link(&["jobs"])) {
                input type="hidden" name="job" value=(job.id);
                @for action in Action::ALL { @if action.suits(job) { (action.button()) } }
            }
        }
    }
}

pub async fn perform(visit: Arc<Visit>) -> Answer {
    let action = Action::ALL.into_iter().find(|action| action.words().0 == visit.fields.text("action"));
    let action = action.ok_or_else(|| invalid("action", "is not one that a job has"))?;
    let ids: Vec<_> = visit.fields.all("job").collect();
    if !(1..=MAX_AT_ONCE).contains(&ids.len()) {
        return Err(Status::invalid_argument(format!("Select from 1 to {MAX_AT_ONCE} jobs first.")));
    }
    let outcomes = join_all(ids.iter().map(|id| action.apply(&visit, id))).await;
    if let (Rerun, [Ok(Some(new))]) = (action, &outcomes[..]) {
        return Ok(visit.go(&["jobs", &new.id]));
    }
    let done = outcomes.iter().flatten().count() as u64;
    if done > 0 {
        visit.tell(Notice::good(format!("{} {}.", words::count(done, "job"), action.words().1)));
    }
    let refusals: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).map(Status::message).collect();
    if !refusals.is_empty() {
        visit.tell(Notice::bad(refusals.join("\n")));
    }
    Ok(visit.back())
}
