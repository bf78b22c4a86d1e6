//! The objects that every group has. A user's object of the same kind and id takes the place of one.

use serde_json::{Value, json};

use crate::{Kind, Object};

type Builtin = (Kind, &'static str, fn() -> Value);

const BUILTINS: [Builtin; 9] = [
    (Kind::Pipeline, "passthru", || json!({"conf": {"functions": []}})),
    (Kind::Destination, "devnull", || json!({"type": "devnull", "partitionExpr": ""})),
    (Kind::StorageLocation, "default", || json!({})),
    (Kind::Ruleset, "Cribl", || json!({"rules": [{"name": "ndjson", "type": "json"}]})),
    (Kind::Ruleset, "Cribl - Do Not Break Ruleset", do_not_break),
    (Kind::Ruleset, "CSV Files", csv_files),
    (Kind::Ruleset, "Office 365", office_365),
    (Kind::Ruleset, "AWS Ruleset", aws),
    (Kind::Ruleset, "Splunk Search Ruleset", splunk),
];

pub fn objects() -> impl Iterator<Item = Object> {
    BUILTINS.iter().map(|(kind, id, body)| Object {
        kind: *kind,
        id: (*id).into(),
        body: body(),
        origin: "built in".into(),
    })
}

pub fn names() -> impl Iterator<Item = (Kind, &'static str)> {
    BUILTINS.iter().map(|(kind, id, _)| (*kind, *id))
}

fn do_not_break() -> Value {
    // The regex matches nowhere: nothing is both a word boundary and not one.
    json!({"rules": [{"name": "noBreak", "type": "regex", "eventBreakerRegex": r"/\b\B/", "maxEventBytes": "128MB"}]})
}

fn csv_files() -> Value {
    json!({"rules": [{"name": "csv", "type": "csv", "condition": r"/\.[ct]sv(\.gz|\.zst)?$/i.test(source)"}]})
}

fn office_365() -> Value {
    json!({"rules": [{"name": "o365", "type": "json_array", "jsonExtractAll": true, "jsonTimeField": "CreationTime"}]})
}

fn aws() -> Value {
    json!({"rules": [
        {"name": "cloudtrail", "type": "aws_cloudtrail", "condition": r#"/^\s*\{\s*"Records"\s*:/.test(_raw)"#},
        {"name": "vpcflow", "type": "aws_vpcflow", "condition": r"/^[a-z0-9 -]*\b(srcaddr|interface-id)\b/.test(_raw)"},
        {
            "name": "cloudfront", "type": "header", "condition": "_raw.startsWith('#Version:')",
            "delimiterRegex": r"/[\t ]/", "timestamp": {"type": "format", "format": "%Y-%m-%d\t%H:%M:%S"},
        },
    ]})
}

fn splunk() -> Value {
    json!({"rules": [
        {"name": "json", "type": "json", "condition": r"/^\s*\{/.test(_raw)", "timestampAnchorRegex": r#"/"_time"\s*:/"#},
        {"name": "csv", "type": "csv", "timeField": "_time"},
    ]})
}
