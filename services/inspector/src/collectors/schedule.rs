//! A collector's schedule as a form, beside the runs that it would make.

use std::sync::Arc;

use maud::{Html, html};
use serde_json::{Map, Value};
use tonic::Status;
use trawl_model::config::Schedule;
use trawl_model::time;
use trawl_proto::v1::{PlannedRun, PreviewScheduleRequest, Role};
use trawl_runtime::request::invalid;

use super::Collector;
use crate::config::saving;
use crate::fields::Fields;
use crate::view::{Notice, parts, words};
use crate::visit::{Answer, Visit};

const RUNS_SHOWN: u32 = 8;

/// What the form holds.
#[derive(Default)]
struct Form {
    enabled: bool,
    cron: String,
    timezone: String,
    earliest: String,
    latest: String,
    skippable: bool,
    resume_missed: bool,
    tracks_state: bool,
}

impl Form {
    fn stored(schedule: Schedule) -> Self {
        Self {
            enabled: schedule.enabled,
            cron: schedule.cron_schedule,
            timezone: schedule.timezone.unwrap_or_default(),
            earliest: schedule.run.earliest.unwrap_or_default(),
            latest: schedule.run.latest.unwrap_or_default(),
            skippable: schedule.skippable,
            resume_missed: schedule.resume_missed,
            tracks_state: schedule.run.state_tracking.enabled,
        }
    }

    fn sent(fields: &Fields) -> Self {
        let [cron, timezone, earliest, latest] =
            ["cron", "timezone", "earliest", "latest"].map(|name| fields.text(name).into());
        let [enabled, skippable, resume_missed, tracks_state] =
            ["enabled", "skippable", "resume_missed", "tracks_state"].map(|name| fields.has(name));
        Self { enabled, cron, timezone, earliest, latest, skippable, resume_missed, tracks_state }
    }

    /// Each value and its place in a collector. Null is for a field that is left out.
    fn values(&self) -> [(&'static [&'static str], Value); 8] {
        let text = |text: &str| if text.is_empty() { Value::Null } else { text.into() };
        [
            (&["schedule", "enabled"], self.enabled.into()),
            (&["schedule", "cronSchedule"], text(&self.cron)),
            (&["schedule", "timezone"], text(&self.timezone)),
            (&["schedule", "skippable"], self.skippable.into()),
            (&["schedule", "resumeMissed"], self.resume_missed.into()),
            (&["schedule", "run", "earliest"], text(&self.earliest)),
            (&["schedule", "run", "latest"], text(&self.latest)),
            (&["schedule", "run", "stateTracking", "enabled"], self.tracks_state.into()),
        ]
    }
}

fn set(object: &mut Value, path: &[&str], value: Value) {
    match path {
        [] => *object = value,
        [name] if value.is_null() => drop(object.as_object_mut().map(|fields| fields.shift_remove(*name))),
        [name, rest @ ..] => {
            if !object.is_object() {
                *object = Map::new().into();
            }
            set(&mut object[name], rest, value);
        }
    }
}

pub async fn show(visit: Arc<Visit>) -> Answer {
    page(&visit, None).await
}

pub async fn save(visit: Arc<Visit>) -> Answer {
    let (collector, sent) = (Collector::named(&visit).await?, Form::sent(&visit.fields));
    let stored = collector.schedule().map_or_default(Form::stored);
    let mut body = collector.body.clone();
    // Only what differs is written, so that the diff shows the edit and no defaults.
    for ((path, value), (_, old)) in sent.values().into_iter().zip(stored.values()) {
        if value != old || (sent.enabled && path.ends_with(&["cronSchedule"])) {
            set(&mut body, path, value);
        }
    }
    match saving::save(&visit, vec![saving::file(collector.id(), &body.to_string())], Default::default()).await {
        Ok(()) => Ok(visit.go(&["collectors", collector.id(), "schedule"])),
        Err(refusal) => page(&visit, Some(refusal)).await,
    }
}

async fn page(visit: &Visit, refusal: Option<Status>) -> Answer {
    let collector = Collector::named(visit).await?;
    let schedule = collector.schedule();
    let range_zone = schedule.as_ref().and_then(|schedule| schedule.run.timestamp_timezone.clone());
    let form = match visit.fields.given("cron") {
        Some(_) => Form::sent(&visit.fields),
        None => schedule.map_or_default(Form::stored),
    };
    let settings = html! {
        form.padded method="post" data-previewed { fieldset.stack disabled[!visit.may(Role::Admin)] {
            input type="hidden" name="etag" value=(visit.fields.given("etag").unwrap_or(&collector.stored.etag));
            (parts::checkbox("Run on this schedule", "enabled", form.enabled))
            div.fields {
                (parts::field("Cron", "cron", &form.cron, "Five fields, or six with seconds first"))
                (parts::field("Time zone", "timezone", &form.timezone, "Such as Europe/Paris. Default: UTC"))
            }
            div.fields {
                (parts::field("Earliest", "earliest", &form.earliest, "From each slot, such as -5m@m"))
                (parts::field("Latest", "latest", &form.latest, "Such as @m"))
            }
            (parts::checkbox("Track state, so that each run goes on from the last", "tracks_state", form.tracks_state))
            (parts::checkbox("Run the slots that were missed during an outage", "resume_missed", form.resume_missed))
            (parts::checkbox("Skip a job that is still waiting at the next slot", "skippable", form.skippable))
            (saving::buttons(visit))
        } }
    };
    let runs = next_runs(visit, &form, range_zone.as_deref()).await;
    let runs = runs.unwrap_or_else(|refusal| html! { div.padded { (Notice::warn(refusal.message())) } });
    let content = html! {
        @if let Some(refusal) = refusal { (Notice::bad(refusal.message())) }
        div.columns {
            (parts::card("Schedule", html! {}, settings))
            (parts::card("Next runs", html! {}, html! { div #next-runs data-live aria-live="polite" { (runs) } }))
        }
    };
    Ok(collector.page(visit, "Schedule").show(visit, content))
}

/// The API knows only a stored collector's range, so that of the form is worked out here.
async fn next_runs(visit: &Visit, form: &Form, range_zone: Option<&str>) -> Result<Html, Status> {
    let (group, cron, timezone) = (visit.group.clone(), form.cron.clone(), form.timezone.clone());
    let request = PreviewScheduleRequest { group, cron, timezone, count: RUNS_SHOWN, ..Default::default() };
    let runs = visit.api.schedules().preview_schedule(request).await?.into_inner().runs;
    let zone = trawl_expr::time::zone(range_zone.unwrap_or_default(), &jiff::tz::TimeZone::UTC);
    let zone = zone.map_err(|why| invalid("timestampTimezone", why))?;
    let range = |run: &PlannedRun| {
        let [earliest, latest] = [("earliest", &form.earliest), ("latest", &form.latest)].map(|(name, text)| {
            let resolved =
                (!text.is_empty()).then(|| time::resolve(text, run.time.map_or(0, trawl_proto::millis), &zone));
            resolved.transpose().map(|ms| ms.map(trawl_proto::timestamp)).map_err(|why| invalid(name, why))
        });
        Ok::<_, Status>(words::range(earliest?, latest?))
    };
    let rows = html! {
        @for run in &runs {
            tr {
                td { (run.local_time.replacen('T', " ", 1)) small { (words::relative(run.time)) } } td { (range(run)?) }
            }
        }
    };
    Ok(parts::table(&["Slot", "Collects (UTC)"], rows))
}
