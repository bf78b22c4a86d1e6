//! An event's place among its siblings, which is the same however its stream is chunked, resumed or read again.

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A run of events, and an index in it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    run: u64,
    index: u64,
}

impl Place {
    /// The place of a stream's record. `text` and `date` tell the stream from others.
    pub fn new(text: &str, date: Option<i64>, record: u64) -> Place {
        Place { run: xxh3_64_with_seed(text.as_bytes(), date.unwrap_or_default() as u64), index: record }
    }

    /// The place of one of the events that this one is split into.
    pub fn part(self, index: u64) -> Place {
        Place { run: mix(self.run, self.index), index }
    }

    /// Whether it is the one that is picked from its group of `size` neighbours. Which one that is varies from group to
    /// group and with `salt`, so that no rhythm in the data, and no earlier pick, can line up with it.
    pub fn is_picked(self, size: u64, salt: u64) -> bool {
        self.index % size == mix(self.run ^ salt, self.index / size) % size
    }
}

fn mix(seed: u64, number: u64) -> u64 {
    xxh3_64_with_seed(&number.to_le_bytes(), seed)
}
