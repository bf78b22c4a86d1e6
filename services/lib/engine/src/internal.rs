//! The internal fields that mean something to Trawl, and that a source's data must not forge.
//!
//! Data never sets a *reserved* field. It may have a field with a *steering* name, which expressions see like any
//! other, but destinations obey only one that the configuration has claimed by setting it.

use std::ops::Range;

use crate::json::Key;

/// In the order of their keys, which follow those of `_raw` and `_time`.
pub(crate) const NAMES: [&str; 12] = [
    "__timestampExtracted",
    "__raw",
    "__isDeadLetter",
    "__breaker",
    "__collectible",
    "__collectStats",
    "__httpOut",
    "__inputId",
    "__id",
    "__index",
    "__url",
    "__headers",
];
const RESERVED: Range<usize> = 2..10;
const STEERING: Range<usize> = 10..14;

pub(crate) const AS_READ: Key = Key::nth(3);
pub(crate) const IS_DEAD_LETTER: Key = Key::nth(4);
pub(crate) const ID: Key = Key::nth(10);
pub(crate) const INDEX: Key = Key::nth(11);
pub(crate) const URL: Key = Key::nth(12);
pub(crate) const HEADERS: Key = Key::nth(13);

pub(crate) fn reserved() -> impl Iterator<Item = Key> {
    RESERVED.map(|index| Key::nth(index as u32))
}

#[inline]
pub(crate) fn is_reserved(key: Key) -> bool {
    RESERVED.contains(&key.index())
}

#[inline]
pub(crate) fn steers(key: Key) -> bool {
    STEERING.contains(&key.index())
}

/// The steering fields of one event that the configuration has set.
#[derive(Clone, Copy, Default)]
pub(crate) struct Claims(u16);

impl Claims {
    #[inline]
    pub fn has(self, key: Key) -> bool {
        steers(key) && self.0 & 1 << key.index() != 0
    }

    /// Answers whether that is a new claim.
    #[inline]
    pub fn add(&mut self, key: Key) -> bool {
        let is_new = steers(key) && !self.has(key);
        if is_new {
            self.0 |= 1 << key.index();
        }
        is_new
    }
}
