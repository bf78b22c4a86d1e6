//! How jobs and tasks move from state to state.

use tonic::Status;
use trawl_proto::timestamp;
use trawl_proto::v1::{AttemptEnd, JobMode, JobRecord, JobState, Outcome, TaskRecord, TaskState};

/// Tries without progress before a task with a permanent error is parked.
const TRIES: u32 = 3;
/// A job shows this many errors. The rest are with its tasks.
const MAX_ERRORS: usize = 20;
const FIRST_RESUME_MS: i64 = 2_000;
const LONGEST_RESUME_MS: i64 = 300_000;

/// Starts a task's next attempt, which fences all the earlier ones.
pub fn claim(record: &mut TaskRecord, executor: &str, now_ms: i64) {
    record.sequence = 0;
    record.progressed = false;
    let task = record.task_mut();
    task.attempt += 1;
    task.executor = executor.to_owned();
    task.start_time = Some(timestamp(now_ms));
    task.end_time = None;
    task.set_state(TaskState::Running);
}

/// Whether `attempt` is the one that may write.
pub fn is_current(record: &TaskRecord, attempt: u32) -> bool {
    record.state() == TaskState::Running && record.task().attempt == attempt
}

/// Whether it has checkpointed files that may not be published yet. Their events count as delivered.
pub fn holds_files(record: &TaskRecord) -> bool {
    record.unpublished.iter().any(|commit| !commit.files.is_empty())
}

/// Decides what becomes of a task, and perhaps of its job, when its current attempt ends.
pub fn end_attempt(record: &mut TaskRecord, job: &mut JobRecord, end: &AttemptEnd, now_ms: i64) {
    if end.settled {
        record.unpublished.clear();
    }
    if record.progressed {
        record.failures = 0;
    }
    let outcome = end.outcome();
    let failed = !matches!(outcome, Outcome::Done | Outcome::Stopped);
    record.failures += u32::from(failed);
    let again = if end.settled { TaskState::Pending } else { TaskState::Unsettled };
    // A preview's caller is waiting, and a second try would show events twice.
    let may_retry = job.job().mode() != JobMode::Preview;
    let state = match outcome {
        Outcome::Done => TaskState::Done,
        Outcome::Stopped | Outcome::Unspecified => again,
        Outcome::Transient if may_retry && record.failures <= job.spec().max_reschedules => again,
        Outcome::Permanent if may_retry && record.failures < TRIES => again,
        Outcome::Permanent => TaskState::Parked,
        // Nothing resumes a cancelled job, so what it could not publish stays in view.
        _ if job.is_being_cancelled() && holds_files(record) => TaskState::Parked,
        Outcome::Transient | Outcome::Unfinished | Outcome::Halt => TaskState::Failed,
    };
    if state == TaskState::Done {
        record.items.clear();
        record.progress = None;
    }
    if matches!(state, TaskState::Failed | TaskState::Parked) {
        note(job, &end.error);
    }
    if outcome == Outcome::Halt && job.job().state() == JobState::Running {
        begin_stopping(job, JobState::Failed);
    }
    let task = record.task_mut();
    if outcome != Outcome::Stopped {
        task.error.clone_from(&end.error);
    }
    task.end_time = Some(timestamp(now_ms));
    task.set_state(state);
}

/// Gives a failed or parked task a fresh set of tries.
pub fn revive(record: &mut TaskRecord) {
    record.failures = 0;
    let state = if holds_files(record) { TaskState::Unsettled } else { TaskState::Pending };
    record.task_mut().set_state(state);
}

/// Adds to the errors that the job shows.
pub fn note(record: &mut JobRecord, error: &str) {
    let errors = &mut record.job_mut().errors;
    if !error.is_empty() && errors.len() < MAX_ERRORS && !errors.iter().any(|known| known == error) {
        errors.push(error.to_owned());
    }
}

/// Has the job settle its tasks, and then end as `target`.
pub fn begin_stopping(record: &mut JobRecord, target: JobState) {
    record.set_stop_as(target);
    let job = record.job_mut();
    (job.resume_time, job.end_time) = (None, None);
    job.set_state(JobState::Stopping);
}

/// Takes a job to `target`: at once if it is idle, and otherwise when its tasks have settled.
pub fn stop(record: &mut JobRecord, target: JobState, reason: &str, now_ms: i64) -> Result<(), Status> {
    let job = record.job();
    let is_unfinished = matches!(job.state(), JobState::Waiting | JobState::Paused) || job.resume_time.is_some();
    match job.state() {
        JobState::Running => begin_stopping(record, target),
        JobState::Stopping if target == JobState::Cancelled => begin_stopping(record, target),
        JobState::Stopping => return Ok(()),
        state if state == target && target != JobState::Failed => return Ok(()),
        // The coordinator joins its tasks' fingerprints as it finishes the job.
        _ if target == JobState::Cancelled && is_unfinished && record.has_unsaved_fingerprints() => {
            begin_stopping(record, target);
        }
        _ if is_unfinished => come_to_rest(record, target, now_ms),
        state => {
            return Err(Status::failed_precondition(format!("job {} has already ended: {}", job.id, state.name())));
        }
    }
    note(record, reason);
    Ok(())
}

/// The state in which a job ends that has no task left to run.
pub fn outcome(record: &JobRecord) -> JobState {
    let tasks = record.job().tasks.unwrap_or_default();
    match record.job().state() {
        JobState::Stopping => record.stop_as(),
        _ if tasks.failed > 0 => JobState::Failed,
        _ if tasks.parked > 0 => JobState::Incomplete,
        _ => JobState::Succeeded,
    }
}

/// Leaves a job in a state in which it has no tasks in flight. A failure is given its time to resume.
pub fn come_to_rest(record: &mut JobRecord, state: JobState, now_ms: i64) {
    let mut resume_time = None;
    if state == JobState::Failed && record.spec().resumable && !record.state_moved {
        let events = record.job().counters.unwrap_or_default().events_read;
        record.setbacks = if events > record.events_at_setback { 1 } else { record.setbacks + 1 };
        record.events_at_setback = events;
        let wait = FIRST_RESUME_MS << (record.setbacks - 1).min(16);
        resume_time = Some(timestamp(now_ms + wait.min(LONGEST_RESUME_MS)));
    }
    let job = record.job_mut();
    job.resume_time = resume_time;
    job.end_time = state.has_ended().then(|| timestamp(now_ms));
    job.set_state(state);
}

/// Puts a paused or failed job back in line.
pub fn resume(record: &mut JobRecord) {
    record.revision += 1;
    record.pinned_executor.clear();
    let job = record.job_mut();
    job.errors.clear();
    (job.resume_time, job.end_time, job.reap_time) = (None, None, None);
    job.reap_reason.clear();
    job.set_state(JobState::Waiting);
}
