//! The time range, as it applies to one stream.

use trawl_model::time::TimeRange;

use crate::bookmark::Stretch;

pub(crate) struct Window {
    pub range: TimeRange,
    /// What earlier runs have read of the stream, in order.
    pub revisited: Vec<Stretch>,
}

/// Where an event falls.
pub(crate) enum Timing {
    Within,
    Early,
    Late,
    /// An earlier run has delivered or dropped it.
    Settled,
}

impl Window {
    pub fn new(mut range: TimeRange, revisited: Vec<Stretch>) -> Window {
        // With a lower end, the next bookmark would owe events that were delivered.
        range.latest_ms = range.latest_ms.map(|latest| revisited.iter().map(|it| it.latest_ms).fold(latest, i64::max));
        Window { range, revisited }
    }

    pub fn is_unbounded(&self) -> bool {
        self.range.earliest_ms.is_none() && self.range.latest_ms.is_none() && self.revisited.is_empty()
    }

    /// Places the stream's `record`th event, which has this time of its own.
    #[inline]
    pub fn place(&self, record: u64, time_ms: Option<i64>) -> Timing {
        let stretch = self.revisited.iter().find(|stretch| record < stretch.records);
        match time_ms {
            _ if stretch.is_some_and(|stretch| time_ms.is_none_or(|time| time < stretch.latest_ms)) => Timing::Settled,
            Some(time) if self.range.latest_ms.is_some_and(|latest| time >= latest) => Timing::Late,
            Some(time) if self.range.earliest_ms.is_some_and(|earliest| time < earliest) => Timing::Early,
            _ => Timing::Within,
        }
    }
}
