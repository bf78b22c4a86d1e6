//! Finds the outsize values, such as maps of maps, whose columns would take a hundred times their memory only to be
//! given up for JSON.

use std::borrow::Cow;

use foldhash::HashMap;

use super::column::MAX_DEPTH;
use super::kind::MAX_LEAVES;
use crate::json::{self, Field};

/// A shorter value can do little harm, and is not worth a second look.
const OUTSIZE_BYTES: usize = 256 << 10;

/// The number of each member met so far, by that of its parent and its name.
type Paths<'a> = HashMap<(usize, Cow<'a, str>), usize>;

/// Whether it is outsize, and has more members of different paths than a file may have columns.
#[inline]
pub(super) fn is_sprawling(value: Field<'_>) -> bool {
    matches!(value, Field::Json(json) if json.len() > OUTSIZE_BYTES && overflows(value, 0, 0, &mut Paths::default()))
}

fn overflows<'a>(value: Field<'a>, parent: usize, depth: u8, paths: &mut Paths<'a>) -> bool {
    match value.json().filter(|_| depth < MAX_DEPTH) {
        Some(array) if array.starts_with('[') => {
            json::elements(array).any(|element| overflows(element, parent, depth + 1, paths))
        }
        Some(object) if object.starts_with('{') => json::members(object).into_iter().flatten().any(|(name, member)| {
            let next = paths.len() + 1;
            let number = *paths.entry((parent, name)).or_insert(next);
            number > MAX_LEAVES || overflows(member, number, depth + 1, paths)
        }),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn many_paths_sprawl_and_many_records_do_not() {
        let map = |of: Value| Value::from_iter((0..50).map(|number| (format!("k{number}"), of.clone())));
        assert!(is_sprawling(Field::Json(&map(map(map(json!(1)))).to_string())));
        assert!(!is_sprawling(Field::Json(&json!(vec![map(json!({"v": 1})); 2500]).to_string())));
    }
}
