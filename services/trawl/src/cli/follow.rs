//! Follows a job to its end, with a progress bar on a terminal.

use std::error::Error as _;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use tokio_util::sync::CancellationToken;
use trawl_proto::v1::{GetJobRequest, Job, JobState, WatchJobRequest};
use trawl_runtime::is_passing;

use super::print::size;
use super::summary::summary;
use crate::connection::Connection;
use crate::exit::Reported;
use crate::say;

/// Whether the server, or its proxy, says itself that it cannot serve at present. A lost connection has a cause.
pub fn is_failing_over(status: &tonic::Status) -> bool {
    status.code() == tonic::Code::Unavailable && status.source().is_none()
}

/// Prints the job's summary, and returns the job as it ended. An interruption is an error.
pub async fn follow(connection: &mut Connection, job_id: &str, shutdown: &CancellationToken) -> anyhow::Result<Job> {
    let bar = ProgressBar::new(1)
        .with_style(ProgressStyle::with_template("{elapsed_precise} {bar:24} {percent:>3}%  {wide_msg}")?);
    let (mut jobs, is_remote) = (connection.jobs(), connection.is_remote());
    let mut watch = async |has_begun: &mut bool| {
        let mut updates = jobs.watch_job(WatchJobRequest { job_id: job_id.to_owned() }).await?.into_inner();
        let mut last = Job::default();
        while let Some(update) = updates.message().await? {
            *has_begun = true;
            last = update.job.unwrap_or_default();
            draw(&bar, &last);
            // Only a server has anyone to resume it.
            if last.state() == JobState::Paused && !is_remote {
                break;
            }
        }
        Ok::<_, tonic::Status>(last)
    };
    let watching = async {
        let mut backoff = trawl_runtime::Backoff::default();
        loop {
            let mut has_begun = false;
            match watch(&mut has_begun).await {
                // A proxy has cut the stream. If the server is gone instead, the next try says so.
                Err(status) if is_remote && has_begun && is_passing(&status) => backoff.wait().await,
                Ok(job) if is_remote && has_begun && !job.state().has_ended() => backoff.wait().await,
                Err(status) if is_remote && is_failing_over(&status) => {
                    bar.set_message(status.message().to_owned());
                    backoff.wait().await;
                }
                ended => return anyhow::Ok(ended?),
            }
        }
    };
    let ended = tokio::select! {
        job = watching => Some(job),
        error = connection.failure() => Some(Err(error)),
        () = shutdown.cancelled() => None,
    };
    bar.finish_and_clear();
    match ended.transpose()? {
        Some(job) => {
            say!("{}", summary(&job, &job.state().name()));
            return Ok(job);
        }
        None if is_remote => say!("job {job_id} goes on at the server: `trawl job cancel {job_id}` ends it"),
        None => {
            connection.stop_work().await;
            let job = connection
                .jobs()
                .get_job(GetJobRequest { job_id: job_id.to_owned() })
                .await?
                .into_inner()
                .job
                .unwrap_or_default();
            let resume =
                if job.tracks_state { "the next run".to_owned() } else { format!("`trawl job resume {job_id}`") };
            say!("{}\n  next     {resume} goes on from where this stopped", summary(&job, "interrupted"));
        }
    }
    Err(Reported.into())
}

/// Exit status 1 unless the job did all its work.
pub fn verdict(job: &Job) -> anyhow::Result<()> {
    if job.state() == JobState::Succeeded { Ok(()) } else { Err(Reported.into()) }
}

fn draw(bar: &ProgressBar, job: &Job) {
    let counters = job.counters.unwrap_or_default();
    let (done, all) = if counters.bytes_found > 0 {
        (counters.bytes_read, counters.bytes_found)
    } else {
        (counters.items_read, counters.items_found)
    };
    bar.set_length(all.max(1));
    bar.set_position(done.min(all));
    bar.set_message(match job.state() {
        JobState::Running => format!(
            "{} of {} items, {}, {} events delivered",
            HumanCount(counters.items_read),
            HumanCount(counters.items_found),
            size(counters.bytes_read),
            HumanCount(counters.events_delivered)
        ),
        state => state.name(),
    });
}
