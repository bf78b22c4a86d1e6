//! What a run's own settings mean for its configuration.

use serde_json::{Map, Value};
use wildmatch::WildMatch;

use crate::Catalog;
use crate::config::{Destination, Format, Target};

/// The output that stands for standard output.
pub const STDOUT: &str = "-";

/// The destination that a run's `--output` and `--format` name. `None` leaves events to the routes.
pub fn output(catalog: &Catalog, output: &str, format: &str) -> Result<Option<Destination>, String> {
    let unknown = |_| format!("`{format}` is not a format: use json, raw or parquet");
    let format = (!format.is_empty()).then(|| format.parse::<Format>()).transpose().map_err(unknown)?;
    match catalog.destinations.get(output) {
        Some(named) if format.is_some() && named.target.sending().is_some() => {
            Err(format!("destination `{output}` writes no files, so it takes no format"))
        }
        Some(named)
            if matches!(named.target, Target::Lake(_)) && format.is_some_and(|format| format != named.format) =>
        {
            Err(format!("destination `{output}` writes the format of its dataset, {}", named.format))
        }
        Some(named) => Ok(Some(Destination { format: format.unwrap_or(named.format), ..named.clone() })),
        None if !output.is_empty() => Destination::ad_hoc(output, format.unwrap_or(Format::Json)).map(Some),
        None if format.is_some() => Err("a format needs an output: each configured destination has its own".into()),
        None => Ok(None),
    }
}

/// What a system job does for a dataset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Upkeep {
    /// Removes the files that are past their time.
    Retention,
    /// Brings the catalogue into step with the files.
    Rebuild,
}

impl Upkeep {
    /// What the job shows as its collector. No user's id has a slash.
    pub fn collector_id(self, dataset: &str) -> String {
        format!("{self}/{dataset}")
    }

    /// The inverse of [`collector_id`](Self::collector_id).
    pub fn of(collector_id: &str) -> Option<(Upkeep, &str)> {
        let (upkeep, dataset) = collector_id.split_once('/')?;
        Some((upkeep.parse().ok()?, dataset))
    }
}

/// Takes out of a discovered item the fields, at any depth, that `removeFields` hides, and returns their values.
pub fn remove_fields(item: &mut Map<String, Value>, patterns: &[String]) -> Vec<Value> {
    fn walk(fields: &mut Map<String, Value>, prefix: &str, patterns: &[WildMatch], removed: &mut Vec<Value>) {
        fields.retain(|name, value| {
            let path = format!("{prefix}{name}");
            let hidden = patterns.iter().any(|pattern| pattern.matches(&path) || pattern.matches(name));
            let nested = match value {
                _ if hidden => {
                    removed.push(value.take());
                    return false;
                }
                Value::Array(items) => items.as_mut_slice(),
                value => std::slice::from_mut(value),
            };
            for inner in nested.iter_mut().filter_map(Value::as_object_mut) {
                walk(inner, &format!("{path}."), patterns, removed);
            }
            true
        });
    }
    let mut removed = Vec::new();
    if !patterns.is_empty() {
        walk(item, "", &patterns.iter().map(|pattern| WildMatch::new(pattern)).collect::<Vec<_>>(), &mut removed);
    }
    removed
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn removed_fields_go_at_any_depth() {
        let mut item =
            json!({"id": 1, "apiToken": "a", "auth": {"user": "u", "pass": "b"}, "links": [{"signedToken": "c"}]});
        let removed = remove_fields(item.as_object_mut().unwrap(), &["*Token".into(), "auth.pass".into()]);
        assert_eq!(item, json!({"id": 1, "auth": {"user": "u"}, "links": [{}]}));
        assert_eq!(removed, ["a", "b", "c"]);
    }
}
