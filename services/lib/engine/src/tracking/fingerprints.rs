//! A counted, bounded set of events, known by a hash.

use bytes::Buf;
use foldhash::HashMap;

/// How many different events are remembered.
pub(super) const LIMIT: usize = 100_000;

/// Stored as the hash, the time and the count, each little-endian.
const ENTRY_BYTES: usize = 8 + 8 + 4;

#[derive(Clone, Debug, Default)]
pub(super) struct Fingerprints(HashMap<u64, Seen>);

#[derive(Clone, Copy, Debug)]
struct Seen {
    time_ms: i64,
    count: u32,
}

impl Fingerprints {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn count(&self, hash: u64) -> u32 {
        self.0.get(&hash).map_or(0, |seen| seen.count)
    }

    /// How often an event of this time was delivered. A fingerprint from before `window_start_ms` is kept only for a run
    /// that reads old events again, so it does not stand for a newer event that has the same key.
    pub fn count_at(&self, hash: u64, time_ms: i64, window_start_ms: i64) -> u32 {
        self.0.get(&hash).filter(|seen| seen.time_ms >= time_ms.min(window_start_ms)).map_or(0, |seen| seen.count)
    }

    pub fn times(&self) -> impl Iterator<Item = i64> {
        self.0.values().map(|seen| seen.time_ms)
    }

    pub fn add(&mut self, hash: u64, time_ms: i64, count: u32) {
        let seen = self.0.entry(hash).or_insert(Seen { time_ms, count: 0 });
        *seen = Seen { time_ms: seen.time_ms.max(time_ms), count: seen.count.saturating_add(count) };
    }

    pub fn add_all(&mut self, other: Fingerprints) {
        other.0.into_iter().for_each(|(hash, seen)| self.add(hash, seen.time_ms, seen.count));
    }

    /// Joins a set that may have counted the same deliveries.
    pub fn unite(&mut self, other: Fingerprints) {
        for (hash, seen) in other.0 {
            self.add(hash, seen.time_ms, seen.count.saturating_sub(self.count(hash)));
        }
    }

    pub fn forget_before(&mut self, time_ms: i64) {
        self.0.retain(|_, seen| seen.time_ms >= time_ms);
    }

    /// Forgets the oldest beyond the limit. Gives the time of the newest that it forgot.
    pub fn trim(&mut self) -> Option<i64> {
        let excess = self.len().checked_sub(LIMIT + 1)?;
        let mut by_age: Vec<_> = self.0.iter().map(|(&hash, seen)| (seen.time_ms, hash)).collect();
        let cut = *by_age.select_nth_unstable(excess).1;
        self.0.retain(|&hash, seen| (seen.time_ms, hash) > cut);
        Some(cut.0)
    }

    /// Appends the entries in the order of their hashes, so that equal sets give equal bytes.
    pub fn write(&self, out: &mut Vec<u8>) {
        let mut entries: Vec<_> = self.0.iter().collect();
        entries.sort_unstable_by_key(|(hash, _)| **hash);
        for (hash, seen) in entries {
            out.extend(hash.to_le_bytes());
            out.extend(seen.time_ms.to_le_bytes());
            out.extend(seen.count.to_le_bytes());
        }
    }

    /// Takes `count` entries off the front of `bytes`.
    pub fn read(bytes: &mut &[u8], count: usize) -> Option<Fingerprints> {
        let mut fingerprints = Fingerprints::default();
        for _ in 0..count {
            fingerprints.add(bytes.try_get_u64_le().ok()?, bytes.try_get_i64_le().ok()?, bytes.try_get_u32_le().ok()?);
        }
        Some(fingerprints)
    }

    /// Reads the fingerprints of a collector's saved state.
    pub fn from_saved(mut bytes: &[u8]) -> Result<Fingerprints, String> {
        let count = bytes.len().div_ceil(ENTRY_BYTES);
        Fingerprints::read(&mut bytes, count)
            .ok_or_else(|| "the fingerprints saved with the state are damaged; set the state to forget them".into())
    }
}
