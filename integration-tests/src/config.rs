//! Configurations and input, in few words.

use std::io::Write;
use std::ops::Range;

use serde_json::{Value, json};

/// The time of event 0: 2024-06-12T00:00:00Z. Event `n` is `n` seconds later.
pub const T0: u64 = 1_718_150_400;

pub fn event(id: u64) -> Value {
    json!({"time": T0 + id, "id": id, "status": if id.is_multiple_of(5) { 500 } else { 200 }})
}

pub fn ndjson(ids: Range<u64>) -> String {
    ids.map(|id| format!("{}\n", event(id))).collect()
}

pub fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(text.as_ref()).and_then(|()| encoder.finish()).expect("memory")
}

/// `base`, with `changes` merged into it at any depth.
pub fn with(mut base: Value, changes: Value) -> Value {
    let (Some(fields), Value::Object(changes)) = (base.as_object_mut(), &changes) else { return changes };
    for (name, change) in changes {
        let field = fields.entry(name).or_insert(Value::Null);
        *field = with(field.take(), change.clone());
    }
    base
}

/// The collector `case`, which reads JSON lines.
pub fn collector(kind: &str, conf: Value) -> Value {
    json!({"id": "case", "collector": {"type": kind, "conf": conf}, "input": {"breakerRulesets": ["Cribl"]}})
}

pub fn files(path: &str) -> Value {
    collector("filesystem", json!({"path": path}))
}

/// A REST collector that pages by `?cursor=` through bodies of the form `{"items": […], "next": …}`, and its ruleset.
pub fn paged_api(url: &str) -> [Value; 2] {
    let conf = json!({
        "collectUrl": format!("'{url}/logs'"),
        "collectRequestParams": [{"name": "cursor", "value": "`${next}`"}],
        "pagination": {"type": "response_body", "attribute": ["next"]},
        "retryRules": {"type": "none"},
    });
    let rule = json!({"name": "items", "condition": "true", "type": "json_array", "jsonArrayField": "items", "jsonExtractAll": true});
    [
        with(collector("rest", conf), json!({"input": {"breakerRulesets": ["items"]}})),
        json!({"id": "items", "rules": [rule]}),
    ]
}

pub fn stateful(collector: Value) -> Value {
    with(collector, json!({"schedule": {"run": {"stateTracking": {"enabled": true}}}}))
}

/// The collector sending to the destination `out`, and that destination: a folder, unpartitioned.
pub fn into_folder(collector: Value, path: &str) -> [Value; 2] {
    let destination =
        json!({"kind": "Destination", "id": "out", "type": "filesystem", "destPath": path, "partitionExpr": ""});
    [with(collector, json!({"input": {"sendToRoutes": false, "output": "out"}})), destination]
}
