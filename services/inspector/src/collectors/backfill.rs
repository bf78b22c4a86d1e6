//! Backfills a range that was typed, or a gap in the time that has been collected.

use std::sync::Arc;

use trawl_proto::timestamp;
use trawl_proto::v1::BackfillRequest;

use crate::view::{Notice, words};
use crate::visit::{Answer, Visit};

pub async fn start(visit: Arc<Visit>) -> Answer {
    let fields = &visit.fields;
    let [from, to] = match fields.number("gap_from").zip(fields.number("gap_to")) {
        Some((from, to)) => [from, to].map(|ms| timestamp(ms).to_string()),
        None => ["from", "to"].map(|name| fields.text(name).to_owned()),
    };
    let (group, collector) = (visit.group.clone(), visit.param("id").into());
    let request = BackfillRequest { group, collector, from, to, request_id: String::new() };
    let ids = visit.api.schedules().backfill(request).await?.into_inner().job_ids;
    visit.tell(Notice::good(format!("Backfilling with {}.", words::count(ids.len() as u64, "job"))));
    Ok(visit.back())
}
