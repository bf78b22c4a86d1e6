//! `trawl job`.

use trawl_proto::v1::*;

use super::follow::{follow, verdict};
use super::job_list::{List, list_tasks};
use super::summary::summary;
use super::{Global, print};
use crate::connection::{Connection, request_id};
use crate::executor_args::ExecutorArgs;
use crate::say;

/// List, inspect and control jobs
#[derive(clap::Subcommand)]
pub enum JobCommand {
    /// List jobs, newest first
    List(List),
    /// Show one job
    Show {
        /// The job's id
        id: String,
        /// List its tasks instead
        #[arg(long)]
        tasks: bool,
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Follow a job until it ends
    Watch {
        /// The job's id
        id: String,
        /// Print the job as JSON each time that it changes
        #[arg(long)]
        json: bool,
    },
    /// Print a job's log and its tasks' logs, in order of time
    Logs(super::logs::Logs),
    /// List, print, download or delete a job's files
    Artifacts(super::artifacts::Artifacts),
    /// Checkpoint a job and hold it
    Pause {
        /// The job's id
        id: String,
    },
    /// Let a paused or failed job go on from its checkpoints
    Resume(Start),
    /// End a job for good
    Cancel {
        /// The job's id
        id: String,
    },
    /// Start a new job over the same range, without touching state
    Rerun(Start),
    /// Run only a job's failed and parked tasks again
    Retry(Start),
    /// Keep a job's artifacts from the reaper
    Keep {
        /// The job's id
        id: String,
        /// Let the reaper have them again
        #[arg(long)]
        release: bool,
    },
    /// Remove an ended job and its artifacts
    Delete {
        /// The job's id
        id: String,
    },
}

/// A job to set going. Without a server, the command runs it.
#[derive(clap::Args)]
pub struct Start {
    /// The job's id
    id: String,
    #[command(flatten)]
    executor: ExecutorArgs,
}

impl JobCommand {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let mut connection = match &self {
            Self::Resume(start) | Self::Rerun(start) | Self::Retry(start) => {
                Connection::with_executor(global, &start.executor).await?
            }
            _ => Connection::open(global).await?,
        };
        let result = self.call(&mut connection).await;
        connection.stop_work().await;
        result
    }

    async fn call(self, connection: &mut Connection) -> anyhow::Result<()> {
        let (mut jobs, request_id) = (connection.jobs(), request_id());
        let starts = matches!(self, Self::Resume(_) | Self::Rerun(_) | Self::Retry(_));
        let (job, done) = match self {
            Self::List(list) => return list.run(connection).await,
            Self::Logs(logs) => return logs.run(connection).await,
            Self::Artifacts(artifacts) => return artifacts.run(connection).await,
            Self::Show { id, tasks: true, json } => return list_tasks(connection, id, json).await,
            Self::Show { id, json, .. } => {
                let job = jobs.get_job(GetJobRequest { job_id: id }).await?.into_inner().job.unwrap_or_default();
                return Ok(print::lines([if json {
                    job.to_json().to_string()
                } else {
                    summary(&job, &job.state().name())
                }])?);
            }
            Self::Watch { id, json: false } => {
                return verdict(&follow(connection, &id, &crate::signal::shutdown()?).await?);
            }
            Self::Watch { id, json: true } => {
                let (mut updates, mut job) =
                    (jobs.watch_job(WatchJobRequest { job_id: id }).await?.into_inner(), Job::default());
                while let Some(update) = updates.message().await? {
                    job = update.job.unwrap_or_default();
                    print::lines([job.to_json()])?;
                }
                return verdict(&job);
            }
            Self::Pause { id } => {
                (jobs.pause_job(PauseJobRequest { job_id: id, request_id }).await?.into_inner().job, None)
            }
            Self::Cancel { id } => {
                (jobs.cancel_job(CancelJobRequest { job_id: id, request_id }).await?.into_inner().job, None)
            }
            Self::Resume(Start { id, .. }) => {
                (jobs.resume_job(ResumeJobRequest { job_id: id, request_id }).await?.into_inner().job, None)
            }
            Self::Rerun(Start { id, .. }) => {
                (jobs.rerun_job(RerunJobRequest { job_id: id, request_id }).await?.into_inner().job, None)
            }
            Self::Retry(Start { id, .. }) => {
                (jobs.retry_job(RetryJobRequest { job_id: id, request_id }).await?.into_inner().job, None)
            }
            Self::Keep { id, release } => {
                let kept = jobs.keep_job(KeepJobRequest { job_id: id, request_id, release }).await?;
                (kept.into_inner().job, Some(if release { "released" } else { "kept" }))
            }
            Self::Delete { id } => {
                (jobs.delete_job(DeleteJobRequest { job_id: id, request_id }).await?.into_inner().job, Some("deleted"))
            }
        };
        let job = job.unwrap_or_default();
        if starts && !connection.is_remote() {
            return verdict(&follow(connection, &job.id, &crate::signal::shutdown()?).await?);
        }
        say!("job {}: {}", job.id, done.map_or_else(|| job.state().name(), str::to_owned));
        if !connection.is_remote() && job.tasks.is_some_and(|tasks| tasks.unsettled > 0) {
            say!("it has files left to publish, which the collector's next run does");
        }
        Ok(print::lines(starts.then_some(job.id))?)
    }
}
