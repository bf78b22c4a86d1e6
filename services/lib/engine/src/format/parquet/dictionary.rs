//! Dictionary encoding, for the columns that repeat enough to gain by it.

use std::hash::Hash;

use foldhash::HashMap;

use super::column::{Strings, Values};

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
                build(numbers.iter().copied(), numbers.len() / 5, Values::Int)
            }
            Values::Float(floats) => build(floats.iter().map(|float| float.to_bits()), floats.len() / 5, |bits| {
                Values::Float(bits.into_iter().map(f64::from_bits).collect())
            }),
            Values::Text(strings) | Values::Json(strings) => build(strings.iter(), strings.count / 3, |distinct| {
                let mut strings = Strings::default();
                distinct.into_iter().for_each(|string| strings.push(string));
                Values::Text(strings)
            }),
            _ => None,
        }
    }

    /// Bits for an index: a power of two, so that zstd sees the same value as the same byte.
    pub fn index_width(&self) -> u32 {
        self.count.next_power_of_two().ilog2().next_power_of_two()
    }
}

/// Numbers the values, unless more than `limit` differ.
fn build<T: Copy + Eq + Hash>(
    values: impl Iterator<Item = T>,
    limit: usize,
    collect: impl FnOnce(Vec<T>) -> Values,
) -> Option<Dictionary> {
    let limit = limit.min(u16::MAX.into());
    let (mut known, mut distinct, mut indices) = (HashMap::default(), Vec::new(), Vec::new());
    for value in values {
        if let Some(&index) = known.get(&value) {
            indices.push(index);
            continue;
        }
        if distinct.len() == limit || (distinct.len() == SAMPLE && indices.len() < SAMPLE + SAMPLE / 16) {
            return None;
        }
        known.insert(value, distinct.len() as u16);
        indices.push(distinct.len() as u16);
        distinct.push(value);
    }
    (!distinct.is_empty()).then(|| Dictionary { count: distinct.len(), distinct: collect(distinct), indices })
}
