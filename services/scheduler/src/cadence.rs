//! The slots of a cron expression in a zone, as epoch milliseconds.

use croner::Cron;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use tonic::Status;
use trawl_proto::v1::Timetable;
use trawl_runtime::request::invalid;

pub struct Cadence {
    cron: Cron,
    zone: TimeZone,
}

impl Cadence {
    pub fn new(cron: &str, zone: TimeZone) -> Result<Self, Status> {
        Ok(Self { cron: trawl_model::time::cron(cron).map_err(|why| invalid("cron", why))?, zone })
    }

    pub fn of(timetable: &Timetable) -> Result<Self, Status> {
        Self::new(&timetable.cron, zone(&timetable.timezone, &TimeZone::UTC)?)
    }

    /// The first slot later than `ms`.
    pub fn after(&self, ms: i64) -> Option<i64> {
        let slot = self.cron.find_next_occurrence(&self.second_of(ms)?, false).ok()?;
        Some(slot.timestamp().as_millisecond())
    }

    /// The slots later than `ms`, in order.
    pub fn all_after(&self, ms: i64) -> impl Iterator<Item = i64> {
        std::iter::successors(self.after(ms), |slot| self.after(*slot))
    }

    /// The last slot no later than `ms`.
    pub fn through(&self, ms: i64) -> Option<i64> {
        let slot = self.cron.find_previous_occurrence(&self.second_of(ms)?, true).ok()?;
        Some(slot.timestamp().as_millisecond())
    }

    /// ISO 8601, with the zone's offset at that time.
    pub fn local_time(&self, ms: i64) -> String {
        self.second_of(ms).map_or_default(|time| time.timestamp().display_with_offset(time.offset()).to_string())
    }

    fn second_of(&self, ms: i64) -> Option<ZonedDateTime> {
        Some(Timestamp::from_second(ms.div_euclid(1000)).ok()?.to_zoned_datetime(self.zone.clone()))
    }
}

/// The zone of that name; UTC for none.
pub fn zone(name: &str, local: &TimeZone) -> Result<TimeZone, Status> {
    trawl_expr::time::zone(name, local).map_err(|why| invalid("timezone", why))
}
