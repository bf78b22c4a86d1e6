//! The least and greatest value of a column chunk, by which readers skip row groups.

use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::column::Values;
use super::kind::Kind;

/// Longer bounds are left out, to keep the footer small.
const MAX_BOUND_BYTES: usize = 256;

/// `values` may be the column's dictionary.
pub(super) fn statistics(kind: &Kind, values: &Values, nulls: usize) -> Statistics {
    fn of<T>(bounds: Option<(T, T)>, nulls: usize) -> ValueStatistics<T> {
        let (min, max) = bounds.unzip();
        ValueStatistics::new(min, max, None, Some(nulls as u64), false)
    }

    match values {
        Values::Bool(values) => Statistics::Boolean(of(bounds(values.iter().copied(), bool::lt), nulls)),
        Values::Int(values) | Values::Time(values) => {
            Statistics::Int64(of(bounds(values.iter().copied(), i64::lt), nulls))
        }
        Values::Float(values) => {
            let bounds = bounds(values.iter().copied(), |a, b| a.total_cmp(b).is_lt());
            Statistics::Double(of(bounds, nulls).with_nan_count(Some(0)))
        }
        Values::Text(strings) if *kind == Kind::Text => {
            // The first bytes mostly decide, without a call.
            let less = |a: &&[u8], b: &&[u8]| match (a.first_chunk(), b.first_chunk()) {
                (Some(a), Some(b)) if a != b => u128::from_be_bytes(*a) < u128::from_be_bytes(*b),
                _ => a < b,
            };
            let bounds = bounds(strings.iter(), less).filter(|(min, max)| min.len().max(max.len()) <= MAX_BOUND_BYTES);
            let owned = |bound: &[u8]| ByteArray::from(bound.to_vec());
            Statistics::ByteArray(of(bounds.map(|(min, max)| (owned(min), owned(max))), nulls))
        }
        Values::Typed(typed) => typed.statistics(nulls),
        Values::Null => Statistics::Int32(of(None, nulls)),
        _ => Statistics::ByteArray(of(None, nulls)),
    }
}

fn bounds<T: Copy>(mut values: impl Iterator<Item = T>, less: impl Fn(&T, &T) -> bool) -> Option<(T, T)> {
    let first = values.next()?;
    Some(values.fold((first, first), |(min, max), value| {
        if less(&max, &value) { (min, value) } else { (if less(&value, &min) { value } else { min }, max) }
    }))
}
