//! Between protobuf's timestamps and the epoch milliseconds that the services count in.

use std::time::{SystemTime, UNIX_EPOCH};

use prost_types::Timestamp;

/// The wall clock, in epoch milliseconds.
pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

/// Epoch milliseconds as a timestamp.
pub fn timestamp(ms: i64) -> Timestamp {
    Timestamp { seconds: ms.div_euclid(1000), nanos: ms.rem_euclid(1000) as i32 * 1_000_000 }
}

/// A timestamp as epoch milliseconds.
pub fn millis(time: Timestamp) -> i64 {
    time.seconds.saturating_mul(1000).saturating_add(i64::from(time.nanos / 1_000_000))
}
