//! Sums of [`Counters`].

use std::ops::AddAssign;

use crate::v1::Counters;

impl AddAssign for Counters {
    fn add_assign(&mut self, more: Self) {
        self.items_found += more.items_found;
        self.items_unchanged += more.items_unchanged;
        self.items_read += more.items_read;
        self.bytes_found += more.bytes_found;
        self.bytes_read += more.bytes_read;
        self.bytes_written += more.bytes_written;
        self.files_written += more.files_written;
        self.events_read += more.events_read;
        self.events_delivered += more.events_delivered;
        self.events_undated += more.events_undated;
        self.dropped_time_range += more.dropped_time_range;
        self.dropped_filter += more.dropped_filter;
        self.dropped_duplicate += more.dropped_duplicate;
        self.dropped_pipeline += more.dropped_pipeline;
        self.dropped_dead_letter += more.dropped_dead_letter;
        self.expression_errors += more.expression_errors;
        self.arrays_absent += more.arrays_absent;
    }
}

impl Counters {
    /// The dropped events, by reason.
    pub fn dropped(&self) -> [(&'static str, u64); 5] {
        [
            ("time range", self.dropped_time_range),
            ("filter", self.dropped_filter),
            ("duplicate", self.dropped_duplicate),
            ("pipeline", self.dropped_pipeline),
            ("dead letter", self.dropped_dead_letter),
        ]
    }
}
