//! The jobs of a backfill: its range, cut where the schedule's slots fall so that each is of the usual size.

use tonic::Status;
use trawl_proto::timestamp;
use trawl_proto::v1::{BackfillRequest, Slot, SlotKind};
use trawl_runtime::request::{self, invalid};

use crate::cadence::Cadence;
use crate::stored::StoredSchedule;

/// All are created in one transaction, which other writes wait for.
const MAX_SLOTS: usize = 10_000;

pub fn slots(request: &BackfillRequest, schedule: &StoredSchedule, now_ms: i64) -> Result<Vec<Slot>, Status> {
    let time = |field, text| {
        let resolved = trawl_model::time::resolve(request::required(field, text)?, now_ms, &schedule.range_zone);
        resolved.map_err(|why| invalid(field, why))
    };
    let (from_ms, to_ms) = (time("from", &request.from)?, time("to", &request.to)?);
    if from_ms >= to_ms {
        return Err(invalid("from", format!("{} is not before `to`, {}", timestamp(from_ms), timestamp(to_ms))));
    }
    let cadence = schedule.cron.as_ref().map(|cron| Cadence::new(cron, schedule.cron_zone.clone())).transpose()?;
    let inside = cadence.iter().flat_map(|cadence| cadence.all_after(from_ms)).take_while(|time| *time < to_ms);
    let cuts: Vec<_> = inside.take(MAX_SLOTS).collect();
    match cuts.last() {
        Some(&last) if last > now_ms => return Err(invalid("to", "the range has slots that are still to come")),
        Some(&last) if cuts.len() == MAX_SLOTS => {
            let why = format!("the range has more than {MAX_SLOTS} slots: stop at {}, then go on", timestamp(last));
            return Err(invalid("to", why));
        }
        _ => {}
    }
    let slot = |ends: &[i64]| Slot {
        collector: request.collector.clone(),
        slot_ms: ends[1],
        kind: SlotKind::Backfill.into(),
        earliest_ms: Some(ends[0]),
        latest_ms: Some(ends[1]),
        ..Slot::default()
    };
    Ok([vec![from_ms], cuts, vec![to_ms]].concat().windows(2).map(slot).collect())
}
