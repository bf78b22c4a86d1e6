//! How a job went, in a few lines for a person.

use indicatif::HumanCount;
use trawl_proto::millis;
use trawl_proto::v1::{Job, JobMode, JobState};

use super::print::{count, plain, size};

/// `status` is the word for how it stands.
pub fn summary(job: &Job, status: &str) -> String {
    let (counters, tasks) = (job.counters.unwrap_or_default(), job.tasks.unwrap_or_default());
    let took = job
        .start_time
        .zip(job.end_time)
        .map(|(start, end)| format!(" in {:.2} s", (millis(end) - millis(start)) as f64 / 1000.0));
    let mut lines = vec![format!("job {} ({}): {status}{}", job.id, job.collector, took.unwrap_or_default())];
    let mut line = |label: &str, parts: Vec<Option<String>>| {
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        if !parts.is_empty() {
            lines.push(format!("  {label:<8} {}", parts.join(", ")));
        }
    };
    let always = |number: u64, what: &str| Some(format!("{} {what}", HumanCount(number)));
    let if_any = |number: u64, what: &str| always(number, what).filter(|_| number > 0);

    let is_run = job.mode() == JobMode::Run;
    let read = always(counters.items_read, "read").filter(|_| is_run);
    line(
        "items",
        vec![
            always(counters.items_found, "found"),
            read,
            if_any(counters.items_unchanged, "unchanged since an earlier run"),
        ],
    );
    if is_run {
        let files = if counters.files_written > 0 {
            format!(" in {}", count(counters.files_written, "file"))
        } else {
            String::new()
        };
        line(
            "bytes",
            vec![Some(format!("{} read, {} written{files}", size(counters.bytes_read), size(counters.bytes_written)))],
        );
        let undated = if_any(counters.events_undated, "without a timestamp");
        line(
            "events",
            vec![always(counters.events_read, "read"), always(counters.events_delivered, "delivered"), undated],
        );
    }
    if job.mode() != JobMode::Discover {
        let mut dropped: Vec<_> =
            counters.dropped().iter().map(|(reason, events)| if_any(*events, &format!("by {reason}"))).collect();
        if is_run && dropped.iter().all(Option::is_none) {
            dropped = vec![Some("none".into())];
        }
        line("dropped", dropped);
        let absent = if_any(counters.arrays_absent, "documents lacked the rule's array and were delivered whole");
        line("warning", vec![if_any(counters.expression_errors, "expressions threw"), absent]);
    }
    line("tasks", vec![if_any(tasks.failed.into(), "failed"), if_any(tasks.parked.into(), "parked")]);
    job.errors.iter().for_each(|error| line("error", vec![Some(plain(error))]));
    let next = match job.state() {
        JobState::Failed if job.resume_time.is_some() => {
            Some("the next run resumes this job from its checkpoints".to_owned())
        }
        JobState::Failed | JobState::Incomplete if is_run => {
            Some(format!("`trawl job retry {}` runs only what is left", job.id))
        }
        _ => None,
    };
    line("next", vec![next]);
    lines.join("\n")
}
