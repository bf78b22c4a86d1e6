//! A job's tasks.

use std::sync::Arc;

use maud::{Html, html};
use trawl_proto::millis;
use trawl_proto::v1::{Job, ListTasksRequest, Task, TaskKind, TaskState};

use crate::view::{Tone, parts, words};
use crate::visit::{Answer, Visit};

const STATES: [(&str, &str); 6] = [
    ("All", ""),
    ("Failed", "failed"),
    ("Parked", "parked"),
    ("Running", "running"),
    ("Pending", "pending"),
    ("Done", "done"),
];

pub fn tone(state: TaskState) -> Tone {
    match state {
        TaskState::Done => Tone::Good,
        TaskState::Running => Tone::Busy,
        TaskState::Parked => Tone::Warn,
        TaskState::Failed => Tone::Bad,
        _ => Tone::Quiet,
    }
}

pub fn badge(task: &Task) -> Html {
    parts::badge(tone(task.state()), task.state().name())
}

pub fn log_link(visit: &Visit, job: &Job, task: &Task) -> String {
    format!("{}?task={}", visit.link(&["jobs", &job.id, "logs"]), task.number)
}

pub async fn show(visit: Arc<Visit>) -> Answer {
    let job = super::current(&visit).await?;
    let request = ListTasksRequest {
        job_id: job.id.clone(),
        states: TaskState::from_name(visit.fields.text("state")).into_iter().map(Into::into).collect(),
        page_size: 50,
        page_token: visit.fields.text("page").into(),
        sample: false,
    };
    let found = visit.api.jobs().list_tasks(request).await?.into_inner();
    let rows = html! {
        @for task in &found.tasks { tr {
            @let counters = task.counters.unwrap_or_default();
            @let took = task.start_time.zip(task.end_time).map(|(start, end)| words::span(millis(end) - millis(start)));
            td { a href=(log_link(&visit, &job, task)) title="Its log" { "Task " (task.number) } }
            td { (badge(task)) }
            td.wide {
                span.line title=(task.subject) {
                    @if task.kind() == TaskKind::Discover { "Discovery" } @else { (task.subject) }
                }
                @if !task.error.is_empty() { small.line title=(task.error) { (words::gist(&task.error)) } }
            }
            td.mono.muted { (task.executor) }
            td.number { (task.attempt) }
            td.number { (took.as_deref().unwrap_or(words::NONE)) }
            td.number { (words::size(counters.bytes_read)) }
            td.number { (words::number(counters.events_delivered)) }
        } }
    };
    let headings = ["Task", "Status", "Subject", "Executor", "Attempts#", "Duration#", "Read#", "Delivered#"];
    let content = html! {
        div.toolbar { (parts::choices(&visit, "state", &STATES)) }
        section.card #tasks data-live {
            @if found.tasks.is_empty() { (parts::empty("No such task", html! { "Choose another status above." })) }
            @else { (parts::table(&headings, rows)) }
            (parts::pager(&visit, &found.next_page_token))
        }
    };
    Ok(super::job_page(&visit, &job, "Tasks").show(&visit, content))
}
