//! One schedule's progress: which of its slots are current, which are behind, and which are only recorded.

use jiff::tz::TimeZone;
use tonic::Status;
use trawl_proto::v1::{ScheduleTerm, Slot, SlotKind, Timetable};
use trawl_proto::{millis, timestamp};

use crate::cadence::{self, Cadence};

/// A clock that goes back by more than this was wrong before. A smaller step is waited out.
pub const CLOCK_SLACK_MS: i64 = 60_000;

pub struct Track {
    pub timetable: Timetable,
    cadence: Cadence,
    /// When the schedule was changed or disabled.
    until_ms: Option<i64>,
    /// Each slot up to here has been handed out, or is in the backlog.
    cursor_ms: i64,
    backlog: Option<Backlog>,
}

/// Missed slots that are still to be run.
#[derive(Clone, Copy)]
struct Backlog {
    after_ms: i64,
    through_ms: i64,
}

impl Track {
    /// `earlier` is how far this process has come with the same term.
    pub fn new(term: ScheduleTerm, earlier: Option<Track>, now_ms: i64) -> Result<Self, Status> {
        let timetable = term.timetable.unwrap_or_default();
        // After a crash the mark may be behind the last job, whose slot must not be called skipped.
        let last_slot = term.last_job.and_then(|job| job.slot_time).map(millis);
        let last_slot = last_slot.filter(|slot| !timetable.resume_missed && *slot <= term.until_ms.unwrap_or(now_ms));
        let stored = (last_slot.map_or(term.mark_ms, |slot| slot.max(term.mark_ms)), None);
        let (cursor_ms, backlog) = earlier.map_or(stored, |earlier| (earlier.cursor_ms, earlier.backlog));
        Ok(Self { cadence: Cadence::of(&timetable)?, timetable, until_ms: term.until_ms, cursor_ms, backlog })
    }

    /// Every slot up to this time has been handed out.
    pub fn mark_ms(&self) -> i64 {
        self.backlog.map_or(self.cursor_ms, |backlog| backlog.after_ms)
    }

    pub fn is_behind(&self) -> bool {
        self.backlog.is_some()
    }

    pub fn has_ended(&self) -> bool {
        self.until_ms.is_some()
    }

    fn replays(&self) -> bool {
        self.timetable.resume_missed && !self.has_ended()
    }

    /// When [`advance`](Self::advance) next has something to do.
    pub fn due_ms(&self) -> Option<i64> {
        let winds_up = self.has_ended() || (self.is_behind() && !self.replays());
        if winds_up { Some(i64::MIN) } else { self.cadence.after(self.cursor_ms) }
    }

    /// Goes back with a clock that has been corrected, and says whether it did. Slots that have jobs keep them.
    pub fn rewind(&mut self, now_ms: i64) -> bool {
        let is_ahead = self.cursor_ms > now_ms + CLOCK_SLACK_MS;
        if is_ahead {
            self.cursor_ms = now_ms;
            let past = self.backlog.filter(|backlog| backlog.after_ms < now_ms);
            self.backlog = past.map(|backlog| Backlog { through_ms: backlog.through_ms.min(now_ms), ..backlog });
        }
        is_ahead
    }

    /// Hands out what is due. The slots up to `missed_ms` count as missed.
    pub fn advance(&mut self, now_ms: i64, missed_ms: i64) -> Vec<Slot> {
        let horizon_ms = self.until_ms.map_or(now_ms, |until_ms| until_ms.min(now_ms + CLOCK_SLACK_MS));
        let joins_backlog = self.is_behind() && self.timetable.in_order && self.replays();
        let behind_ms = if joins_backlog { horizon_ms } else { missed_ms.min(horizon_ms) };
        if self.cadence.after(self.cursor_ms).is_some_and(|slot| slot <= behind_ms) {
            let through_ms = if self.timetable.in_order && self.replays() { horizon_ms } else { behind_ms };
            self.backlog = Some(Backlog { after_ms: self.mark_ms(), through_ms });
            self.cursor_ms = through_ms;
        }
        let replays = self.replays();
        let mut slots = Vec::from_iter(self.backlog.take_if(|_| !replays).and_then(|backlog| self.skip(backlog)));
        let current = self.cadence.all_after(self.cursor_ms).take_while(|slot| *slot <= horizon_ms);
        slots.extend(current.map(|slot_ms| self.slot(slot_ms, SlotKind::Unspecified)));
        self.cursor_ms = self.cursor_ms.max(self.until_ms.unwrap_or(now_ms));
        slots
    }

    /// Hands out the next `count` slots of the backlog.
    pub fn catch_up(&mut self, count: usize) -> Vec<Slot> {
        let Some(backlog) = self.backlog else { return Vec::new() };
        let rest = self.cadence.all_after(backlog.after_ms).take_while(|slot| *slot <= backlog.through_ms);
        let mut times: Vec<_> = rest.take(count + 1).collect();
        let first_left = (times.len() > count).then(|| times.pop()).flatten();
        self.backlog = first_left.map(|slot| Backlog { after_ms: slot - 1, ..backlog });
        // A slot that gave way could be overtaken by its successor.
        let kind = if self.timetable.in_order { SlotKind::Unspecified } else { SlotKind::CatchUp };
        times.into_iter().map(|slot_ms| self.slot(slot_ms, kind)).collect()
    }

    /// One record for all of a backlog: its last slot, with a range that starts where its first slot's would have.
    fn skip(&self, backlog: Backlog) -> Option<Slot> {
        let first = self.cadence.after(backlog.after_ms).filter(|first| *first <= backlog.through_ms)?;
        let last = self.cadence.through(backlog.through_ms)?.max(first);
        let zone = cadence::zone(&self.timetable.range_timezone, &TimeZone::UTC).ok();
        let earliest_ms = zone.and_then(|zone| trawl_model::time::resolve(&self.timetable.earliest, first, &zone).ok());
        let why = if self.timetable.resume_missed { "the schedule has since changed" } else { "resumeMissed is off" };
        let reason = if first == last {
            format!("missed the slot of {}, and {why}", timestamp(first))
        } else {
            format!("missed the slots from {} to {}, and {why}", timestamp(first), timestamp(last))
        };
        Some(Slot { earliest_ms, reason, ..self.slot(last, SlotKind::Skipped) })
    }

    fn slot(&self, slot_ms: i64, kind: SlotKind) -> Slot {
        Slot { collector: self.timetable.collector.clone(), slot_ms, kind: kind.into(), ..Slot::default() }
    }
}
