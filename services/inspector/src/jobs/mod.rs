//! The lists of jobs, and the pages of one job.

pub mod actions;
pub mod artifacts;
pub mod list;
pub mod logs;
pub mod overview;
pub mod scheduled;
pub mod tasks;
mod timeline;

use maud::{Html, html};
use tonic::Status;
use trawl_proto::v1::{Job, JobCategory, JobMode, JobState, WatchJobRequest};
use trawl_proto::{millis, now_ms};

use crate::view::layout::{Page, Section};
use crate::view::{Tone, chart, parts, words};
use crate::visit::{Visit, group_link};

pub fn tone(state: JobState) -> Tone {
    match state {
        JobState::Succeeded => Tone::Good,
        JobState::Running | JobState::Stopping => Tone::Busy,
        JobState::Incomplete | JobState::Paused => Tone::Warn,
        JobState::Failed => Tone::Bad,
        _ => Tone::Quiet,
    }
}

pub fn badge(job: &Job) -> Html {
    parts::badge(tone(job.state()), job.state().name())
}

/// What started a job, or what it was if it was no full run.
pub fn category(job: &Job) -> String {
    match (job.mode(), job.category()) {
        (JobMode::Preview | JobMode::Discover, _) => job.mode().name(),
        (_, JobCategory::Adhoc) => "ad hoc".into(),
        (_, category) => category.name(),
    }
}

/// How long a job took, or has been running.
fn elapsed_ms(job: &Job) -> Option<i64> {
    job.took_ms().or(job.start_time.filter(|_| job.state().is_active()).map(|start| now_ms() - millis(start)))
}

pub fn duration(job: &Job) -> String {
    elapsed_ms(job).map_or_else(|| words::NONE.into(), words::span)
}

/// A preview counts the events that it shows, but it delivers none.
pub fn delivered(job: &Job) -> String {
    let events = job.counters.unwrap_or_default().events_delivered;
    if job.mode() == JobMode::Run { words::number(events) } else { words::NONE.into() }
}

fn progress(job: &Job) -> Html {
    let tasks = job.tasks.unwrap_or_default();
    let parts = [
        (Tone::Good, (tasks.done + tasks.superseded).into(), "done"),
        (Tone::Warn, tasks.parked.into(), "parked"),
        (Tone::Bad, tasks.failed.into(), "failed"),
        (Tone::Busy, tasks.running.into(), "running"),
    ];
    chart::meter(tasks.total().into(), &parts)
}

/// The job that the address names. Unlike GetJob, a watch counts the work since the last checkpoints.
async fn current(visit: &Visit) -> Result<Job, Status> {
    let mut news = visit.api.jobs().watch_job(WatchJobRequest { job_id: visit.param("id").into() }).await?;
    Ok(news.get_mut().message().await?.and_then(|news| news.job).unwrap_or_default())
}

/// The frame of the lists.
fn list_page(visit: &Visit, tab: &str) -> Page {
    let tabs = [("All", visit.link(&["jobs"])), ("Currently Scheduled", visit.link(&["scheduled"]))];
    let subtitle = html! { "Each run of a collector. Times are in UTC." };
    Page { subtitle, tabs: parts::tabs(tab, tabs), is_live: true, ..Page::new(Section::Jobs, "Jobs") }
}

/// The frame of a job's pages.
fn job_page(visit: &Visit, job: &Job, tab: &str) -> Page {
    let below = |name: &'static str| (name, visit.link(&["jobs", &job.id, &name.to_lowercase()]));
    let tabs = [("Overview", visit.link(&["jobs", &job.id])), below("Tasks"), below("Logs"), below("Artifacts")];
    Page {
        badges: html! { span #status { (badge(job)) } @if job.keep { (parts::badge(Tone::Quiet, "kept")) } },
        subtitle: html! {
            a href=(group_link(&job.group, &["collectors", &job.collector])) { (job.collector) }
            " · " (category(job)) " · " (words::range(job.earliest, job.latest))
        },
        actions: actions::buttons(visit, job),
        tabs: parts::tabs(tab, tabs),
        is_live: !job.state().has_ended() || job.resume_time.is_some(),
        ..Page::new(Section::Jobs, format!("Job {}", job.id))
    }
}
