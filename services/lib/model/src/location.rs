//! Places named on the command line, by `--from` and `--output`.

use serde_json::json;
use trawl_expr::as_request_field;

use crate::{Kind, Object};

pub(crate) enum Location<'a> {
    Local(&'a str),
    S3 { bucket: &'a str, path: &'a str },
    Url { scheme: String },
}

impl Location<'_> {
    pub fn parse(text: &str) -> Location<'_> {
        match text.split_once("://").map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest)) {
            Some((scheme, path)) if scheme == "file" => Location::Local(path),
            Some((scheme, rest)) if scheme == "s3" => {
                let (bucket, path) = rest.split_once('/').unwrap_or((rest, ""));
                Location::S3 { bucket, path }
            }
            Some((scheme, _)) if scheme.chars().all(|c| c.is_ascii_alphanumeric()) => Location::Url { scheme },
            _ => Location::Local(text),
        }
    }
}

/// The collector that `--from` makes of a folder, a file, `s3://bucket/prefix` or an HTTP URL.
///
/// Its id follows from the location, so that each location has state of its own.
pub fn collector_from(location: &str) -> Object {
    let (kind, conf) = match Location::parse(location) {
        Location::Local(path) => ("filesystem".into(), json!({"path": path})),
        Location::S3 { bucket, path } => ("s3".into(), json!({"bucket": bucket, "path": path})),
        Location::Url { scheme } if scheme == "http" || scheme == "https" => {
            ("rest".into(), json!({"collectUrl": as_request_field(location)}))
        }
        // Checking the collector then says which types there are.
        Location::Url { scheme } => (scheme, json!({})),
    };
    let id = format!("from-{:016x}", xxhash_rust::xxh3::xxh3_64(location.trim_end_matches('/').as_bytes()));
    let input = json!({"breakerRulesets": ["CSV Files", "Cribl"]});
    let body = json!({"id": id, "collector": {"type": kind, "conf": conf}, "input": input});
    Object { kind: Kind::Collector, id, body, origin: "--from".into() }
}
