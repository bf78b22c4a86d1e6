//! A job's record and settings, as its collector's configuration gives them.

use trawl_model::config::SourceConf;
use trawl_model::time::TimeRange;
use trawl_proto::timestamp;
use trawl_proto::v1::{Job, JobCategory, JobMode, JobRecord, JobSpec, NewJob};

use crate::configs::Runnable;

/// Waiting jobs start in this order.
const ADHOC: u32 = 0;
const CURRENT_SLOT: u32 = 1;
pub const PAST_SLOT: u32 = 2;

/// How many of one collector's backfill jobs run at once.
const BACKFILL_RUNS: u32 = 4;

pub fn new_job(group: &str, collector: &str, category: JobCategory, mode: JobMode, range: TimeRange) -> Job {
    Job {
        group: group.to_owned(),
        collector: collector.to_owned(),
        category: category.into(),
        mode: mode.into(),
        earliest: range.earliest_ms.map(timestamp),
        latest: range.latest_ms.map(timestamp),
        ..Default::default()
    }
}

/// The settings that a collector's configuration gives `job`.
pub fn spec(Runnable { catalog, collector, .. }: &Runnable, job: &Job) -> JobSpec {
    let (schedule, run) = (&collector.schedule, &collector.schedule.run);
    // A destructive job that is unfinished may have delivered files that it has yet to delete.
    let is_exclusive = job.tracks_state || (collector.collector.destructive && job.mode() == JobMode::Run);
    let (lane, lane_limit) = match job.category() {
        _ if is_exclusive => ("exclusive", 1),
        JobCategory::Scheduled => ("schedule", schedule.max_concurrent_runs),
        JobCategory::Backfill => ("backfill", BACKFILL_RUNS),
        _ => ("", 0),
    };
    JobSpec {
        filter: run.expression.clone(),
        log_level: run.log_level.to_string(),
        tracks_objects: job.tracks_state && collector.reads_objects(),
        lists_everything: true,
        resumable: is_exclusive || job.category() != JobCategory::Adhoc,
        resume_on_boot: collector.resume_on_boot,
        lane: if lane.is_empty() { String::new() } else { format!("{lane}/{}", collector.id) },
        lane_limit,
        holds_lane: is_exclusive,
        priority: match job.category() {
            JobCategory::Scheduled => CURRENT_SLOT,
            JobCategory::Backfill => PAST_SLOT,
            _ => ADHOC,
        },
        skippable: schedule.skippable && job.category() == JobCategory::Scheduled,
        min_task_bytes: run.min_task_size,
        max_task_bytes: run.max_task_size,
        max_reschedules: if run.reschedule_dropped_tasks { run.max_task_reschedule } else { 0 },
        timeout_ms: run.job_timeout.or(catalog.group.job_timeout).map_or(0, |timeout| timeout.as_millis() as u64),
        worker_affinity: collector.worker_affinity,
        tasks_per_core: match collector.collector.source {
            SourceConf::Filesystem(_) => 1,
            _ if collector.reads_objects() => 3,
            _ => 0,
        },
        replays: match &collector.collector.source {
            SourceConf::Lake(lake) => lake.dataset.clone(),
            _ => String::new(),
        },
        ttl_ms: collector.ttl.as_millis() as u64,
        ignore_group_jobs_limit: collector.ignore_group_jobs_limit,
        remove_fields: collector.remove_fields.clone(),
        stores_discovery: !collector.dont_store_discovery_results,
        ..Default::default()
    }
}

/// `current`'s configuration, on a job that still covers what `record` set out to.
pub fn resumption(record: &JobRecord, mut current: NewJob) -> NewJob {
    let JobSpec { filter, tracks_objects, lists_everything, resumable, lane, holds_lane, priority, skippable, .. } =
        record.spec().clone();
    let spec = current.spec.take().unwrap_or_default();
    current.spec = Some(JobSpec {
        filter,
        tracks_objects,
        lists_everything,
        resumable,
        lane,
        holds_lane,
        priority,
        skippable,
        routes_items: record.spec().routes_items,
        trace: record.spec().trace.clone(),
        ..spec
    });
    current
}
