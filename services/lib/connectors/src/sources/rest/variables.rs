//! What the values of pagination attributes mean, and how expressions see them.

use serde_json::{Value, json};
use trawl_expr::Map;

/// Whether an attribute has a value that can lead somewhere. A flag such as `has_more` cannot.
pub(super) fn is_cursor(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) => false,
        Value::Number(_) => true,
        Value::String(text) => !matches!(text.trim(), "" | "null" | "undefined"),
        Value::Array(elements) => !elements.is_empty(),
        Value::Object(members) => members.values().any(is_cursor),
    }
}

/// Whether it is a URL, whole or relative.
pub(super) fn is_link(text: &str) -> bool {
    ["http://", "https://", "/", "?"].iter().any(|start| text.starts_with(start))
}

/// Makes each attribute visible as `__e['a.b']` and as `a.b`.
pub(super) fn add_attributes(variables: &mut Map, attributes: &Map) {
    for (name, value) in attributes {
        variables.insert(name.clone(), value.clone());
        if let Some((parents, key)) = name.rsplit_once('.') {
            let parent = parents
                .split('.')
                .try_fold(&mut *variables, |members, key| members.entry(key).or_insert(json!({})).as_object_mut());
            parent.map(|members| members.insert(key.to_owned(), value.clone()));
        }
    }
}
