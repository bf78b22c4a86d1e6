//! What became of the bytes and events that a session read.

use std::ops::AddAssign;

/// `events_read` is always the sum of `events_delivered` and the `dropped_` counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// As the source holds them, before decompression.
    pub bytes_read: u64,
    pub events_read: u64,
    /// Events that reached at least one destination.
    pub events_delivered: u64,
    pub bytes_written: u64,
    pub dropped_time_range: u64,
    pub dropped_filter: u64,
    pub dropped_duplicate: u64,
    pub dropped_pipeline: u64,
    /// Events whose timestamp was looked for and not found.
    pub undated: u64,
    pub expression_errors: u64,
    /// Documents that lacked the array which their rule names.
    pub arrays_absent: u64,
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Counters) {
        self.bytes_read += other.bytes_read;
        self.events_read += other.events_read;
        self.events_delivered += other.events_delivered;
        self.bytes_written += other.bytes_written;
        self.dropped_time_range += other.dropped_time_range;
        self.dropped_filter += other.dropped_filter;
        self.dropped_duplicate += other.dropped_duplicate;
        self.dropped_pipeline += other.dropped_pipeline;
        self.undated += other.undated;
        self.expression_errors += other.expression_errors;
        self.arrays_absent += other.arrays_absent;
    }
}
