//! Dictionary encoding, for the columns that repeat enough to gain by it.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::column::Values;
use super::spelling::Spelling;
use super::strings::Strings;

/// After this many values, a column that has hardly repeated is given up.
const SAMPLE: usize = 2048;

pub(super) struct Dictionary {
    /// Each value once.
    pub distinct: Values,
    pub count: usize,
    pub indices: Vec<u16>,
}

impl Dictionary {
    pub fn of(values: &Values) -> Option<Dictionary> {
        match values {
            Values::Int(numbers) | Values::Time(numbers) => {
                build(numbers.iter().copied(), numbers.len(), 5, Values::Int)
            }
            Values::Float(floats) => build(floats.iter().map(|float| float.to_bits()), floats.len(), 5, |bits| {
                Values::Float(bits.into_iter().map(f64::from_bits).collect())
            }),
            Values::Text(strings) | Values::Json(strings) => {
                build(Spelling::each(strings), strings.count, 2, |distinct| {
                    let mut bytes = Vec::new();
                    distinct.iter().for_each(|spelling| bytes.extend_from_slice(spelling.whole));
                    Values::Text(Strings { bytes, count: distinct.len() })
                })
            }
            Values::Labels(labels) => Some(Dictionary {
                distinct: Values::Text(labels.distinct.clone()),
                count: labels.distinct.count,
                indices: labels.numbers.clone(),
            }),
            _ => None,
        }
    }

    /// Bits for an index: a power of two, so that zstd sees the same value as the same byte.
    pub fn index_width(&self) -> u32 {
        self.count.next_power_of_two().ilog2().next_power_of_two()
    }
}

/// Numbers the values, unless they come fewer than `least_repeats` times each on average.
fn build<T: Eq + Hash>(
    values: impl Iterator<Item = T>,
    count: usize,
    least_repeats: usize,
    collect: impl FnOnce(Vec<T>) -> Values,
) -> Option<Dictionary> {
    let limit = (count / least_repeats).min(u16::MAX.into());
    // The table holds only numbers, so that it stays in the cache.
    let (hasher, mut numbers) = (RandomState::default(), HashTable::<u16>::with_capacity(limit));
    let (mut distinct, mut indices) = (Vec::<T>::new(), Vec::with_capacity(count));
    for value in values {
        let hash = hasher.hash_one(&value);
        if let Some(&number) = numbers.find(hash, |&number| distinct[usize::from(number)] == value) {
            indices.push(number);
            continue;
        }
        if distinct.len() == limit || (distinct.len() == SAMPLE && indices.len() < SAMPLE + SAMPLE / 16) {
            return None;
        }
        numbers.insert_unique(hash, distinct.len() as u16, |&number| hasher.hash_one(&distinct[usize::from(number)]));
        indices.push(distinct.len() as u16);
        distinct.push(value);
    }
    (!distinct.is_empty()).then(|| Dictionary { count: distinct.len(), distinct: collect(distinct), indices })
}
