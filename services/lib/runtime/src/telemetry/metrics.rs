//! Every metric, and a function to record each. Prometheus spells `trawl.queue.wait` in seconds
//! `trawl_queue_wait_seconds`, and adds `_total` to a counter.

use std::sync::LazyLock;
use std::time::Duration;

use opentelemetry::metrics::{Counter, Histogram, Meter};
use opentelemetry::{KeyValue, global};
use parking_lot::Mutex;
use trawl_proto::now_ms;
use trawl_proto::v1::{Counters, Job, JobMode};

const SECONDS: [f64; 14] = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0];

/// A group, a collector and a number.
pub type Readings = Vec<(String, String, i64)>;

static LAST_SUCCESS_MS: Mutex<Readings> = Mutex::new(Vec::new());
static PARKED_TASKS: Mutex<Readings> = Mutex::new(Vec::new());

fn meter() -> Meter {
    global::meter("trawl")
}

macro_rules! counter {
    ($name:literal, $description:literal) => {{
        static IT: LazyLock<Counter<u64>> =
            LazyLock::new(|| meter().u64_counter($name).with_description($description).build());
        &*IT
    }};
}

macro_rules! seconds {
    ($name:literal, $description:literal) => {{
        static IT: LazyLock<Histogram<f64>> = LazyLock::new(|| {
            let meter = meter();
            let histogram = meter.f64_histogram($name).with_description($description);
            histogram.with_unit("s").with_boundaries(SECONDS.into()).build()
        });
        &*IT
    }};
}

fn label(name: &'static str, value: &str) -> KeyValue {
    KeyValue::new(name, value.to_owned())
}

fn in_seconds(ms: i64) -> f64 {
    ms.max(0) as f64 / 1000.0
}

/// What a checkpoint has added to a job. A preview delivers nothing, and does not count.
pub fn checkpointed(job: &Job, added: &Counters) {
    if job.mode() == JobMode::Preview {
        return;
    }
    let events = counter!("trawl.events", "Checkpointed events, by what became of them");
    let bytes = counter!("trawl.bytes", "Checkpointed bytes, read or written");
    let counts = [
        (events, "delivered", added.events_delivered),
        (events, "time_range", added.dropped_time_range),
        (events, "filter", added.dropped_filter),
        (events, "duplicate", added.dropped_duplicate),
        (events, "pipeline", added.dropped_pipeline),
        (events, "dead_letter", added.dropped_dead_letter),
        (bytes, "read", added.bytes_read),
        (bytes, "written", added.bytes_written),
    ];
    for (counter, outcome, count) in counts.into_iter().filter(|(.., count)| *count > 0) {
        counter
            .add(count, &[label("group", &job.group), label("collector", &job.collector), label("outcome", outcome)]);
    }
}

/// An attempt has begun.
pub fn task_started(group: &str) {
    counter!("trawl.tasks.started", "Attempts at tasks").add(1, &[label("group", group)]);
}

/// An attempt has ended.
pub fn task_completed(group: &str, outcome: &str) {
    counter!("trawl.tasks.completed", "Attempts at tasks that have ended")
        .add(1, &[label("group", group), label("outcome", outcome)]);
}

/// A job that ran has come to rest.
pub fn job_finished(job: &Job) {
    counter!("trawl.jobs.finished", "Jobs that ran and came to rest")
        .add(1, &[label("group", &job.group), label("collector", &job.collector), label("state", &job.state().name())]);
}

/// A job has started for the first time.
pub fn queue_wait(group: &str, ms: i64) {
    seconds!("trawl.queue.wait", "From a job's creation to its start").record(in_seconds(ms), &[label("group", group)]);
}

/// A slot has become a job.
pub fn schedule_lag(group: &str, ms: i64) {
    seconds!("trawl.schedule.lag", "From a slot's time to its job's creation")
        .record(in_seconds(ms), &[label("group", group)]);
}

/// Replaces what the two gauges show.
pub fn set_collector_gauges(last_success_ms: Readings, parked_tasks: Readings) {
    static OBSERVED: std::sync::Once = std::sync::Once::new();
    (*LAST_SUCCESS_MS.lock(), *PARKED_TASKS.lock()) = (last_success_ms, parked_tasks);
    OBSERVED.call_once(|| {
        let (name, description) =
            ("trawl.collector.last_success.age", "Time since the last scheduled job that succeeded");
        gauge(name, description, "s", &LAST_SUCCESS_MS, |ms| in_seconds(now_ms() - ms));
        gauge("trawl.parked_tasks", "Tasks that are parked", "", &PARKED_TASKS, |count| count as f64);
    });
}

fn gauge(
    name: &'static str,
    description: &'static str,
    unit: &'static str,
    readings: &'static Mutex<Readings>,
    value: fn(i64) -> f64,
) {
    let meter = meter();
    let gauge = meter.f64_observable_gauge(name).with_description(description).with_unit(unit);
    gauge
        .with_callback(move |observer| {
            for (group, collector, reading) in readings.lock().iter() {
                observer.observe(value(*reading), &[label("group", group), label("collector", collector)]);
            }
        })
        .build();
}

pub(crate) fn elected(office: &str, as_captain: bool) {
    counter!("trawl.elections", "Elections that this process has won")
        .add(1, &[label("office", office), KeyValue::new("captain", as_captain)]);
}

pub(crate) fn request_shed() {
    counter!("trawl.requests.shed", "Requests refused for overload").add(1, &[]);
}

pub(super) fn fenced_write(rpc: &str) {
    counter!("trawl.fenced_writes", "Writes refused because their sender had been replaced")
        .add(1, &[label("rpc", rpc)]);
}

pub(super) fn call_answered(rpc: &str, code: &str, took: Duration) {
    seconds!("trawl.rpc.duration", "Calls that this process answered, until the answer began")
        .record(took.as_secs_f64(), &[label("rpc", rpc), label("code", code)]);
}
