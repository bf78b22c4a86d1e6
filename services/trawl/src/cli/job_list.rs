//! `trawl job list`, and the list of a job's tasks.

use serde_json::json;
use trawl_proto::v1::{Job, JobCategory, JobOrder, JobState, ListJobsRequest, ListTasksRequest, Task};
use trawl_proto::{now_ms, timestamp};
use trawl_runtime::request::{FULL_PAGE, pages};

use super::print;
use crate::connection::Connection;
use crate::exit::Usage;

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
    #[command(flatten)]
    listing: print::Listing,
}

impl List {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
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
        // JSON is printed a page at a time, since a group may have millions of jobs.
        let (mut room, mut rows) = (self.listing.limit(), Vec::new());
        while room > 0 {
            request.page_size = room.min(FULL_PAGE as usize) as u32;
            let page = connection.jobs().list_jobs(request.clone()).await?.into_inner();
            room = if page.next_page_token.is_empty() { 0 } else { room - page.jobs.len() };
            request.page_token = page.next_page_token;
            rows.extend(page.jobs.iter().map(Job::to_json));
            if self.listing.json {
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
        Ok(print::listing(self.listing.json, &rows, &columns)?)
    }
}

pub async fn list_tasks(connection: &Connection, job_id: String, json: bool) -> anyhow::Result<()> {
    let request = ListTasksRequest { job_id, page_size: FULL_PAGE, ..Default::default() };
    let tasks = pages(usize::MAX, async |page_token| {
        let page = connection.jobs().list_tasks(ListTasksRequest { page_token, ..request.clone() }).await?.into_inner();
        Ok((page.tasks, page.next_page_token))
    });
    let row = |task: Task| {
        let [started, ended] = [task.start_time, task.end_time].map(|time| time.map(|time| time.to_string()));
        json!({
            "id": task.number, "kind": task.kind().name(), "status": task.state().name(), "attempts": task.attempt,
            "executor": task.executor, "subject": task.subject, "started": started, "ended": ended,
            "eventsDelivered": task.counters.unwrap_or_default().events_delivered, "error": task.error,
        })
    };
    let columns = [
        ("TASK", "/id"),
        ("KIND", "/kind"),
        ("STATUS", "/status"),
        ("ATTEMPTS", "/attempts"),
        ("DELIVERED", "/eventsDelivered"),
        ("SUBJECT", "/subject"),
        ("ERROR", "/error"),
    ];
    Ok(print::listing(json, &Vec::from_iter(tasks.await?.into_iter().map(row)), &columns)?)
}
