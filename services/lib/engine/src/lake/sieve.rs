//! Decides what a replay can leave unread.

use trawl_expr::{Bounds, Env, Expr};
use trawl_model::config::Collector;
use trawl_model::time::TimeRange;

use super::time_span;
use crate::event::is_internal;

/// What a replay wants. Whenever it is in doubt, it reads.
#[derive(Clone, Default)]
pub struct Sieve {
    filter: Option<Expr>,
    pub(crate) env: Env,
    range: TimeRange,
    /// Events gain fields from their `_raw` before the filter sees them.
    reparses: bool,
    /// A bookmark may name events by their number, so a row group is read whole or not at all.
    counts_rows: bool,
}

impl Sieve {
    /// Goes by the filter alone.
    pub fn new(collector: &Collector, filter: Option<&str>, env: &Env) -> Sieve {
        Sieve {
            filter: filter.and_then(|filter| Expr::compile(filter).ok()).filter(|filter| filter.constant().is_none()),
            env: env.clone(),
            reparses: !collector.input.breaker_rulesets.is_empty(),
            ..Sieve::default()
        }
    }

    /// Goes by a range too. A job that tracks files has to see the events past its end, which it owes the next job.
    pub(crate) fn within(self, range: TimeRange, tracks_objects: bool) -> Sieve {
        let range = TimeRange { latest_ms: range.latest_ms.filter(|_| !tracks_objects), ..range };
        Sieve { range, counts_rows: tracks_objects, ..self }
    }

    /// False only if no event within `bounds` is wanted.
    pub fn may_keep(&self, mut bounds: Bounds) -> bool {
        if let Some([first, last]) = time_span(&bounds)
            && (self.range.earliest_ms.is_some_and(|earliest| last < earliest)
                || self.range.latest_ms.is_some_and(|latest| first >= latest))
        {
            return false;
        }
        if self.reparses {
            bounds.complete = false;
            bounds.fields.retain(|name, extent| name != "_raw" && !extent.absent);
        }
        self.filter.as_ref().is_none_or(|filter| filter.may_hold_within(&self.env, &bounds))
    }

    /// The filter, if it can judge a row by its columns before the row is made an event.
    pub(crate) fn row_filter(&self) -> Option<&Expr> {
        let reads_columns = |filter: &&Expr| filter.is_pure() && !filter.fields().iter().any(|name| is_internal(name));
        self.filter.as_ref().filter(reads_columns).filter(|_| !self.reparses && !self.counts_rows)
    }
}
