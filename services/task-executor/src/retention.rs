//! Keeps a state's time inside what its source retains, and makes the stretch that was lost a visible gap.

use std::time::Duration;

use serde_json::{Value, json};
use trawl_connectors::{Failure, Item};
use trawl_proto::timestamp;

/// The one field of an item that stands for a gap. Its task is parked, and so stays in sight.
const GAP: &str = "__retentionGap";

/// Moves `latestTime` up to `retention` before `now_ms`. Returns the gap, unless the last job that ran to its
/// end, made at `covered_ms`, has accounted for it.
pub fn clamp(state: &mut Value, retention: Duration, now_ms: i64, covered_ms: Option<i64>) -> Option<Item> {
    let oldest = now_ms.saturating_sub(retention.as_millis().try_into().ok()?) / 1000;
    let latest = state["latestTime"].as_f64().filter(|latest| *latest < oldest as f64)?;
    state["latestTime"] = json!(oldest);
    let (from_ms, to_ms) = (((latest * 1000.0) as i64).max(covered_ms.unwrap_or(0)), oldest * 1000);
    let (from, to) = (timestamp(from_ms), timestamp(to_ms));
    let why = format!("the events from {from} to {to} were not collected: they are older than stateTracking.retention");
    (from_ms < to_ms).then(|| Item { fields: [(GAP.to_owned(), why.into())].into_iter().collect(), object: None })
}

/// Fails for an item that stands for a gap.
pub fn check(item: &Item) -> Result<(), Failure> {
    item.fields.get(GAP).and_then(Value::as_str).map_or(Ok(()), |why| Err(Failure::permanent(why)))
}
