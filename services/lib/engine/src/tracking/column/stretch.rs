//! The delivered rows above some value. Stored for good: a line of JSON, then each row's mark.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Buf;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Key;

/// How many rows a stretch remembers.
pub const ROW_LIMIT: usize = 100_000;

/// What is remembered of a row.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    /// Its value in the tracking column.
    pub key: Key,
    /// A hash of the row.
    pub fingerprint: u64,
    /// A hash of the columns' names. Fingerprints of different shapes cannot be compared.
    pub shape: u32,
    /// When it was read, in epoch seconds.
    pub read_at: u32,
}

/// Every delivered row above a floor, in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stretch {
    floor: Option<Key>,
    marks: VecDeque<Mark>,
}

impl Stretch {
    /// An empty stretch.
    pub fn above(floor: Option<Key>) -> Stretch {
        Stretch { floor, marks: VecDeque::new() }
    }

    /// Nothing is known of the rows at or below this.
    pub fn floor(&self) -> Option<&Key> {
        self.floor.as_ref()
    }

    /// The rows, lowest first.
    pub fn marks(&self) -> &VecDeque<Mark> {
        &self.marks
    }

    /// Remembers a row. Past the limit the lowest value is forgotten, with all the rows that share it.
    pub fn push(&mut self, mark: Mark) {
        match self.marks.back() {
            Some(last) if last.key <= mark.key => self.marks.push_back(mark),
            _ if self.floor.as_ref() >= Some(&mark.key) => {}
            _ => self.marks.insert(self.marks.partition_point(|known| known.key <= mark.key), mark),
        }
        self.trim();
    }

    /// Forgets the rows up to and including `floor`.
    pub fn raise_floor(&mut self, floor: Option<Key>) {
        self.floor = self.floor.take().max(floor);
        while self.marks.pop_front_if(|first| Some(&first.key) <= self.floor.as_ref()).is_some() {}
    }

    fn trim(&mut self) {
        while self.marks.len() > ROW_LIMIT {
            self.floor = self.marks.pop_front().map(|first| first.key);
            self.raise_floor(None);
        }
    }

    pub(super) fn join(&mut self, other: Stretch) {
        self.marks.extend(other.marks);
        self.marks.make_contiguous().sort_by(|a, b| a.key.cmp(&b.key));
        self.raise_floor(other.floor);
        self.trim();
    }

    /// Forgets the rows below which nothing more is awaited: a run has looked there at least `lookback` after they
    /// were read. The rows at `value` stay, and in a column of times so do those within `lookback` of it.
    pub(super) fn forget_settled(&mut self, value: &Key, lookback: Duration, looked_back_at: Option<u32>) {
        let recent = value.time().map(|time| time.saturating_sub(lookback));
        let is_settled = |mark: &&Mark| {
            let age = looked_back_at.and_then(|at| at.checked_sub(mark.read_at));
            age.is_some_and(|age| u64::from(age) >= lookback.as_secs())
                && mark.key < *value
                && recent.is_none_or(|recent| mark.key.time() < Some(recent))
        };
        self.raise_floor(self.marks.iter().take_while(is_settled).last().map(|mark| mark.key.clone()));
    }

    pub(super) fn write(&self, header: &impl Serialize) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(&(header, &self.floor)).expect("it is plain JSON");
        bytes.push(b'\n');
        for Mark { key, fingerprint, shape, read_at } in &self.marks {
            bytes.extend(fingerprint.to_le_bytes());
            bytes.extend(shape.to_le_bytes());
            bytes.extend(read_at.to_le_bytes());
            bytes.push(key.as_str().len() as u8);
            bytes.extend(key.as_str().as_bytes());
        }
        bytes
    }

    pub(super) fn read<H: DeserializeOwned>(bytes: &[u8]) -> Result<(H, Stretch), String> {
        let read = || {
            let (header, mut rest) = bytes.split_at(memchr::memchr(b'\n', bytes)? + 1);
            let (header, floor) = serde_json::from_slice(header).ok()?;
            let mut marks = VecDeque::new();
            while !rest.is_empty() {
                let fingerprint = rest.try_get_u64_le().ok()?;
                let (shape, read_at) = (rest.try_get_u32_le().ok()?, rest.try_get_u32_le().ok()?);
                let length = rest.try_get_u8().ok()?;
                let key = Key::new(str::from_utf8(rest.split_off(..usize::from(length))?).ok()?)?;
                marks.push_back(Mark { key, fingerprint, shape, read_at });
            }
            Some((header, Stretch { floor, marks }))
        };
        read().ok_or_else(|| "what is remembered of the tracking column is damaged: set the state again".into())
    }
}
