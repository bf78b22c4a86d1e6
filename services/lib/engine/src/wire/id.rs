//! Event ids: the same when a record is read again, and different for two records of the same text.

use foldhash::HashSet;
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

/// What a stream's event ids derive from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Identity {
    series: u128,
    first: u64,
}

impl Identity {
    /// The stream's records are those of the series that `names` identify, from number `first` on.
    pub fn new(names: &[&str], first: u64) -> Identity {
        let series =
            names.iter().fold(0, |hash: u128, name| xxh3_128(&[&hash.to_le_bytes(), name.as_bytes()].concat()));
        Identity { series, first }
    }
}

/// The record that an event was made from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Provenance<'a> {
    pub stream: Identity,
    pub number: u64,
    pub text: &'a str,
}

/// Gives ids to the events that one chunk has for one destination.
#[derive(Default)]
pub(super) struct Ids {
    /// The last record, and how many events it had before its last: routes and pipelines can make several.
    last: Option<(u64, u64)>,
    /// The ids that its events were given.
    own: HashSet<String>,
}

impl Ids {
    /// An event's `own` id is kept, but for a suffix if it has inherited one that another event of its record has.
    pub fn next(&mut self, record: &Provenance<'_>, own: Option<String>) -> String {
        let copy = self.last.filter(|(number, _)| *number == record.number).map_or(0, |(_, copy)| copy + 1);
        self.last = Some((record.number, copy));
        if copy == 0 {
            self.own.clear();
        }
        if let Some(own) = own {
            return if self.own.insert(own.clone()) { own } else { format!("{own}-{copy}") };
        }
        // A page that is fetched again may hold another record in this place, which must not pass for the first.
        let content = xxh3_128_with_seed(record.text.as_bytes(), record.stream.first + record.number);
        let parts = [record.stream.series, content, copy.into()].map(u128::to_le_bytes);
        format!("{:032x}", xxh3_128(parts.as_flattened()))
    }
}
