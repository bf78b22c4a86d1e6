//! Runs a collector by hand: for a preview, for its list of items, or in full.

use std::sync::Arc;

use maud::{Html, html};
use trawl_model::config::Schedule;
use trawl_proto::v1::{JobMode, Role, Run, RunCollectorRequest};

use super::{Collector, preview};
use crate::view::{Notice, parts};
use crate::visit::{Answer, Visit};

const MODES: [(&str, &str, &str); 3] = [
    ("preview", "Preview", "Shows the first events. Delivers nothing."),
    ("discover", "Discover", "Lists the items, and reads none."),
    ("run", "Full run", "Collects and delivers."),
];

pub async fn show(visit: Arc<Visit>) -> Answer {
    page(&visit, html! {}).await
}

pub async fn start(visit: Arc<Visit>) -> Answer {
    let field = |name| visit.fields.filled(name).map(str::to_owned);
    let run = Run {
        group: visit.group.clone(),
        collector: visit.param("id").into(),
        earliest: field("earliest"),
        latest: field("latest"),
        filter: field("filter"),
        output: field("output").unwrap_or_default(),
        log_level: field("level").unwrap_or_default(),
        ..Default::default()
    };
    let outcome = match JobMode::from_name(visit.fields.text("mode")) {
        Some(JobMode::Run) => {
            let request = RunCollectorRequest { run: Some(run), mode: JobMode::Run.into(), ..Default::default() };
            match visit.api.jobs().run_collector(request).await.map(tonic::Response::into_inner) {
                Ok(started) => {
                    if let Some(ahead) = started.ahead {
                        visit.tell(Notice::warn(format!("This job waits for job {} of the same collector.", ahead.id)));
                    }
                    return Ok(visit.go(&["jobs", &started.job.unwrap_or_default().id]));
                }
                Err(refusal) => Err(refusal),
            }
        }
        mode => preview::card(&visit, run, mode == Some(JobMode::Discover)).await,
    };
    page(&visit, outcome.unwrap_or_else(|refusal| html! { (Notice::bad(refusal.message())) })).await
}

async fn page(visit: &Visit, outcome: Html) -> Answer {
    let collector = Collector::named(visit).await?;
    let content = html! {
        section.card {
            @if visit.may(Role::Operator) { (form(visit, collector.schedule())) }
            @else {
                (parts::empty("Running a collector takes the role operator", html! {
                    "Ask an admin for such a token."
                }))
            }
        }
        (outcome)
    };
    Ok(collector.page(visit, "Run").show(visit, content))
}

fn form(visit: &Visit, schedule: Option<Schedule>) -> Html {
    let (fields, mode) = (&visit.fields, visit.fields.filled("mode").unwrap_or("preview"));
    let (earliest, latest) = schedule.map_or_default(|schedule| (schedule.run.earliest, schedule.run.latest));
    let default = |time: Option<String>| format!("Default: {}", time.as_deref().unwrap_or("no limit"));
    html! {
        form.padded.stack method="post" {
            fieldset.modes aria-label="Mode" {
                @for (value, name, effect) in MODES {
                    label {
                        input type="radio" name="mode" value=(value) checked[value == mode]; span {
                            strong { (name) } small { (effect) }
                        }
                    }
                }
            }
            div.fields {
                (parts::field("Earliest", "earliest", fields.text("earliest"), &default(earliest)))
                (parts::field("Latest", "latest", fields.text("latest"), &default(latest)))
                @if visit.may(Role::Admin) {
                    (parts::field("Filter", "filter", fields.text("filter"), "Such as status >= 500"))
                }
                (parts::field("Destination", "output", fields.text("output"), "Default: its own routing"))
                label.field {
                    span { "Log level" }
                    select name="level" {
                        (parts::options("As configured", ["info", "debug", "silly"], fields.text("level")))
                    }
                }
            }
            (parts::checkbox("Preview events before the pipeline", "before_pipeline", fields.has("before_pipeline")))
            div.actions {
                button.primary { "Start" }
                span.hint {
                    "A time is ISO 8601, epoch seconds or relative, such as -1h@m. "
                    "A run with its own range, filter or destination leaves state alone."
                }
            }
        }
    }
}
