//! Stops a call that runs too long, without reading the clock for the calls that do not.

use std::cell::Cell;
use std::time::{Duration, Instant};

const FULL: Duration = Duration::from_secs(3);
const LEAST: Duration = Duration::from_millis(10);

/// How long one function may run. It shrinks with each overrun, so that a filter that never ends does not cost every
/// event the full time.
pub(super) struct Allowance(Cell<Duration>);

impl Default for Allowance {
    fn default() -> Allowance {
        Allowance(Cell::new(FULL))
    }
}

impl Allowance {
    /// Notes that a call was stopped, and says so.
    pub fn overrun(&self) -> String {
        let allowed = self.0.replace((self.0.get() / 4).max(LEAST));
        format!("stopped at the time limit of {} ms", allowed.as_millis())
    }
}

/// Times the current call from QuickJS's first poll, which comes only every few thousand steps.
#[derive(Default)]
pub(super) struct Stopwatch {
    allowed: Cell<Duration>,
    started: Cell<Option<Instant>>,
    expired: Cell<bool>,
}

impl Stopwatch {
    #[inline]
    pub fn reset(&self, allowance: &Allowance) {
        self.allowed.set(allowance.0.get());
        self.started.set(None);
        self.expired.set(false);
    }

    /// Whether the call must stop.
    pub fn poll(&self) -> bool {
        match self.started.get() {
            Some(started) => self.expired.set(started.elapsed() > self.allowed.get()),
            None => self.started.set(Some(Instant::now())),
        }
        self.expired()
    }

    pub fn expired(&self) -> bool {
        self.expired.get()
    }
}
