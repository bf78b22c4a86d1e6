//! A text column of a few strings that repeat, held as their numbers from the moment that shows.
//!
//! Most of a log's text is such labels. This spares copying them into the row group and reading them again for its
//! dictionary.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::strings::Strings;

const MOST_LABELS: usize = 256;

#[derive(Default)]
pub(super) struct Labels {
    /// Each string once.
    pub distinct: Strings,
    /// One for each value.
    pub numbers: Vec<u16>,
    /// What the values take when they are spelt out, as they may yet have to be.
    pub plain_bytes: usize,
    /// By number: where the string lies in `distinct`.
    places: Vec<Range<usize>>,
    known: HashTable<u16>,
    hasher: RandomState,
    scratch: Vec<u8>,
}

#[inline(always)]
fn hash(state: &RandomState, string: &[u8]) -> u64 {
    let mut hasher = state.build_hasher();
    hasher.write(string);
    hasher.finish()
}

impl Labels {
    /// `None` if more than `most` of the strings differ.
    pub fn of(strings: &Strings, most: usize) -> Option<Labels> {
        let mut labels = Labels::default();
        strings.iter().all(|string| labels.push(string) && labels.places.len() <= most).then_some(labels)
    }

    /// False if there is no room for a new label.
    #[inline(always)]
    pub fn push(&mut self, string: &[u8]) -> bool {
        let Some(number) = self.number(string) else { return false };
        self.numbers.push(number);
        self.plain_bytes += 4 + string.len();
        true
    }

    /// Likewise, for a string that has yet to be written.
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> bool {
        let mut string = std::mem::take(&mut self.scratch);
        string.clear();
        write(&mut string);
        let has_room = self.push(&string);
        self.scratch = string;
        has_room
    }

    /// False, with no value added, if there is no room for the labels of `more`.
    pub fn append(&mut self, more: &Labels) -> bool {
        let Some(own): Option<Vec<_>> = more.distinct.iter().map(|label| self.number(label)).collect() else {
            return false;
        };
        self.numbers.extend(more.numbers.iter().map(|&number| own[usize::from(number)]));
        self.plain_bytes += more.plain_bytes;
        true
    }

    pub fn spell_out(&self) -> Strings {
        let mut strings = Strings { bytes: Vec::with_capacity(self.plain_bytes), count: 0 };
        self.numbers.iter().for_each(|&number| strings.push(self.label(number)));
        strings
    }

    #[inline(always)]
    fn label(&self, number: u16) -> &[u8] {
        &self.distinct.bytes[self.places[usize::from(number)].clone()]
    }

    #[inline(always)]
    fn number(&mut self, string: &[u8]) -> Option<u16> {
        let hash = hash(&self.hasher, string);
        self.known.find(hash, |&number| self.label(number) == string).copied().or_else(|| self.learn(string, hash))
    }

    #[cold]
    fn learn(&mut self, string: &[u8], its_hash: u64) -> Option<u16> {
        let Labels { distinct, places, known, hasher, .. } = self;
        let number = (places.len() < MOST_LABELS).then_some(places.len() as u16)?;
        distinct.push(string);
        places.push(distinct.bytes.len() - string.len()..distinct.bytes.len());
        known.insert_unique(its_hash, number, |&old| hash(hasher, &distinct.bytes[places[usize::from(old)].clone()]));
        Some(number)
    }
}
