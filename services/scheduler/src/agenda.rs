//! A group's schedules on a timer heap. It decides what to submit and when, and does no I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, VecDeque};

use trawl_proto::v1::{ScheduleTerm, Slot};

use crate::track::{CLOCK_SLACK_MS, Track};

/// A slot that cannot be submitted within this time is missed.
const LATE_MS: i64 = 60_000;
/// So is one that passed more than this before the scheduler started.
const HANDOVER_MS: i64 = 1_000;
/// How many missed slots may be waiting as jobs: of one collector, and of all unless more than this are behind.
const WAITING_EACH: usize = 16;
const WAITING_IN_ALL: usize = 1000;

/// Slots to submit, and the marks to record afterwards.
#[derive(Default)]
pub struct Due {
    /// Each list is one schedule's, in order of time.
    pub slots: Vec<Vec<Slot>>,
    pub marks: HashMap<i64, i64>,
}

pub struct Agenda {
    /// By term id.
    tracks: BTreeMap<i64, Track>,
    timers: BinaryHeap<Reverse<(i64, i64)>>,
    /// The tracks with a backlog, in the order of their turns.
    behind: VecDeque<i64>,
    /// The tracks whose marks have gone back.
    rewound: BTreeSet<i64>,
    started_ms: i64,
    latest_ms: i64,
}

impl Agenda {
    pub fn new(started_ms: i64) -> Self {
        let (tracks, timers, behind, rewound) = Default::default();
        Self { tracks, timers, behind, rewound, started_ms, latest_ms: started_ms }
    }

    /// Takes all of the group's terms, and keeps its own progress on those that it knows.
    pub fn load(&mut self, terms: Vec<ScheduleTerm>, now_ms: i64) {
        let mut earlier = std::mem::take(&mut self.tracks);
        for term in terms {
            let (id, collector) = (term.id, term.timetable.as_ref().map(|timetable| timetable.collector.clone()));
            match Track::new(term, earlier.remove(&id), now_ms) {
                Ok(track) => drop(self.tracks.insert(id, track)),
                Err(why) => tracing::error!(collector, "cannot run the schedule: {}", why.message()),
            }
        }
        self.reset(now_ms);
    }

    fn reset(&mut self, now_ms: i64) {
        self.rewound.extend(self.tracks.iter_mut().filter_map(|(id, track)| track.rewind(now_ms).then_some(*id)));
        self.timers = self.tracks.iter().filter_map(|(id, track)| Some(Reverse((track.due_ms()?, *id)))).collect();
        self.behind = self.tracks.iter().filter_map(|(id, track)| track.is_behind().then_some(*id)).collect();
        self.started_ms = self.started_ms.min(now_ms);
        self.latest_ms = now_ms;
    }

    /// When the next slot is due.
    pub fn next_ms(&self) -> Option<i64> {
        self.timers.peek().map(|Reverse((due_ms, _))| *due_ms)
    }

    pub fn is_behind(&self) -> bool {
        !self.behind.is_empty()
    }

    /// The current slots, and the records of skipped ones.
    pub fn take_due(&mut self, now_ms: i64) -> Due {
        if now_ms < self.latest_ms - CLOCK_SLACK_MS {
            tracing::warn!("the clock has gone back by {} s", (self.latest_ms - now_ms) / 1000);
            self.reset(now_ms);
        }
        self.latest_ms = self.latest_ms.max(now_ms);
        let missed_ms = (self.started_ms - HANDOVER_MS).max(now_ms - LATE_MS);
        let mut due = Due::default();
        let rewound = std::mem::take(&mut self.rewound).into_iter();
        due.marks.extend(rewound.filter_map(|id| Some((id, self.tracks.get(&id)?.mark_ms()))));
        while let Some(&Reverse((due_ms, id))) = self.timers.peek()
            && due_ms <= now_ms
        {
            self.timers.pop();
            let Some(track) = self.tracks.get_mut(&id) else { continue };
            let was_behind = track.is_behind();
            due.slots.extend(Some(track.advance(now_ms, missed_ms)).filter(|slots| !slots.is_empty()));
            due.marks.insert(id, track.mark_ms());
            if track.is_behind() && !was_behind {
                self.behind.push_back(id);
            }
            if track.has_ended() {
                self.tracks.remove(&id);
            } else {
                self.timers.extend(track.due_ms().map(|due_ms| Reverse((due_ms, id))));
            }
        }
        due
    }

    /// As many missed slots as there is room for, given each collector's `waiting` jobs.
    pub fn take_missed(&mut self, waiting: &HashMap<String, u32>) -> Due {
        let allowed = (WAITING_IN_ALL / self.behind.len().max(1)).clamp(1, WAITING_EACH);
        let (mut due, mut taken) = (Due::default(), 0);
        for _ in 0..self.behind.len() {
            let Some(id) = self.behind.pop_front_if(|_| taken < WAITING_IN_ALL) else { break };
            let Some(track) = self.tracks.get_mut(&id) else { continue };
            let room = allowed.saturating_sub(waiting.get(&track.timetable.collector).map_or(0, |&n| n as usize));
            if room > 0 {
                let slots = track.catch_up(room);
                taken += slots.len();
                due.slots.push(slots);
                due.marks.insert(id, track.mark_ms());
            }
            self.behind.extend(track.is_behind().then_some(id));
        }
        due
    }
}
