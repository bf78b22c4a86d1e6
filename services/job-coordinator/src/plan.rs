//! From a request or a schedule slot to the job that the store is asked to create.

use jiff::tz::TimeZone;
use tonic::Status;
use trawl_expr::Expr;
use trawl_model::config::{Group, LogLevel, Mode, RunSettings, Schedule};
use trawl_model::job::{self, STDOUT};
use trawl_model::time::{self, TimeRange};
use trawl_model::{Kind, Object};
use trawl_proto::v1::{
    GetPlanRequest, Job, JobCategory, JobMode, JobRecord, JobSpec, JobState, NewJob, Run, Slot, SlotKind,
};
use trawl_proto::{now_ms, timestamp};
use trawl_runtime::objects;
use trawl_runtime::request::{self, invalid};
use trawl_runtime::telemetry::Span;

use crate::Coordinator;
use crate::configs::{Runnable, Stored};
use crate::spec::{PAST_SLOT, new_job, resumption, spec};

impl Coordinator {
    /// An ad hoc job, and the limits of its group as the run's own objects have them. A preview delivers nothing.
    pub(crate) async fn plan_run(&self, run: Run, mode: JobMode, is_preview: bool) -> Result<(NewJob, Group), Status> {
        let group = request::group(&run.group)?;
        self.orchestrator(group)?;
        let inline = objects::from_request(run.objects.clone(), &run.files, &run.placeholders)?;
        let id = collector_id(&run.collector, &inline)?;
        let (is_inline, has_destinations) =
            (!inline.is_empty(), inline.iter().any(|object| object.kind == Kind::Destination));
        let all = self.configs.current(group).await?.under(inline, &id);
        let schedule =
            all.iter().find(|object| object.kind == Kind::Collector && object.id == id).and_then(Schedule::of);
        let routes_items = !is_preview && schedule.is_some_and(|schedule| routes_items(&schedule.run, mode));
        let mode = if routes_items { JobMode::Run } else { mode };

        let mut output = if matches!(mode, JobMode::Preview | JobMode::Discover) {
            STDOUT.to_owned()
        } else {
            self.locate(&run.output, &all)?
        };
        let runnable = Runnable::new(&all, &id, &output)?;
        self.configs.check_secrets(group, &runnable).await?;
        let settings = &runnable.collector.schedule.run;
        let mode = if mode == JobMode::Unspecified { configured_mode(settings.mode) } else { mode };
        if output.is_empty() && mode == JobMode::Run && !runnable.catalog.has_destination(&runnable.collector) {
            match (self.is_one_run(), has_destinations) {
                (true, false) => output = STDOUT.to_owned(),
                (true, true) => {}
                _ => {
                    return Err(invalid(
                        "output",
                        format!("collector `{id}` has no route and no `input.output`: give --output, or preview it"),
                    ));
                }
            }
        }
        let format = if mode == JobMode::Run { run.format.clone() } else { String::new() };
        job::output(&runnable.catalog, &output, &format).map_err(|why| invalid("output", why))?;

        let is_narrowed = run.earliest.is_some() || run.latest.is_some() || run.filter.is_some();
        let is_experiment = is_narrowed || output == STDOUT || (!output.is_empty() && !self.is_one_run());
        let tracks_state = mode == JobMode::Run
            && !routes_items
            && run.track_state.unwrap_or(settings.state_tracking.enabled && !is_experiment);
        if tracks_state && !runnable.objects.iter().any(|object| object.kind == Kind::Collector && object.states_id()) {
            return Err(invalid("track_state", "a collector that tracks state must give its `id`"));
        }
        let range = resolve(&runnable, run.earliest.as_deref(), run.latest.as_deref(), now_ms())?;
        let mut job = new_job(group, &id, JobCategory::Adhoc, mode, range);
        job.tracks_state = tracks_state;
        let mut spec = JobSpec {
            output,
            format,
            inline: is_inline,
            routes_items,
            lists_everything: !is_narrowed,
            ..spec(&runnable, &job)
        };
        if let Some(filter) = run.filter.filter(|filter| !filter.trim().is_empty()) {
            Expr::compile(&filter).map_err(|why| invalid("filter", why))?;
            spec.filter = filter;
        }
        if !run.log_level.is_empty() {
            let level: LogLevel =
                run.log_level.parse().map_err(|_| invalid("log_level", "use error, warn, info, debug or silly"))?;
            spec.log_level = level.to_string();
        }
        Ok((NewJob { job: Some(job), spec: Some(spec), objects_json: runnable.objects_json }, runnable.catalog.group))
    }

    /// Makes a folder absolute, since the job may be resumed from another working directory.
    fn locate(&self, output: &str, objects: &[Object]) -> Result<String, Status> {
        let is_id =
            output == "devnull" || objects.iter().any(|object| object.kind == Kind::Destination && object.id == output);
        match output {
            STDOUT if !self.is_one_run() => Err(invalid("output", "a server has no stdout to print to: use a preview")),
            _ if output.is_empty() || output == STDOUT || is_id || output.contains("://") => Ok(output.to_owned()),
            _ if self.is_one_run() || output.starts_with('/') => {
                Ok(std::path::absolute(output).map_err(|why| invalid("output", why))?.to_string_lossy().into_owned())
            }
            _ => Err(invalid(
                "output",
                format!("there is no destination `{output}`, and a folder on a server needs an absolute path"),
            )),
        }
    }

    /// A job's configuration as it is now: the stored one, or else the one that came with its request.
    async fn current_runnable(&self, record: &JobRecord, output: &str) -> Result<Runnable, Status> {
        let job = record.job();
        // Its retention period may have been lengthened since.
        if job.category() == JobCategory::System {
            return Err(Status::failed_precondition("a system job runs only once: `trawl dataset` starts a new one"));
        }
        let all = if record.spec().inline {
            let mut store = self.peers.task_store();
            objects::decode(
                &store.get_plan(GetPlanRequest { job_id: job.id.clone() }).await?.into_inner().objects_json,
            )?
        } else {
            self.configs.current(&job.group).await?.under(Vec::new(), &job.collector)
        };
        Runnable::new(&all, &job.collector, output)
    }

    /// What a job is resumed with. `None` keeps what it has: its collector has been deleted.
    pub(crate) async fn plan_resumption(&self, record: &JobRecord) -> Result<Option<NewJob>, Status> {
        let old = record.spec();
        let runnable = match self.current_runnable(record, &old.output).await {
            Err(status) if status.code() == tonic::Code::NotFound => return Ok(None),
            runnable => runnable?,
        };
        let current = JobSpec {
            output: old.output.clone(),
            format: old.format.clone(),
            inline: old.inline,
            ..spec(&runnable, record.job())
        };
        Ok(Some(resumption(record, NewJob { job: None, spec: Some(current), objects_json: runnable.objects_json })))
    }

    /// A new ad hoc job over the same range, which leaves state alone.
    pub(crate) async fn plan_rerun(&self, record: &JobRecord) -> Result<NewJob, Status> {
        let (old, old_spec) = (record.job(), record.spec().clone());
        if old.mode() == JobMode::Preview
            || (old.mode() == JobMode::Run && old_spec.output == STDOUT && !self.is_one_run())
        {
            return Err(Status::failed_precondition(format!(
                "job {} sent its events to its caller, who has gone",
                old.id
            )));
        }
        let runnable = self.current_runnable(record, &old_spec.output).await?;
        let job = Job {
            earliest: old.earliest,
            latest: old.latest,
            ..new_job(&old.group, &old.collector, JobCategory::Adhoc, old.mode(), TimeRange::default())
        };
        let JobSpec { filter, output, format, inline, log_level, routes_items, .. } = old_spec;
        let spec = JobSpec { filter, output, format, inline, log_level, routes_items, ..spec(&runnable, &job) };
        Ok(NewJob { job: Some(job), spec: Some(spec), objects_json: runnable.objects_json })
    }
}

/// A slot's job. A schedule's slot that cannot be run is recorded as skipped, with the reason.
pub fn plan_slot(group: &str, stored: &Stored, slot: &Slot) -> Result<NewJob, Status> {
    let category = if slot.kind() == SlotKind::Backfill { JobCategory::Backfill } else { JobCategory::Scheduled };
    let of_slot = |mode, range| Job {
        slot_time: Some(timestamp(slot.slot_ms)),
        ..new_job(group, &slot.collector, category, mode, range)
    };
    let skipped = |mut job: Job, reason: &str| {
        job.set_state(JobState::Skipped);
        job.errors.push(reason.to_owned());
        Some(job)
    };
    let planned = stored
        .runnable(&slot.collector)
        .and_then(|runnable| Ok((resolve(&runnable, None, None, slot.slot_ms)?, runnable)));
    let (range, runnable) = match planned {
        Ok(planned) => planned,
        Err(status) if category == JobCategory::Backfill => return Err(status),
        Err(status) => {
            let job = skipped(of_slot(JobMode::Run, TimeRange::default()), status.message());
            return Ok(NewJob { job, spec: None, objects_json: objects::encode(&[]) });
        }
    };
    let settings = &runnable.collector.schedule.run;
    let routes_items = routes_items(settings, JobMode::Unspecified);
    let mode = if routes_items { JobMode::Run } else { configured_mode(settings.mode) };
    if category == JobCategory::Backfill
        && mode == JobMode::Run
        && !runnable.catalog.has_destination(&runnable.collector)
    {
        return Err(Status::failed_precondition(format!(
            "collector `{}` has no route and no `input.output`",
            slot.collector
        )));
    }
    let range = TimeRange {
        earliest_ms: slot.earliest_ms.or(range.earliest_ms),
        latest_ms: slot.latest_ms.or(range.latest_ms),
    };
    let mut job = of_slot(mode, range);
    job.tracks_state =
        category == JobCategory::Scheduled && settings.mode != Mode::Discover && settings.state_tracking.enabled;
    let span = if slot.trace.is_empty() { Span::start("plan job") } else { Span::within(&slot.trace, "plan job") };
    let mut spec = JobSpec { routes_items, trace: span.text(), ..spec(&runnable, &job) };
    // Slots that share state have to run in order.
    if slot.kind() == SlotKind::CatchUp && !spec.holds_lane {
        (spec.priority, spec.skippable) = (PAST_SLOT, false);
    }
    let job = if slot.kind() == SlotKind::Skipped { skipped(job, &slot.reason) } else { Some(job) };
    Ok(NewJob { job, spec: Some(spec), objects_json: runnable.objects_json.clone() })
}

fn collector_id(asked: &str, inline: &[Object]) -> Result<String, Status> {
    let ids: Vec<_> =
        inline.iter().filter(|object| object.kind == Kind::Collector).map(|object| object.id.as_str()).collect();
    match (asked, ids.as_slice()) {
        ("", [only]) => Ok((*only).to_owned()),
        ("", []) => Err(invalid("collector", "none is named, and there is none among the objects given")),
        ("", several) => Err(invalid("collector", format!("name one of {}", several.join(", ")))),
        _ => Ok(asked.to_owned()),
    }
}

/// Whether a discovery delivers its items. It is then a run like any other, whose tasks make an event of each.
fn routes_items(settings: &RunSettings, asked: JobMode) -> bool {
    let mode = if asked == JobMode::Unspecified { configured_mode(settings.mode) } else { asked };
    settings.discover_to_routes && mode == JobMode::Discover
}

fn configured_mode(mode: Mode) -> JobMode {
    match mode {
        Mode::Discover => JobMode::Discover,
        Mode::Run | Mode::Preview => JobMode::Run,
    }
}

/// Each end is the run's own if it has one, and an empty one is unbounded.
fn resolve(
    runnable: &Runnable,
    earliest: Option<&str>,
    latest: Option<&str>,
    now_ms: i64,
) -> Result<TimeRange, Status> {
    let settings = &runnable.collector.schedule.run;
    let zone =
        settings.timestamp_timezone.as_ref().map(|name| trawl_expr::time::zone(name, &runnable.catalog.group.zone()));
    let zone = zone.transpose().map_err(|why| invalid("timestampTimezone", why))?.unwrap_or(TimeZone::UTC);
    let end = |field, own: Option<&str>, configured: &Option<String>| {
        let text = own.or(configured.as_deref()).filter(|text| !text.is_empty());
        text.map(|text| time::resolve(text, now_ms, &zone).map_err(|why| invalid(field, why))).transpose()
    };
    match (end("earliest", earliest, &settings.earliest)?, end("latest", latest, &settings.latest)?) {
        (Some(earliest), Some(latest)) if earliest > latest => {
            Err(invalid("earliest", format!("{} is after latest, {}", timestamp(earliest), timestamp(latest))))
        }
        (earliest_ms, latest_ms) => Ok(TimeRange { earliest_ms, latest_ms }),
    }
}
