//! The difference between two forms of an object, as people may see it.

use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;
use trawl_model::{MARK, Object};

/// Past this, the diff is still right but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(200);

/// A unified diff of the redacted JSON, with ` (changed)` after each hidden value that differs.
pub fn patch(before: Option<&Object>, after: Option<&Object>) -> String {
    let shown_before = before.map(trawl_model::redact);
    let mut shown_after = after.map(trawl_model::redact);
    if let (Some(before), Some(after), Some(shown)) = (before, after, &mut shown_after) {
        // The new object with the old credentials, which tells them apart even if headers were reordered.
        let mut unchanged = shown.clone();
        let old = if trawl_model::restore(&mut unchanged, Some(before)).is_ok() { &unchanged } else { before };
        mark_changes(&mut shown.body, &after.body, &old.body);
    }
    let [before, after] = [shown_before, shown_after].map(|object| object.map_or_default(text));
    TextDiff::configure().timeout(PATIENCE).diff_lines(&before, &after).unified_diff().to_string()
}

/// Keys are sorted, since their order means nothing and a `Struct` does not keep it.
fn text(mut object: Object) -> String {
    object.body.sort_all_objects();
    format!("{:#}\n", object.body)
}

fn mark_changes(shown: &mut Value, new: &Value, old: &Value) {
    match shown {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| mark_changes(field, &new[key], &old[key])),
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(at, item)| mark_changes(item, &new[at], &old[at]))
        }
        Value::String(text) if text.contains(MARK) && !old.is_null() && new != old => text.push_str(" (changed)"),
        _ => {}
    }
}
