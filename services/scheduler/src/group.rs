//! Runs one worker group's agenda: sleeps until something is due, submits it, and records the marks.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::sync::watch;
use tonic::{Response, Status};
use trawl_proto::v1::{
    CountWaitingSlotsRequest, JobState, MarkSchedulesRequest, ReadSchedulesRequest, ScheduleTerm, Slot,
    SubmitSlotsRequest,
};
use trawl_proto::{millis, now_ms};
use trawl_runtime::telemetry::{Span, metrics};
use trawl_runtime::{Peers, persist};

use crate::agenda::{Agenda, Due};

const SCHEDULES_PER_PAGE: u32 = 5000;
const SLOTS_PER_CALL: usize = 1000;
const CALLS_AT_ONCE: usize = 3;
/// Timers count elapsed time, so a step of the wall clock is noticed only on waking.
const LONGEST_SLEEP_MS: i64 = 10_000;
/// How soon catching up looks for room again: after it found some, and at the latest.
const BRISK_PACE_MS: i64 = 100;
const SLOW_PACE_MS: i64 = 2_000;
const AFTER_A_REFUSAL: Duration = Duration::from_secs(5);

pub struct GroupScheduler {
    peers: Peers,
    group: String,
    agenda: Agenda,
    pace_ms: i64,
    paced_at_ms: i64,
}

impl GroupScheduler {
    pub fn new(peers: Peers, group: String, started_ms: i64) -> Self {
        Self { peers, group, agenda: Agenda::new(started_ms), pace_ms: BRISK_PACE_MS, paced_at_ms: 0 }
    }

    pub async fn run(mut self, mut versions: watch::Receiver<HashMap<String, u64>>) {
        let mut loaded = None;
        loop {
            let version = versions.borrow_and_update().get(&self.group).copied();
            if version != loaded {
                self.load(now_ms).await;
                loaded = version;
            }
            let changed = match self.step(now_ms()).await {
                Some(wake_ms) => {
                    let pause = Duration::from_millis((wake_ms - now_ms()).clamp(0, LONGEST_SLEEP_MS) as u64);
                    tokio::time::timeout(pause, versions.changed()).await.unwrap_or(Ok(()))
                }
                None => versions.changed().await,
            };
            if changed.is_err() {
                return;
            }
        }
    }

    /// Reads the group's schedules.
    pub async fn load(&mut self, clock: impl Fn() -> i64) {
        let mut terms = Vec::<ScheduleTerm>::new();
        loop {
            let last = terms.last().and_then(|term| term.timetable.as_ref());
            let after = last.map_or_default(|timetable| timetable.collector.clone());
            let request = ReadSchedulesRequest { group: self.group.clone(), after, limit: SCHEDULES_PER_PAGE };
            let page = insist("read the schedules", || {
                let (mut store, request) = (self.peers.schedule_store(), request.clone());
                async move { store.read_schedules(request).await }
            });
            let page = page.await.terms;
            let is_last = page.len() < SCHEDULES_PER_PAGE as usize;
            terms.extend(page);
            if is_last {
                return self.agenda.load(terms, clock());
            }
        }
    }

    /// Does what is due at `now_ms`, and returns when there will be more.
    pub async fn step(&mut self, now_ms: i64) -> Option<i64> {
        let current = self.agenda.take_due(now_ms);
        self.submit(current).await;
        if self.agenda.is_behind() && (now_ms - self.paced_at_ms).abs() >= self.pace_ms {
            let waiting = insist("count the waiting jobs", || {
                let (mut store, group) = (self.peers.schedule_store(), self.group.clone());
                async move { store.count_waiting_slots(CountWaitingSlotsRequest { group }).await }
            });
            let waiting = waiting.await.waiting;
            let missed = self.agenda.take_missed(&waiting);
            self.pace_ms = if missed.slots.is_empty() { (self.pace_ms * 2).min(SLOW_PACE_MS) } else { BRISK_PACE_MS };
            self.paced_at_ms = now_ms;
            self.submit(missed).await;
        }
        let next_pace_ms = self.agenda.is_behind().then_some(self.paced_at_ms + self.pace_ms);
        self.agenda.next_ms().into_iter().chain(next_pace_ms).min()
    }

    async fn submit(&self, Due { mut slots, marks }: Due) {
        // A collector's slots share a call, even those of two terms, so that they become jobs in order.
        slots.retain(|slots| !slots.is_empty());
        slots.sort_by(|a, b| (&a[0].collector, a[0].slot_ms).cmp(&(&b[0].collector, b[0].slot_ms)));
        let mut calls = Vec::<Vec<Slot>>::new();
        for slots in slots {
            match calls.last_mut() {
                Some(call) if call.len() < SLOTS_PER_CALL || call[call.len() - 1].collector == slots[0].collector => {
                    call.extend(slots);
                }
                _ => calls.push(slots),
            }
        }
        let call = |mut slots: Vec<Slot>| async move {
            let start_trace = |slot: &mut Slot| {
                let span = Span::start("slot").with("trawl.collector", slot.collector.clone());
                slot.trace = span.text();
                span
            };
            let _spans: Vec<_> = slots.iter_mut().map(start_trace).collect();
            let request = SubmitSlotsRequest { group: self.group.clone(), slots, request_id: String::new() };
            let submitted = insist("submit schedule slots", || {
                let mut coordinator = self.peers.dispatch();
                let request = request.clone();
                async move { coordinator.submit_slots(request).await }
            })
            .await;
            for job in submitted.jobs.iter().filter(|job| job.state() != JobState::Skipped) {
                metrics::schedule_lag(&self.group, job.create_time.map_or(0, millis) - job.slot_time.map_or(0, millis));
            }
        };
        stream::iter(calls).for_each_concurrent(CALLS_AT_ONCE, call).await;
        if !marks.is_empty() {
            insist("record the schedules' progress", || {
                let (mut store, marks) = (self.peers.schedule_store(), marks.clone());
                async move { store.mark_schedules(MarkSchedulesRequest { marks }).await }
            })
            .await;
        }
    }
}

/// Makes a call until it succeeds. Giving up would lose slots, even over a refusal such as a full disk.
async fn insist<T, F>(what: &str, mut call: impl FnMut() -> F) -> T
where
    F: Future<Output = Result<Response<T>, Status>>,
{
    loop {
        match persist(what, &mut call).await {
            Ok(answer) => return answer,
            Err(status) => tracing::error!("cannot {what}: {}", status.message()),
        }
        tokio::time::sleep(AFTER_A_REFUSAL).await;
    }
}
