//! The slots of a backfill.

use tonic::Status;
use trawl_proto::timestamp;
use trawl_proto::v1::{BackfillRequest, Slot, SlotKind};
use trawl_runtime::request::{self, invalid};

use crate::cadence::Cadence;
use crate::stored::StoredSchedule;

/// All are created in one transaction, which other writes wait for.
const MAX_SLOTS: usize = 10_000;
/// Long enough to move any relative time, however it is snapped.
const TWO_YEARS_MS: i64 = 2 * 366 * 86_400_000;

pub fn slots(request: &BackfillRequest, schedule: &StoredSchedule, now_ms: i64) -> Result<Vec<Slot>, Status> {
    let time = |field, text| {
        let resolved = trawl_model::time::resolve(request::required(field, text)?, now_ms, &schedule.range_zone);
        resolved.map_err(|why| invalid(field, why))
    };
    let (from_ms, to_ms) = (time("from", &request.from)?, time("to", &request.to)?);
    if from_ms >= to_ms {
        return Err(invalid("from", format!("{} is not before `to`, {}", timestamp(from_ms), timestamp(to_ms))));
    }
    let slot = |slot_ms, earliest_ms, latest_ms| {
        let (collector, kind) = (request.collector.clone(), SlotKind::Backfill.into());
        Slot { collector, slot_ms, kind, earliest_ms, latest_ms, ..Slot::default() }
    };
    let Some(cron) = &schedule.cron else { return Ok(vec![slot(to_ms, Some(from_ms), Some(to_ms))]) };

    let cadence = Cadence::new(cron, schedule.cron_zone.clone())?;
    let times: Vec<_> = cadence.all_after(from_ms - 1).take_while(|time| *time < to_ms).take(MAX_SLOTS + 1).collect();
    match times.last() {
        None => return Err(invalid("from", format!("the schedule `{cron}` has no slot between `from` and `to`"))),
        Some(&last) if last > now_ms => return Err(invalid("to", "the range has slots that are still to come")),
        Some(&last) if times.len() > MAX_SLOTS => {
            let why = format!("the range has more than {MAX_SLOTS} slots: stop at {}, then go on", timestamp(last));
            return Err(invalid("to", why));
        }
        Some(_) => {}
    }
    // An end that does not move with the slot would have every job collect the same events.
    let (one, other) = (schedule.range(now_ms), schedule.range(now_ms - TWO_YEARS_MS));
    let planned = times.iter().enumerate().map(|(index, &time)| {
        if one.earliest_ms == other.earliest_ms {
            let start = if index == 0 { from_ms } else { time };
            slot(time, Some(start), Some(times.get(index + 1).copied().unwrap_or(to_ms)))
        } else {
            slot(time, None, (one.latest_ms == other.latest_ms).then_some(time))
        }
    });
    Ok(planned.collect())
}
