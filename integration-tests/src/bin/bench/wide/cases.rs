//! The table of cases. The first of each group is the neighbour of the others.

use serde_json::{Value, json};
use trawl_integration_tests::config::{T0, with};

use crate::corpus::{COLUMNS, Request, STEP_MILLIS, Shape, requests};

/// The events of the small input. The large one repeats them.
pub const BLOCK: usize = 2000;
/// The time by which half of a block has happened.
const HALF_TIME: u64 = T0 + BLOCK as u64 / 2 * STEP_MILLIS / 1000;
const ISO: &str = "%FT%T%.3fZ";

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    File,
    /// The same event in each.
    FileAnEvent,
    Object,
    /// Each in a folder that the path has a token for.
    ObjectABlock,
    /// The same event in each, from a mock: MinIO takes minutes to store, serve and delete so many.
    ObjectAnEvent,
    Postgres,
    MySql,
}

impl Source {
    pub fn is_minio(self) -> bool {
        matches!(self, Self::Object | Self::ObjectABlock)
    }
}

#[derive(Clone, Copy)]
pub enum Host {
    Run,
    Server,
    Cluster,
}

#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub shape: Shape,
    pub source: Source,
    /// The size of the large input.
    pub blocks: usize,
    pub rule: Value,
    pub function: Option<Value>,
    /// The runner adds its place.
    pub destination: Value,
    pub flags: Vec<String>,
    pub host: Host,
    /// Whether S3 is behind a delay.
    pub is_distant: bool,
    /// How many of a block's events are delivered.
    pub keeps: usize,
    /// Text that the output has once for each delivered event, or for each of its `parts`.
    pub shows: &'static str,
    pub parts: usize,
}

pub fn block() -> Vec<Request> {
    requests(0).take(BLOCK).collect()
}

/// From a file to gzip JSON.
fn case(name: &str, shape: Shape) -> Case {
    let (rule, shows) = match shape {
        Shape::Flat | Shape::Nested => (json!({"type": "json"}), r#""request_id":"#),
        Shape::Elements => (json!({"type": "json_array", "jsonArrayField": "items"}), r#""_raw":"{"#),
        Shape::Csv => (json!({"type": "csv"}), r#""took_ms":"#),
        Shape::Tabs => (json!({"type": "header"}), r#""took_ms":"#),
        _ => (json!({"type": "regex"}), r#""_raw":"#),
    };
    Case {
        name: name.into(),
        shape,
        source: Source::File,
        blocks: 150,
        rule,
        function: None,
        destination: json!({"type": "filesystem"}),
        flags: Vec::new(),
        host: Host::Run,
        is_distant: false,
        keeps: BLOCK,
        shows,
        parts: 1,
    }
}

impl Case {
    fn rule(self, changes: Value) -> Self {
        Self { rule: with(self.rule, changes), ..self }
    }

    fn to(self, destination: Value) -> Self {
        Self { destination, ..self }
    }

    fn nowhere(self) -> Self {
        self.to(json!({"type": "devnull"}))
    }

    fn shows(self, shows: &'static str) -> Self {
        Self { shows, ..self }
    }

    fn keeping(self, keeps: usize, flag: &str, value: impl ToString) -> Self {
        Self { keeps, flags: vec![flag.into(), value.to_string()], ..self }
    }

    /// The count proves that each event was broken and dated rightly.
    fn first_half(self) -> Self {
        self.keeping(BLOCK / 2, "--latest", HALF_TIME).nowhere()
    }

    fn reading(self, source: Source, blocks: usize) -> Self {
        Self { source, blocks, ..self }
    }

    fn distant(self) -> Self {
        Self { name: format!("{}, 50 ms away", self.name), is_distant: true, ..self }
    }
}

pub fn all() -> Vec<(&'static str, Vec<Case>)> {
    let errors = block().iter().filter(|request| request.status >= 500).count();
    let flat = |name| case(name, Shape::Flat);
    let filter = |filter| case(&format!("`{filter}`"), Shape::Flat).keeping(errors, "--filter", filter).nowhere();
    let object = flat("One object").reading(Source::Object, 150).nowhere();
    let objects = flat("150 folders, each with an object").reading(Source::ObjectABlock, 150).nowhere();
    let upload = flat("S3").to(json!({"type": "s3"}));
    let partitions = flat("S3, 120 partitions").to(json!({"type": "s3", "partitionExpr": "host"}));
    let send = |name, destination, shows| flat(name).to(destination).shows(shows);
    let otlp = |name, protocol| send(name, json!({"type": "open_telemetry", "protocol": protocol}), "log.record.uid");
    vec![
        ("Breakers", breakers().into_iter().map(Case::first_half).collect()),
        ("Timestamps", timestamps()),
        (
            "Selection",
            vec![
                flat("Every event").nowhere(),
                flat("A time range").first_half(),
                filter("status >= 500"),
                filter(r#"_raw.includes('"status":502')"#),
                filter(r#"/"status":5\d\d/.test(_raw)"#),
                filter(r#"_raw.toLowerCase().indexOf('"status":502') > 0"#),
            ],
        ),
        (
            "Output",
            vec![
                flat("`raw`").to(json!({"type": "filesystem", "format": "raw"})),
                flat("`json`, flat fields"),
                case("`json`, nested fields", Shape::Nested),
                case("`json`, CSV columns", Shape::Csv),
                case("`json`, header columns", Shape::Tabs),
                case("`json`, multi-line text", Shape::Multiline),
            ],
        ),
        ("Functions", functions(errors)),
        (
            "Destinations",
            vec![
                flat("A folder"),
                flat("A folder, 120 partitions").to(json!({"type": "filesystem", "partitionExpr": "host"})),
                upload.clone(),
                upload.distant(),
                partitions.distant(),
                send("Webhook", json!({"type": "webhook"}), "trawl_id"),
                send("Splunk HEC", json!({"type": "splunk_hec", "token": "unchecked"}), "trawl_id"),
                send("Elasticsearch, no gzip", json!({"type": "elastic", "index": "logs", "compress": false}), "\"_id"),
                otlp("OTLP over HTTP", "http"),
                otlp("OTLP over gRPC", "grpc"),
            ],
        ),
        (
            "From S3",
            vec![flat("A file").nowhere(), object.clone(), object.distant(), objects.clone(), objects.distant()],
        ),
        (
            "Small objects",
            vec![
                flat("100,000 files").reading(Source::FileAnEvent, 50).nowhere(),
                flat("100,000 in a mock of S3").reading(Source::ObjectAnEvent, 50).nowhere(),
                flat("20,000 there").reading(Source::ObjectAnEvent, 10).nowhere().distant(),
            ],
        ),
        (
            "Databases",
            [("A CSV file", Source::File), ("Postgres", Source::Postgres), ("MariaDB", Source::MySql)]
                .map(|(name, source)| Case { source, ..case(name, Shape::Csv) })
                .into(),
        ),
        (
            "Hosts",
            [("`trawl run`", Host::Run), ("A server", Host::Server), ("A cluster", Host::Cluster)]
                .map(|(name, host)| Case { host, ..flat(name) })
                .into(),
        ),
    ]
}

fn breakers() -> Vec<Case> {
    let lookahead = json!({"eventBreakerRegex": r"/[\n\r]+(?=\d{4}-\d\d-\d\d)/"});
    vec![
        case("JSON lines", Shape::Flat),
        case("JSON array", Shape::Elements),
        case("JSON array with fields", Shape::Elements).rule(json!({"jsonExtractAll": true})).shows(r#""note":"#),
        case("CSV", Shape::Csv),
        case("CSV with `timeField`", Shape::Csv).rule(json!({"timeField": "time"})),
        case("Header", Shape::Tabs),
        case("Syslog", Shape::Syslog),
        case("Multi-line, by indentation", Shape::Multiline),
        case("Multi-line, by a lookahead", Shape::Multiline).rule(lookahead),
        case("Multi-line, by timestamps", Shape::Multiline).rule(json!({"type": "timestamp"})),
    ]
}

fn timestamps() -> Vec<Case> {
    let auto = |name, format| case(name, Shape::Pairs(format)).first_half();
    let stated =
        |name, format, codes| auto(name, format).rule(json!({"timestamp": {"type": "format", "format": codes}}));
    vec![
        auto("ISO 8601", ISO),
        auto("ISO 8601, a log spelling", "%F %T,%3f +0000"),
        auto("RFC 2822", "%a, %d %b %Y %T +0000"),
        auto("Common log format", "203.0.113.9 - - [%d/%b/%Y:%T +0000]"),
        auto("Syslog", "%b %e %T"),
        auto("ctime", "%a %b %e %T UTC %Y"),
        auto("Month first", "%m/%d/%Y %-I:%M:%S %p"),
        auto("Day first", "%d.%m.%Y %T"),
        auto("Epoch seconds", "%s"),
        auto("Epoch milliseconds", "%s%3f"),
        auto("After an anchor", "level=info at=%FT%TZ").rule(json!({"timestampAnchorRegex": "/at=/"})),
        auto("In a named zone", "%F %T").rule(json!({"timestampTimezone": "America/New_York"})).keeping(
            BLOCK / 2,
            "--latest",
            HALF_TIME + 4 * 3600,
        ),
        stated("A stated format", "%d.%m.%Y %T", "%d.%m.%Y %H:%M:%S"),
        stated("A stated format, in mid-line", "web-7 gateway[4411]: %d %b %Y %T", "%d %b %Y %H:%M:%S"),
    ]
}

fn functions(errors: usize) -> Vec<Case> {
    let on = |shape, id: &str, variant: &str, conf: Value, shows| Case {
        function: Some(json!({"id": id, "conf": conf})),
        blocks: 75,
        ..case(&format!("`{id}`{variant}"), shape).shows(shows)
    };
    let flat = |id, conf, shows| on(Shape::Flat, id, "", conf, shows);
    let eval = |variant, value: &str| {
        on(Shape::Flat, "eval", variant, json!({"add": [{"name": "made", "value": value}]}), r#""made":"#)
    };
    let parse = |shape, variant, conf| Case {
        rule: json!({"type": "regex"}),
        ..on(shape, "serde", variant, conf, r#""took_ms":"#)
    };
    let (pairs, kept, url) = (Shape::Pairs(ISO), r#""request_id":"#, r"/accounts\/(?<account>\d+)/");
    let mask = json!({"fields": ["*"], "rules": [{"matchRegex": r"/accounts\/\d+/g", "replaceExpr": "'hidden'"}]});
    let lookup = json!({"file": "owners.csv", "inFields": [{"eventField": "app"}]});
    let columns = json!({"type": "csv", "fields": Vec::from_iter(COLUMNS.split(','))});
    let sample = json!({"rules": [{"filter": "true", "rate": 10}]});
    let drop = json!({"id": "drop", "filter": "status >= 500"});
    vec![
        flat("comment", json!({}), kept),
        eval(", a comparison", "status >= 500"),
        eval(", a template", "`${verb.toLowerCase()} ${url.split('/')[2]}`"),
        eval(", `C.Mask.md5`", "C.Mask.md5(remote_addr)"),
        flat("rename", json!({"rename": [{"currentName": "verb", "newName": "method"}]}), r#""method":"#),
        on(Shape::Flat, "rename", ", every field", json!({"renameExpr": "name.toUpperCase()"}), r#""VERB":"#),
        on(Shape::Nested, "flatten", "", json!({}), r#""http_client_ip":"#),
        on(Shape::Csv, "numerify", "", json!({}), r#""status":"#),
        flat("code", json!({"code": "__e.kilobytes = Math.round(__e.size / 1024)"}), r#""kilobytes":"#),
        flat("mask", mask, r#""url":"/api/hidden/"#),
        parse(Shape::Flat, ", JSON", json!({"type": "json"})),
        parse(pairs, ", pairs", json!({"type": "kvp"})),
        Case {
            rule: json!({"type": "csv"}),
            ..parse(Shape::Csv, ", CSV", with(columns.clone(), json!({"dstField": "row"})))
        }
        .shows(r#""row":{"time""#),
        on(pairs, "regex_extract", "", json!({"regex": url}), r#""account":"#),
        flat("auto_timestamp", json!({"dstField": "found"}), r#""found":17181504"#),
        on(Shape::Flat, "serialize", ", pairs", json!({"type": "kvp"}), " verb="),
        on(Shape::Flat, "serialize", ", CSV", columns, r#""_raw":"2024-"#),
        flat("lookup", lookup, r#""owner":"#),
        Case { parts: 2, ..flat("unroll", json!({"srcExpr": "[app, region]", "dstField": "tag"}), r#""tag":"#) },
        Case {
            parts: 2,
            rule: json!({"type": "regex"}),
            ..on(Shape::Hops, "json_unroll", "", json!({"path": "hops", "name": "hop"}), r#"\"hop\":"#)
        },
        Case { parts: 2, ..on(Shape::Xml, "xml_unroll", "", json!({"unroll": r"/^request\.hop$/"}), "unroll_idx") },
        Case { keeps: BLOCK - errors, function: Some(drop), ..flat("drop", json!({}), kept) },
        Case { keeps: BLOCK - errors, ..flat("regex_filter", json!({"regex": r#"/"status":5\d\d/"#}), kept) },
        Case { keeps: BLOCK / 10, ..flat("sampling", sample, r#""sampled":10"#) },
        flat("chain", json!({"processor": "passthru"}), kept),
    ]
}
