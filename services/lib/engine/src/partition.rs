//! Finds each event's partition, and turns its value, which event data may control, into a harmless relative path.

use std::fmt::Write;

use indexmap::IndexSet;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::event::{Event, TIME};
use crate::formula::{Binder, Expression, Formula};
use crate::json::Field;

/// File systems allow 255 bytes a name, and S3 1,024 a key, prefix and file name included.
const MAX_COMPONENT_BYTES: usize = 200;
const MAX_PATH_BYTES: usize = 600;

/// Numbers the partitions of one chunk's events, in the order that they appear.
pub(crate) struct Partitioner<'a> {
    formula: Formula<'a>,
    values: IndexSet<String, foldhash::fast::RandomState>,
    follows_the_minute: bool,
    /// The last event's minute and partition, if the one decides the other.
    last: Option<(i64, usize)>,
}

impl<'a> Partitioner<'a> {
    pub fn new(expression: &'a Expression, binder: &mut Binder<'a>) -> Self {
        let follows_the_minute = follows_the_minute(expression.expr.source());
        Partitioner { formula: binder.formula(expression), values: IndexSet::default(), follows_the_minute, last: None }
    }

    pub fn number(&mut self, event: &Event<'_>) -> usize {
        let minute = match event.get(TIME) {
            Some(Field::Time(ms)) if self.follows_the_minute && ms >= 60_000 => Some(ms / 60_000),
            _ => None,
        };
        if let Some((_, number)) = self.last.filter(|(last, _)| Some(*last) == minute) {
            return number;
        }
        let (number, _) = self.values.insert_full(match self.formula.value(event) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => text,
            Some(other) => other.to_string(),
        });
        self.last = minute.map(|minute| (minute, number));
        number
    }

    pub fn into_paths(self) -> Vec<String> {
        self.values.iter().map(|value| safe_path(value)).collect()
    }
}

/// Whether the expression only formats `_time`, no finer than to the minute, as the default does.
/// Running it for each event would cost more than all the other steps together.
fn follows_the_minute(source: &str) -> bool {
    let source: String = source.split_whitespace().collect();
    let format = || {
        let rest = source.strip_prefix("C.Time.strftime(_time")?;
        rest.trim_start_matches("?_time:Date.now()/1000").strip_circumfix(",'", "')")
    };
    let is_coarse = |code: &str| code.starts_with(['Y', 'y', 'm', 'b', 'd', 'j', 'H', 'M']);
    format().is_some_and(|format| !format.contains(['\'', '\\']) && format.split('%').skip(1).all(is_coarse))
}

/// A path that stays under the destination's root, in folders that readers do not skip.
fn safe_path(value: &str) -> String {
    let components = value.split('/').filter(|component| !matches!(*component, "" | "."));
    let components: Vec<String> = components.map(|name| shorten(escape(name), MAX_COMPONENT_BYTES)).collect();
    let path = components.join("/");
    if path.len() <= MAX_PATH_BYTES {
        return path;
    }
    // The cut may lengthen the last component that it leaves.
    let path = shorten(path, MAX_PATH_BYTES);
    let (folders, last) = path.rsplit_once('/').unwrap_or(("", &path));
    format!("{folders}/{}", shorten(last.to_owned(), MAX_COMPONENT_BYTES))
}

/// Percent-encodes what would hide the folder, lead elsewhere or be refused.
fn escape(component: &str) -> String {
    let mut escaped = String::new();
    for (index, character) in component.char_indices() {
        if character.is_control() || character == '\\' || (index == 0 && matches!(character, '.' | '_')) {
            character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| _ = write!(escaped, "%{byte:02X}"));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Cuts long text, and ends it with a hash so that different values stay apart.
fn shorten(text: String, limit: usize) -> String {
    if text.len() <= limit {
        return text;
    }
    let suffix = format!("-{:016x}", xxh3_64(text.as_bytes()));
    format!("{}{suffix}", &text[..text.floor_char_boundary(limit - suffix.len())])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::tests::seeded;

    #[test]
    fn ordinary_values_are_left_alone() {
        for path in ["", "2024/06/12", "host=web-1.example/región 2"] {
            assert_eq!(safe_path(path), path);
        }
    }

    #[test]
    fn a_value_cannot_leave_the_root_or_hide() {
        assert_eq!(safe_path("../../etc"), "%2E./%2E./etc");
        assert_eq!(safe_path("/a//./b/"), "a/b");
        assert_eq!(safe_path("_tmp/.git/a\0b\\c"), "%5Ftmp/%2Egit/a%00b%5Cc");
    }

    #[test]
    fn only_a_plain_coarse_date_is_reused_within_a_minute() {
        assert!(follows_the_minute("C.Time.strftime(_time ? _time : Date.now()/1000, 'y=%Y/%m/%d/%H')"));
        assert!(!follows_the_minute("C.Time.strftime(_time, '%H/%M/%S')"));
        assert!(!follows_the_minute("C.Time.strftime(_time, '%Y') + host.concat('a')"));
    }

    #[test]
    fn long_values_stay_apart() {
        let long = "é".repeat(500);
        assert_ne!(safe_path(&format!("{long}a")), safe_path(&format!("{long}b")));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_value_gives_visible_components_of_legal_length(value in r"([./_\\\x00é]{0,4}|[aé]{90,210}|/){0,24}") {
            let path = safe_path(&value);
            prop_assert!(path.len() <= MAX_PATH_BYTES && !path.contains(['\0', '\\']));
            for component in path.split('/').filter(|_| !path.is_empty()) {
                prop_assert!((1..=MAX_COMPONENT_BYTES).contains(&component.len()) && !component.starts_with(['.', '_']));
            }
        }
    }
}
