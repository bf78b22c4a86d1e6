//! One attempt at a task: settle what earlier attempts left, do the work, and say how it ended.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use trawl_connectors::{Failure, Fault, Log};
use trawl_model::LogLevel;
use trawl_proto::v1::{Assignment, Attempt, AttemptEnd, Counters, Outcome, TaskKind, TaskRecord};
use trawl_runtime::Peers;
use trawl_runtime::telemetry::Span;

use crate::job::Job;
use crate::log::TaskLog;
use crate::{Executor, collect, commit, discover};

const FIRST_RETRY: Duration = Duration::from_millis(100);

/// How the worker steers and observes an attempt.
pub struct Control {
    pub stop: CancellationToken,
    /// What it has done since its last checkpoint.
    pub unsaved: Mutex<Counters>,
    /// The events in the dead-letter files that it has finished since then.
    pub dead_lettered: AtomicU64,
}

impl Control {
    pub fn new(stop: CancellationToken) -> Self {
        Self { stop, unsaved: Mutex::default(), dead_lettered: AtomicU64::new(0) }
    }
}

/// All that the steps of an attempt need.
pub struct Context {
    pub peers: Peers,
    pub job: Arc<Job>,
    pub attempt: Attempt,
    pub control: Arc<Control>,
    pub log: TaskLog,
    pub span: Span,
}

/// Why an attempt ended before its task was done.
#[derive(Clone, Debug)]
pub enum Interruption {
    /// It was told to stop, or has been superseded.
    Stopped,
    Failed(Failure),
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// How an attempt's work ended.
pub struct Ending {
    pub result: Result<(), Interruption>,
    /// Whether it has left nothing staged.
    pub is_settled: bool,
}

impl Ending {
    pub fn unsettled(interruption: Interruption) -> Self {
        Self { result: Err(interruption), is_settled: false }
    }
}

pub async fn run(executor: Arc<Executor>, assignment: Assignment, control: Arc<Control>) -> AttemptEnd {
    let (attempt, record) = (assignment.attempt.unwrap_or_default(), assignment.record.unwrap_or_default());
    let job = match control
        .stop
        .run_until_cancelled(executor.jobs.get(&executor, &attempt.job_id, assignment.revision))
        .await
    {
        Some(Ok(job)) => job,
        Some(Err(failure)) => {
            return AttemptEnd { outcome: Outcome::Halt.into(), error: failure.message, ..Default::default() };
        }
        None => {
            return AttemptEnd {
                outcome: Outcome::Stopped.into(),
                settled: attempt.attempt == 1,
                ..Default::default()
            };
        }
    };
    let log = TaskLog::new(job.clone(), &attempt, record.task().kind());
    let span = Span::of_job(&job.record, &format!("{} task", record.task().kind().name()))
        .with("trawl.task", i64::from(attempt.task))
        .with("trawl.attempt", i64::from(attempt.attempt));
    executor.tally.started(&executor.options.group);
    let cx = Arc::new(Context { peers: executor.peers.clone(), job, attempt, control, log, span });
    cx.log.write(LogLevel::Debug, &format!("attempt {} starts on {}", cx.attempt.attempt, executor.options.id));

    let Ending { result, is_settled } = cx.span.cover(work(&cx, record, assignment.settle_only)).await;
    cx.job.source.wind_down().await;
    let (outcome, error) = match result {
        Ok(()) => (Outcome::Done, String::new()),
        Err(Interruption::Stopped) => (Outcome::Stopped, String::new()),
        Err(Interruption::Failed(failure)) => {
            let outcome = match failure.fault {
                Fault::Transient => Outcome::Transient,
                Fault::Permanent => Outcome::Permanent,
                Fault::Unfinished => Outcome::Unfinished,
                Fault::Halt => Outcome::Halt,
            };
            (outcome, cx.log.failure(&failure))
        }
    };
    let name = format!("{outcome:?}").to_lowercase();
    executor.tally.completed(&executor.options.group, &name);
    cx.span.end(name, !matches!(outcome, Outcome::Done | Outcome::Stopped));
    AttemptEnd { attempt: None, outcome: outcome.into(), error, settled: is_settled }
}

async fn work(cx: &Arc<Context>, record: TaskRecord, settle_only: bool) -> Ending {
    let is_collect = record.task().kind() == TaskKind::Collect;
    let before = async {
        // Waiting mends no file.
        let reads_files = record.unpublished.is_empty() && record.items.iter().any(|item| item.object.is_some());
        if record.failures > 0 && !reads_files {
            tokio::time::sleep(FIRST_RETRY * (1 << record.failures.min(7))).await;
        }
        if is_collect && cx.attempt.attempt > 1 { commit::settle(cx, &record.unpublished).await } else { Ok(()) }
    };
    match cx.control.stop.run_until_cancelled(before).await {
        None => Ending { result: Err(Interruption::Stopped), is_settled: cx.attempt.attempt == 1 },
        Some(Err(failure)) => Ending::unsettled(failure.into()),
        Some(Ok(())) if settle_only => Ending { result: Err(Interruption::Stopped), is_settled: true },
        Some(Ok(())) if is_collect => collect::run(cx, record).await,
        Some(Ok(())) => {
            let result = cx.control.stop.run_until_cancelled(discover::run(cx)).await;
            Ending { result: result.unwrap_or(Err(Interruption::Stopped)), is_settled: true }
        }
    }
}
