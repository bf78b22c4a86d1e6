//! A preview's events or items, as a table with a column for each field.

use indexmap::IndexSet;
use maud::{Html, html};
use serde_json::{Map, Value};
use tonic::Status;
use trawl_proto::v1::{Job, PreviewCollectorRequest, Run};

use crate::view::{Notice, parts, words};
use crate::visit::Visit;

const ROWS: usize = 100;
const COLUMNS: usize = 40;
const CELL_CHARS: usize = 300;
const EVENT_CHARS: usize = 20_000;

pub async fn card(visit: &Visit, run: Run, discover: bool) -> Result<Html, Status> {
    let before_pipeline = visit.fields.has("before_pipeline");
    let request = PreviewCollectorRequest { run: Some(run), discover, max_events: ROWS as u32, before_pipeline };
    let mut stream = visit.api.jobs().preview_collector(request).await?.into_inner();
    let (mut rows, mut total, mut job) = (Vec::<Map<_, _>>::new(), 0, Job::default());
    while let Some(part) = stream.message().await? {
        total += part.lines.len() as u64;
        let room = ROWS - rows.len();
        rows.extend(part.lines.iter().take(room).filter_map(|line| serde_json::from_str(line).ok()));
        job = part.job.unwrap_or(job);
    }
    let (noun, counters) = (if discover { "item" } else { "event" }, job.counters.unwrap_or_default());
    let aside = html! {
        @if total > ROWS as u64 { span.muted { "The first " (ROWS) } }
        @for (reason, events) in counters.dropped() {
            @if events > 0 { span.muted { (words::number(events)) " dropped: " (reason) } }
        }
        a href=(visit.link(&["jobs", &job.id, "logs"])) { "Log" }
    };
    let content = match rows.is_empty() {
        true => parts::empty(
            &format!("No {noun}s"),
            html! { "Widen the range, or set the log level to debug and read the log." },
        ),
        false => table(&rows),
    };
    Ok(html! {
        @for error in &job.errors { (Notice::bad(error)) } (parts::card(&words::count(total, noun), aside, content))
    })
}

fn table(rows: &[Map<String, Value>]) -> Html {
    let names: IndexSet<_> = rows.iter().flat_map(Map::keys).map(String::as_str).collect();
    let mut names: Vec<_> = names.into_iter().collect();
    // The time leads, and what Trawl adds follows the source's own fields.
    names.sort_by_key(|name| (*name != "_time", name.starts_with('_')));
    names.truncate(COLUMNS);
    html! {
        div.scroll #preview tabindex="0" { table.compact {
            thead { tr { th {} @for name in &names { th { (words::clip(name, CELL_CHARS)) } } } }
            tbody { @for (index, row) in rows.iter().enumerate() { tr {
                td {
                    button.small.ghost popovertarget={ "event-" (index) } { "JSON" }
                    pre.whole id={ "event-" (index) } popover {
                        (words::clip(&format!("{:#}", Value::from(row.clone())), EVENT_CHARS))
                    }
                }
                @for name in &names { td.mono { (cell(name, row.get(*name))) } }
            } } }
        } }
    }
}

fn cell(name: &str, value: Option<&Value>) -> String {
    match (value, value.and_then(Value::as_f64).filter(|_| name == "_time")) {
        (_, Some(seconds)) => words::strftime((seconds * 1000.0).round() as i64, "%Y-%m-%d %H:%M:%S%.3f"),
        (Some(Value::String(text)), _) => words::clip(text, CELL_CHARS),
        (Some(other), _) => words::clip(&other.to_string(), CELL_CHARS),
        (None, _) => String::new(),
    }
}
