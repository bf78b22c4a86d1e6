//! A job's log, filtered by task and level.

use std::sync::Arc;

use axum::body::Body;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use maud::{Html, html};
use serde_json::Value;
use tonic::{Code, Status};
use trawl_proto::v1::ReadLogsRequest;
use trawl_proto::{millis, now_ms};

use crate::view::{Tone, parts, words};
use crate::visit::{Answer, Visit, download};

const PAGE: usize = 500;
const LEVELS: [&str; 4] = ["error", "warn", "info", "debug"];
/// How long after a job's end its last lines may still be on their way.
const TRAILING_MS: i64 = 5000;

async fn lines(visit: &Visit) -> Result<impl Stream<Item = Result<String, Status>> + use<>, Status> {
    let (job_id, level) = (visit.param("id").into(), visit.fields.text("level").into());
    let request = ReadLogsRequest { job_id, task: visit.fields.number("task"), level, follow: false };
    let runs = visit.api.artifacts().read_logs(request).await?.into_inner();
    Ok(runs.map_ok(|run| stream::iter(run.lines).map(Ok)).try_flatten())
}

pub async fn export(visit: Arc<Visit>) -> Answer {
    let body = Body::from_stream(lines(&visit).await?.map_ok(|line| line + "\n"));
    Ok(download(&format!("{}.ndjson", visit.param("id")), body))
}

pub async fn show(visit: Arc<Visit>) -> Answer {
    let (job, start) = (super::current(&visit).await?, visit.fields.number("page").unwrap_or(0));
    // Unlike `skip`, this passes over no error.
    let page = async {
        let wanted = lines(&visit)
            .await?
            .enumerate()
            .filter(|(index, line)| std::future::ready(*index >= start || line.is_err()));
        wanted.map(|(_, line)| line).take(PAGE + 1).try_collect::<Vec<_>>().await
    };
    let log = match page.await {
        Err(status) if status.code() == Code::NotFound => parts::empty("There is no log", html! { (status.message()) }),
        Err(status) => return Err(status),
        Ok(lines) if lines.is_empty() => {
            parts::empty("No lines", html! { "A job logs at its run's level and above. Try another level or task." })
        }
        Ok(lines) => html! {
            div.scroll { table.log { tbody { @for line in lines.iter().take(PAGE) { (row(&visit, line)) } } } }
            (parts::pager(&visit, &if lines.len() > PAGE { (start + PAGE).to_string() } else { String::new() }))
        },
    };
    let content = html! {
        div.toolbar {
            form.actions data-instant {
                input type="number" name="task" min="0" value=(visit.fields.text("task")) placeholder="All tasks"
                    aria-label="Task";
                select name="level" aria-label="Least level" {
                    (parts::options("All levels", LEVELS, visit.fields.text("level")))
                }
                button { "Filter" }
            }
            a.button href={ (visit.link(&["jobs", &job.id, "logs", "export"])) (visit.fields.with(&[])) } { "Export" }
        }
        section.card #log data-live { (log) }
    };
    let mut page = super::job_page(&visit, &job, "Logs");
    page.is_live |= job.end_time.is_some_and(|end| now_ms() - millis(end) < TRAILING_MS);
    Ok(page.show(&visit, content))
}

fn row(visit: &Visit, line: &str) -> Html {
    let line: Value = serde_json::from_str(line).unwrap_or_default();
    let text = |name: &str| line[name].as_str().unwrap_or_default();
    let tone = match text("level") {
        "error" => Tone::Bad,
        "warn" => Tone::Warn,
        _ => Tone::Quiet,
    };
    let task = line.get("taskId").map(|task| task.as_str().map_or_else(|| task.to_string(), str::to_owned));
    let time =
        text("time").parse::<jiff::Timestamp>().map(|time| words::strftime(time.as_millisecond(), "%H:%M:%S%.3f"));
    html! {
        tr.(tone) {
            td.muted title=(text("time")) { (time.unwrap_or_default()) }
            td.level { (text("level")) }
            td {
                @if let Some(task) = task { a href=(visit.fields.with(&[("task", &task)])) { "task " (task) } }
                @else { span.muted { (text("channel")) } }
            }
            td.message { (text("message")) }
        }
    }
}
