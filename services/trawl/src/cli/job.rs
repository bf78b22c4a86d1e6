//! `trawl job`.

use serde_json::json;
use trawl_proto::v1::*;
use trawl_proto::{now_ms, timestamp};

use super::follow::{follow, verdict};
use super::summary::summary;
use super::{Global, print};
use crate::connection::Connection;
use crate::exit::Usage;
use crate::node::ExecutorArgs;
use crate::say;

/// List, inspect and control jobs
#[derive(clap::Subcommand)]
pub enum JobCommand {
    /// List jobs, newest first
    List(List),
    /// Show one job
    Show {
        id: String,
        /// List its tasks in its place
        #[arg(long)]
        tasks: bool,
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Follow a job until it ends
    Watch {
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
    Pause { id: String },
    /// Let a paused or failed job go on from its checkpoints
    Resume(Start),
    /// End a job for good
    Cancel { id: String },
    /// Start a new job over the same range, without touching state
    Rerun(Start),
    /// Run only a job's failed and parked tasks again
    Retry(Start),
    /// Keep a job's artifacts from the reaper
    Keep {
        id: String,
        /// Let the reaper have them again
        #[arg(long)]
        release: bool,
    },
    /// Remove an ended job and its artifacts
    Delete { id: String },
}

/// A job to set going. Without a server, the command runs it.
#[derive(clap::Args)]
pub struct Start {
    id: String,
    #[command(flatten)]
    executor: ExecutorArgs,
}

#[derive(clap::Args)]
pub struct List {
    /// adhoc, scheduled, backfill, system or running
    #[arg(long)]
    category: Option<String>,
    /// waiting, running, stopping, paused, succeeded, incomplete, failed, cancelled or skipped
    #[arg(long, value_delimiter = ',', value_parser = |name: &str| JobState::from_name(name).ok_or("not a status"))]
    status: Vec<JobState>,
    /// Only this collector's
    #[arg(long, value_name = "ID")]
    collector: Option<String>,
    /// Only those with this text in their id, collector or errors
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only those created since this time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    since: Option<String>,
    /// Only those created before this time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    until: Option<String>,
    /// What to sort by
    #[arg(long, default_value = "created", value_parser = ["created", "collector", "status"])]
    sort: String,
    /// Lowest first
    #[arg(long)]
    ascending: bool,
    /// The most jobs to list [default: 50, or all with --json]
    #[arg(long)]
    limit: Option<usize>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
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
        let (mut jobs, request_id) = (connection.jobs(), print::request_id());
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
        Ok(print::lines(starts.then_some(job.id))?)
    }
}

impl List {
    async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let time = |flag: &str, text: Option<String>| {
            let resolved =
                text.map(|text| trawl_model::time::resolve(&text, now_ms(), &jiff::tz::TimeZone::UTC)).transpose();
            resolved.map(|ms| ms.map(timestamp)).map_err(|why| Usage(format!("{flag}: {why}")))
        };
        let mut request = ListJobsRequest {
            group: connection.group.clone(),
            states: self.status.into_iter().map(Into::into).collect(),
            collector: self.collector.unwrap_or_default(),
            text: self.search.unwrap_or_default(),
            created_from: time("--since", self.since)?,
            created_to: time("--until", self.until)?,
            ascending: self.ascending,
            ..Default::default()
        };
        request.set_order(match self.sort.as_str() {
            "collector" => JobOrder::Collector,
            "status" => JobOrder::State,
            _ => JobOrder::Created,
        });
        match self.category.map(|name| name.to_lowercase().replace(['-', '_', ' '], "")).as_deref() {
            None => {}
            Some("running") => request.states = vec![JobState::Running.into(), JobState::Stopping.into()],
            Some(name) => request.set_category(
                JobCategory::from_name(name).ok_or_else(|| Usage(format!("`{name}` is not a category of job")))?,
            ),
        }
        let mut room = self.limit.unwrap_or(if self.json { usize::MAX } else { 50 });
        let mut rows = Vec::new();
        while room > 0 {
            request.page_size = room.min(1000) as u32;
            let page = connection.jobs().list_jobs(request.clone()).await?.into_inner();
            room = if page.next_page_token.is_empty() { 0 } else { room - page.jobs.len() };
            request.page_token = page.next_page_token;
            rows.extend(page.jobs.iter().map(Job::to_json));
            if self.json {
                print::lines(rows.drain(..))?;
            }
        }
        let columns = [
            ("ID", "/id"),
            ("COLLECTOR", "/collector"),
            ("CATEGORY", "/category"),
            ("MODE", "/mode"),
            ("STATUS", "/status"),
            ("CREATED", "/created"),
            ("TASKS", "/tasks/total"),
            ("DELIVERED", "/stats/eventsDelivered"),
        ];
        Ok(print::listing(self.json, &rows, &columns)?)
    }
}

async fn list_tasks(connection: &Connection, job_id: String, json: bool) -> anyhow::Result<()> {
    let mut request = ListTasksRequest { job_id, page_size: 1000, ..Default::default() };
    let mut rows = Vec::new();
    loop {
        let page = connection.jobs().list_tasks(request.clone()).await?.into_inner();
        rows.extend(page.tasks.iter().map(|task| {
            let [started, ended] = [task.start_time, task.end_time].map(|time| time.map(|time| time.to_string()));
            json!({
                "id": task.number, "kind": task.kind().name(), "status": task.state().name(), "attempts": task.attempt,
                "executor": task.executor, "subject": task.subject, "started": started, "ended": ended,
                "eventsDelivered": task.counters.unwrap_or_default().events_delivered, "error": task.error,
            })
        }));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            let columns = [
                ("TASK", "/id"),
                ("KIND", "/kind"),
                ("STATUS", "/status"),
                ("ATTEMPTS", "/attempts"),
                ("DELIVERED", "/eventsDelivered"),
                ("SUBJECT", "/subject"),
                ("ERROR", "/error"),
            ];
            return Ok(print::listing(json, &rows, &columns)?);
        }
    }
}
