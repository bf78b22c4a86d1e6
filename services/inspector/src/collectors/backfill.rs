//! Backfills a range of slots, or a gap in the time that has been collected.

use std::sync::Arc;

use tonic::{Code, Status};
use trawl_proto::v1::{BackfillRequest, PlannedRun, PreviewScheduleRequest};
use trawl_proto::{millis, now_ms, timestamp};

use crate::api::FULL_PAGE;
use crate::view::{Notice, words};
use crate::visit::{Answer, Visit};

/// One more page than a backfill may have slots, so that the API gets to refuse a gap that is too long.
const MAX_PAGES: usize = 11;

pub async fn start(visit: Arc<Visit>) -> Answer {
    let fields = &visit.fields;
    let [from, to] = match fields.number("gap_from").zip(fields.number("gap_to")) {
        Some((from, to)) => slots_of_gap(&visit, from, to).await?.map(|ms| timestamp(ms).to_string()),
        None => ["from", "to"].map(|name| fields.text(name).to_owned()),
    };
    let (group, collector) = (visit.group.clone(), visit.param("id").into());
    let request = BackfillRequest { group, collector, from, to, request_id: String::new() };
    let ids = visit.api.schedules().backfill(request).await?.into_inner().job_ids;
    visit.tell(Notice::good(format!("Backfilling with {}.", words::count(ids.len() as u64, "job"))));
    Ok(visit.back())
}

/// A backfill takes slots, and a slot's range usually lies before it. So the slots of a gap are not those inside it.
async fn slots_of_gap(visit: &Visit, from: i64, to: i64) -> Result<[i64; 2], Status> {
    let (mut runs, mut after) = (Vec::new(), from - 1);
    for _ in 0..MAX_PAGES {
        let (group, collector) = (visit.group.clone(), visit.param("id").into());
        let after_text = timestamp(after).to_string();
        let request =
            PreviewScheduleRequest { group, collector, after: after_text, count: FULL_PAGE, ..Default::default() };
        let page = match visit.api.schedules().preview_schedule(request).await {
            // With no schedule, one job takes the range as it is given.
            Err(status) if status.code() == Code::InvalidArgument => return Ok([from, to]),
            page => page?.into_inner().runs,
        };
        runs.extend(page);
        match runs.last() {
            Some(last) if last.earliest.or(last.time).map_or(to, millis) < to => after = last.time.map_or(to, millis),
            _ => break,
        }
    }
    covering(&runs, from, to, now_ms()).ok_or_else(|| {
        Status::failed_precondition(
            "No slot of the schedule collects this gap. Run the collector over its range instead.",
        )
    })
}

/// The half-open range of the past slots, among `runs`, whose own ranges reach into the gap.
fn covering(runs: &[PlannedRun], from: i64, to: i64, now: i64) -> Option<[i64; 2]> {
    // Where the range does not move with the slot, a backfill itself cuts the gap into ranges.
    if runs.first()?.earliest == runs.last()?.earliest {
        return Some([from, to]);
    }
    let mut slots = runs.iter().filter_map(|run| {
        let (slot, start) = (millis(run.time?), millis(run.earliest?));
        (slot <= now && start < to && run.latest.map_or(slot, millis) > from).then_some(slot)
    });
    let first = slots.next()?;
    Some([first, slots.next_back().unwrap_or(first) + 1])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A slot every 10 ms, with the range between these offsets from it.
    fn runs(earliest: Option<i64>, latest: Option<i64>) -> Vec<PlannedRun> {
        let run = |slot: i64| PlannedRun {
            time: Some(timestamp(slot)),
            earliest: earliest.map(|offset| timestamp(slot + offset)),
            latest: latest.map(|offset| timestamp(slot + offset)),
            ..Default::default()
        };
        (10..30).map(|step| run(step * 10)).collect()
    }

    #[test]
    fn a_gap_is_backfilled_by_the_slots_whose_ranges_lie_in_it() {
        assert_eq!(covering(&runs(Some(-10), None), 100, 130, 999), Some([110, 131]));
        assert_eq!(covering(&runs(Some(-30), Some(-20)), 100, 130, 999), Some([130, 151]));
        assert_eq!(covering(&runs(None, None), 100, 130, 999), Some([100, 130]));
    }

    #[test]
    fn slots_that_are_still_to_come_or_that_pass_the_gap_by_are_left_out() {
        assert_eq!(covering(&runs(Some(-10), None), 100, 130, 125), Some([110, 121]));
        assert_eq!(covering(&runs(Some(-2), None), 100, 108, 999), None);
    }
}
