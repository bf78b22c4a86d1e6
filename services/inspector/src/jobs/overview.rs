//! A job at a glance: what went wrong first, then what it has done.

use std::sync::Arc;

use maud::{Html, html};
use tonic::Status;
use trawl_proto::v1::{Counters, Job, ListTasksRequest, Task, TaskState};

use super::{tasks, timeline};
use crate::fields::query;
use crate::view::{Tone, chart, parts, words};
use crate::visit::{Answer, Visit};

/// The tasks that the charts are drawn from, so that a large job costs no more than a small one.
const SAMPLE: u32 = 150;
const ERRORS_SHOWN: u32 = 5;

pub async fn show(visit: Arc<Visit>) -> Answer {
    let job = super::current(&visit).await?;
    let (counts, counters) = (job.tasks.unwrap_or_default(), job.counters.unwrap_or_default());
    let (sample, failed, parked) = tokio::try_join!(
        list(&visit, &job, None, SAMPLE),
        list(&visit, &job, Some(TaskState::Failed), counts.failed.min(ERRORS_SHOWN)),
        list(&visit, &job, Some(TaskState::Parked), counts.parked.min(ERRORS_SHOWN)),
    )?;
    let content = html! {
        div.stack #job data-live {
            (errors(&visit, &job, &[failed, parked].concat()))
            (figures(&job, &counters))
            (timeline::card(&visit, &job, &sample))
            div.columns { (events(&counters)) (details(&job, &counters)) }
        }
    };
    Ok(super::job_page(&visit, &job, "Overview").show(&visit, content))
}

/// The first tasks in a state, or else a sample of all.
async fn list(visit: &Visit, job: &Job, state: Option<TaskState>, page_size: u32) -> Result<Vec<Task>, Status> {
    if page_size == 0 {
        return Ok(Vec::new());
    }
    let (job_id, states) = (job.id.clone(), state.into_iter().map(Into::into).collect());
    let request = ListTasksRequest { job_id, states, page_size, sample: state.is_none(), ..Default::default() };
    Ok(visit.api.jobs().list_tasks(request).await?.into_inner().tasks)
}

fn errors(visit: &Visit, job: &Job, broken: &[Task]) -> Html {
    let counts = job.tasks.unwrap_or_default();
    let repeats_a_task = |error: &&String| broken.iter().any(|task| error.contains(&task.error));
    let own: Vec<_> = job.errors.iter().filter(|error| !repeats_a_task(error)).collect();
    if own.is_empty() && broken.is_empty() {
        return html! {};
    }
    let all = html! {
        @if job.resume_time.is_some() { span.muted { "Resumes " (words::relative(job.resume_time)) } }
        @for (count, state) in [(counts.failed, "failed"), (counts.parked, "parked")] {
            @if count > 0 {
                a href={ (visit.link(&["jobs", &job.id, "tasks"])) (query(&[("state", state)])) } {
                    (words::count(count, &format!("{state} task")))
                }
            }
        }
    };
    let list = html! {
        ul.errors {
            @for error in own { li { p.mono { (error) } } }
            @for task in broken { li {
                div {
                    (tasks::badge(task)) " " strong { "Task " (task.number) }
                    @if !task.error.contains(&task.subject) { " " span.muted { (task.subject) } }
                    p.mono { (task.error) }
                }
                a.button.small href=(tasks::log_link(visit, job, task)) { "Log" }
            } }
        }
    };
    html! { div.alarming { (parts::card("Errors", all, list)) } }
}

fn figures(job: &Job, counters: &Counters) -> Html {
    let tasks = job.tasks.unwrap_or_default();
    let each_second =
        |amount: u64| amount.saturating_mul(1000) / super::elapsed_ms(job).unwrap_or(i64::MAX).max(1) as u64;
    let done = format!("{} of {}", words::number(tasks.done + tasks.superseded), words::number(tasks.total()));
    let rate = format!("{}/s", words::size(each_second(counters.bytes_read)));
    let (delivered, read) = (super::delivered(job), words::number(counters.events_read));
    let [bytes_read, bytes_written] = [counters.bytes_read, counters.bytes_written].map(words::size);
    let event_rate = words::count(each_second(counters.events_read), "event");
    html! {
        dl.figures {
            (parts::figure("Events delivered", delivered, format!("of {read} read")))
            (parts::figure("Data read", bytes_read, format!("{bytes_written} written")))
            (parts::figure("Throughput", rate, format!("{event_rate} a second")))
            (parts::figure("Duration", super::duration(job), html! { "created " (words::relative(job.create_time)) }))
            (parts::figure("Tasks done", done, super::progress(job)))
        }
    }
}

fn events(counters: &Counters) -> Html {
    let dropped = counters.dropped().map(|(reason, events)| (Tone::Warn, format!("Dropped: {reason}"), events));
    let fates = [(Tone::Good, "Delivered".to_owned(), counters.events_delivered)].into_iter().chain(dropped);
    let notes = [
        (counters.events_undated, "events had no timestamp"),
        (counters.expression_errors, "expressions threw"),
        (counters.arrays_absent, "documents lacked their rule's array, and were delivered whole"),
    ];
    let content = html! {
        table.compact { tbody {
            @for (tone, fate, events) in fates { tr.muted[events == 0] {
                td { (fate) }
                td.wide { (chart::meter(counters.events_read, &[(tone, events, "events")])) }
                td.number { (words::number(events)) }
            } }
            @for (count, note) in notes {
                @if count > 0 { tr { td.muted colspan="3" { (words::number(count)) " " (note) } } }
            }
        } }
    };
    parts::card("Where the events went", html! {}, content)
}

fn details(job: &Job, counters: &Counters) -> Html {
    let [found, read, unchanged] =
        [counters.items_found, counters.items_read, counters.items_unchanged].map(words::number);
    let orchestrators = if job.orchestrators.is_empty() { words::NONE.into() } else { job.orchestrators.join(" → ") };
    let facts = [
        ("Orchestrated by", orchestrators),
        ("Slot", words::time(job.slot_time)),
        ("Ran", if job.start_time.is_some() { words::range(job.start_time, job.end_time) } else { words::NONE.into() }),
        ("Items", format!("{found} found, {read} read, {unchanged} unchanged")),
        ("Files written", words::number(counters.files_written)),
        ("State", if job.tracks_state { "Tracked" } else { "Not tracked" }.into()),
    ];
    let content = html! {
        table.compact { tbody { @for (name, value) in facts { tr { td.muted { (name) } td.wide { (value) } } } } }
    };
    parts::card("Details", html! {}, content)
}
