//! State for collectors that cannot name what they have read: a JSON state, and fingerprints of the events near it.
//!
//! A job starts from a frozen [`Memory`]. Each task folds its events into a [`Share`], dropping those that an
//! earlier run delivered, and a [`Merge`] joins the shares into the next memory.

pub mod column;
mod fingerprints;
mod merge;
mod share;
mod tracker;

use serde_json::Value;
use trawl_model::config::StateTracking;

pub use merge::Merge;
pub use share::Share;
pub(crate) use tracker::{Draft, Tracker};

/// What a collector remembers between runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    /// What request fields and the state expressions see as `state`.
    pub state: Value,
    /// Opaque; empty for none.
    pub fingerprints: Vec<u8>,
}

/// The member of the state that the default expressions keep.
const LATEST_TIME: &str = "latestTime";

fn window_ms(conf: &StateTracking) -> i64 {
    conf.dedupe.window.as_millis().try_into().unwrap_or(i64::MAX)
}

/// The time in a state of the default shape.
fn latest_ms(state: &Value) -> Option<i64> {
    state.get(LATEST_TIME).and_then(Value::as_f64).and_then(trawl_expr::time::from_epoch_number)
}

/// A collector that has no state yet has an empty one.
fn or_empty(state: Value) -> Value {
    if state.is_null() { Value::Object(Default::default()) } else { state }
}

fn overflow_note() -> String {
    format!(
        "more than {} different events fall in stateTracking.dedupe.window, so the oldest are forgotten and \
         will be repeated if the next run reads them again",
        fingerprints::LIMIT
    )
}
