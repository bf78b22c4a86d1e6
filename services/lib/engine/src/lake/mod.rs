//! What the data path does for the Lake.
//!
//! On the way in, `survey` gives each event its hour's folder and notes the [`Bounds`] of each file, and a dataset's
//! Parquet files keep to its `columns`. On the way out, a [`Sieve`] skips what cannot hold a wanted event.

mod columns;
mod inventory;
mod sieve;
mod survey;
#[cfg(test)]
mod tests;

pub use columns::{Column, ColumnRegistry, ColumnType, MAX_COLUMNS};
pub(crate) use columns::{OVERFLOW, Pins};
pub use inventory::Inventory;
pub use sieve::Sieve;
pub(crate) use survey::{Surveyor, merge, weight};
pub use survey::{folder_range, time_span};
pub use trawl_expr::Bounds;

use crate::event::{Event, RAW, TIME, seconds_to_ms};
use crate::json::Field;

/// Makes a stored event the event at hand, with nothing added. A line that is no JSON object is a `_raw`.
pub(crate) fn load<'a>(record: &'a str, event: &mut Event<'a>) {
    event.start_json(record);
    let is_object = event.key_at(2).is_some() || event.get(TIME).is_some() || record == "{}";
    if is_object && matches!(event.get(RAW), Some(Field::Text(_))) {
        event.remove(RAW);
    }
    if let Some(ms) = event.get(TIME).and_then(time_of) {
        event.stamp(ms, true);
    }
}

/// The time that a `_time` stands for once it is stored.
#[inline]
pub(crate) fn time_of(value: Field<'_>) -> Option<i64> {
    match value {
        Field::Time(ms) => Some(ms),
        Field::Json(json) => fast_float2::parse(json).ok().and_then(seconds_to_ms),
        Field::Text(_) | Field::Quoted(_) => None,
    }
}
