//! When each executor ran a job's tasks, and how fast they read.

use std::collections::BTreeMap;

use maud::{Html, html};
use trawl_proto::v1::{Job, Task, TaskState};
use trawl_proto::{millis, now_ms};

use super::tasks;
use crate::view::chart::{self, Scale};
use crate::view::{Tone, parts, words};
use crate::visit::Visit;

const BUCKETS: i64 = 60;

/// A task's last attempt.
struct Bar<'a> {
    task: &'a Task,
    start: i64,
    end: i64,
}

/// `sample` is spread evenly over the job's tasks, and may be all of them.
pub fn card(visit: &Visit, job: &Job, sample: &[Task]) -> Html {
    let mut bars: Vec<_> = sample.iter().filter_map(bar).collect();
    bars.sort_by_key(|bar| bar.start);
    let (Some(first), Some(to)) = (bars.first(), bars.iter().map(|bar| bar.end).max()) else {
        return parts::card("Timeline", html! {}, parts::empty("No task has started", html! {}));
    };
    let (scale, total) = (Scale { from: first.start, to }, job.tasks.unwrap_or_default().total());
    let mut lanes = BTreeMap::<_, Vec<_>>::new();
    for bar in &bars {
        lanes.entry(&bar.task.executor).or_default().push(bar);
    }
    let aside = html! {
        @if sample.len() < total as usize {
            span.muted { "Estimated from " (sample.len()) " of " (words::count(total, "task")) }
        }
        (chart::legend(&[(Tone::Good, "done"), (Tone::Busy, "running"), (Tone::Warn, "parked"), (Tone::Bad, "failed")]))
    };
    let content = html! {
        div.timeline {
            @for (executor, bars) in &lanes {
                span.mono title=(executor) { (executor) }
                (lane(visit, job, scale, bars))
            }
            (throughput(scale, &bars, f64::from(total) / sample.len() as f64))
            span {} (scale.axis(|at| words::span(at - scale.from)))
        }
    };
    parts::card("Timeline", aside, content)
}

fn bar(task: &Task) -> Option<Bar<'_>> {
    let start = millis(task.start_time?);
    let end = if task.state() == TaskState::Running { now_ms() } else { task.end_time.map_or(start, millis) };
    Some(Bar { task, start, end: end.max(start + 1) })
}

/// The row of each bar: the first that is free when it starts.
fn rows(bars: &[&Bar]) -> Vec<usize> {
    let mut free_at = Vec::new();
    let place = |bar: &&Bar| {
        let row = free_at.iter().position(|time| *time <= bar.start).unwrap_or(free_at.len());
        free_at.resize(free_at.len().max(row + 1), 0);
        free_at[row] = bar.end;
        row
    };
    bars.iter().map(place).collect()
}

fn lane(visit: &Visit, job: &Job, scale: Scale, bars: &[&Bar]) -> Html {
    let rows = rows(bars);
    let height = rows.iter().max().map_or(1, |last| last + 1);
    html! {
        svg.lane height=((height * 14).clamp(20, 180)) role="img" aria-label="Tasks over time" {
            @for (Bar { task, start, end }, row) in bars.iter().zip(rows) {
                @let label = format!("Task {}, {}: {}", task.number, words::span(end - start), task.subject);
                @let rows = (row as f64 / height as f64, (row + 1) as f64 / height as f64);
                a href=(tasks::log_link(visit, job, task)) tabindex="-1" {
                    (scale.block((*start, *end), rows, tasks::tone(task.state()), &label))
                }
            }
        }
    }
}

/// Each task's bytes are spread over its time, and it stands for `weight` tasks.
fn throughput(scale: Scale, bars: &[Bar], weight: f64) -> Html {
    let edge = |bucket| scale.from + (scale.to - scale.from) * bucket / BUCKETS;
    let rate = |(from, to): (i64, i64)| {
        let read = |bar: &Bar| {
            let overlap = (bar.end.min(to) - bar.start.max(from)).max(0) as f64;
            bar.task.counters.unwrap_or_default().bytes_read as f64 * overlap / (bar.end - bar.start) as f64
        };
        bars.iter().map(read).sum::<f64>() * weight * 1000.0 / (to - from) as f64
    };
    let buckets = (0..BUCKETS).map(|bucket| (edge(bucket), edge(bucket + 1))).filter(|(from, to)| from < to);
    let rates: Vec<_> = buckets.map(|bucket| (bucket, rate(bucket))).collect();
    let peak = rates.iter().map(|(_, rate)| *rate).fold(f64::MIN_POSITIVE, f64::max);
    let shown = |rate: f64| format!("{}/s", words::size(rate as u64));
    html! {
        span { "Throughput" small { "peak " (shown(peak)) } }
        svg.lane height="64" role="img" aria-label="Bytes read over time" {
            @for (bucket, rate) in rates { (scale.block(bucket, (1.0 - rate / peak, 1.0), Tone::Busy, &shown(rate))) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_share_a_row_unless_they_overlap() {
        let task = Task::default();
        let bars = [(0, 10), (1, 3), (3, 12), (4, 5), (10, 11)].map(|(start, end)| Bar { task: &task, start, end });
        assert_eq!(rows(&bars.each_ref()), [0, 1, 1, 2, 0]);
    }
}
