//! `trawl backfill`.

use indicatif::ProgressBar;
use trawl_proto::v1::{BackfillRequest, Job, JobState, WatchJobRequest};

use super::summary::summary;
use super::{Global, print};
use crate::connection::{Connection, request_id};
use crate::executor_args::ExecutorArgs;
use crate::exit::Reported;
use crate::say;

/// Collect a past range with a stored collector, a job to each slot, without touching its state
#[derive(clap::Args)]
pub struct Backfill {
    /// The collector. One with no schedule gets a single job for the whole range
    id: String,
    /// The start, included: epoch seconds, ISO 8601, or a relative time such as -7d@d
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    from: String,
    /// The end, left out
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    to: String,
    /// Print the jobs' ids and leave them to the server, in place of waiting for them
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    executor: ExecutorArgs,
}

impl Backfill {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let mut connection = match self.detach {
            true => Connection::open(global).await?,
            false => Connection::with_executor(global, &self.executor).await?,
        };
        let result = self.call(&mut connection).await;
        connection.stop_work().await;
        result
    }

    async fn call(self, connection: &mut Connection) -> anyhow::Result<()> {
        let (Self { id: collector, from, to, detach, .. }, shutdown) = (self, crate::signal::shutdown()?);
        let (group, request_id) = (connection.group.clone(), request_id());
        let request = BackfillRequest { group, collector, from, to, request_id };
        let ids = connection.schedules().backfill(request).await?.into_inner().job_ids;
        let all = print::count(ids.len() as u64, "job");
        if detach {
            say!("backfill: {all} {}", if connection.is_remote() { "created" } else { "waiting for `trawl serve`" });
            return Ok(print::lines(ids)?);
        }
        let (mut jobs, bar) = (connection.jobs(), ProgressBar::new(ids.len() as u64));
        let (mut succeeded, mut events) = (0, 0);
        let watching = async {
            for job_id in ids.iter().cloned() {
                let (mut updates, mut job) = (jobs.watch_job(WatchJobRequest { job_id }).await?, Job::default());
                while let Some(update) = updates.get_mut().message().await? {
                    job = update.job.unwrap_or_default();
                }
                events += job.counters.unwrap_or_default().events_delivered;
                match job.state() {
                    JobState::Succeeded => succeeded += 1,
                    state => bar.suspend(|| say!("{}", summary(&job, &state.name()))),
                }
                bar.inc(1);
            }
            anyhow::Ok(true)
        };
        let has_ended = tokio::select! {
            ended = watching => ended,
            error = connection.failure() => Err(error),
            () = shutdown.cancelled() => Ok(false),
        };
        bar.finish_and_clear();
        say!("backfill: {succeeded} of {all} succeeded, {} delivered", print::count(events, "event"));
        match (has_ended?, connection.is_remote()) {
            (true, _) if succeeded == ids.len() => return Ok(()),
            (_, true) => say!("the server goes on with those that it can: see `trawl job list --category backfill`"),
            (_, false) => say!("`trawl job resume ID` goes on with one of the others, and `trawl serve` with all"),
        }
        Err(Reported.into())
    }
}
