//! Tests of the input half, through its public interface, and the means that they share.

mod breakers;
mod compression;
mod csv;
mod date_order;
mod json;
mod live;
mod oracles;
mod parquet;
mod properties;
mod resume;
mod timestamps;

use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::value::RawValue;
use serde_json::{Value, json};
use trawl_expr::{Env, Map};
use trawl_model::{Catalog, Object};

use super::{Body, Chunk, Clock, Layout, Open, Position, ReadError, Reader, Rules};

/// Rules for a collector that has these rules, and these settings beside its source's and in its `input`.
fn rules_with(rules: Value, source: Value, mut input: Value) -> Rules {
    let mut spec = json!({"type": "filesystem", "conf": {"path": "/in"}});
    spec.as_object_mut().unwrap().extend(source.as_object().unwrap().clone());
    input["breakerRulesets"] = json!(["set"]);
    let objects = [json!({"id": "set", "rules": rules}), json!({"id": "files", "collector": spec, "input": input})];
    let catalog = Catalog::ready(&objects.map(|body| Object::from_value("test.json", body).unwrap())).unwrap();
    Rules::new(&catalog, &catalog.collectors["files"], &Env::default()).unwrap()
}

fn rule(rule: Value) -> Rules {
    rules_with(json!([rule]), json!({}), json!({}))
}

fn of_type(name: &str) -> Rules {
    rule(json!({"type": name}))
}

fn default_rule() -> Rules {
    rule(json!({"condition": "false"}))
}

/// A file that gives at most `step` bytes a read, and counts its seeks.
struct File {
    content: Cursor<Vec<u8>>,
    step: usize,
    /// Reading fails from this offset on.
    fails_at: u64,
    seeks: Arc<AtomicUsize>,
}

impl File {
    fn new(content: impl AsRef<[u8]>) -> File {
        let content = Cursor::new(content.as_ref().to_vec());
        File { content, step: usize::MAX, fails_at: u64::MAX, seeks: Arc::default() }
    }

    fn body(self) -> Body {
        Body::Seekable(Box::new(self))
    }
}

impl Read for File {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self.fails_at.saturating_sub(self.content.position()) {
            0 => Err(io::Error::new(io::ErrorKind::ConnectionReset, "cut off")),
            left => (&mut self.content).take(left.min(self.step as u64)).read(into),
        }
    }
}

impl Seek for File {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.seeks.fetch_add(1, Ordering::Relaxed);
        self.content.seek(to)
    }
}

/// A record, with its columns or its parent's fields.
#[derive(Clone, Debug, PartialEq)]
struct Record {
    raw: String,
    fields: Value,
}

fn records_of(chunk: &Chunk) -> Vec<Record> {
    let record = |range: &std::ops::Range<u32>| {
        let raw = &chunk.text[range.start as usize..range.end as usize];
        let mut fields = chunk.parent.as_deref().cloned().unwrap_or_default();
        if let Layout::Columns(columns) = &chunk.layout {
            let mut values = Vec::new();
            columns.split(raw, &mut values);
            for (index, value) in values.into_iter().enumerate() {
                let name = columns.names().get(index).cloned().unwrap_or_else(|| index.to_string());
                fields.extend(value.map(|value| (name, value.into())));
            }
        }
        Record { raw: raw.to_owned(), fields: fields.into() }
    };
    chunk.records.iter().map(record).collect()
}

fn time_of(chunk: &Chunk, raw: &str, clock: &Clock) -> Option<i64> {
    let members: std::collections::HashMap<String, &RawValue> = match chunk.layout {
        Layout::Json => serde_json::from_str(raw).unwrap_or_default(),
        _ => Default::default(),
    };
    chunk.rule.time(raw, |name| members.get(name).map(|json| json.get()), clock)
}

/// All that reading one stream gave.
#[derive(Default)]
struct Outcome {
    records: Vec<Record>,
    /// Each chunk's end, after a round trip through JSON.
    ends: Vec<Position>,
    error: Option<ReadError>,
    reader: Option<Reader>,
}

impl Outcome {
    fn raws(&self) -> Vec<&str> {
        self.records.iter().map(|record| record.raw.as_str()).collect()
    }

    fn fields(&self) -> Value {
        self.records.iter().map(|record| record.fields.clone()).collect()
    }

    fn reader(&self) -> &Reader {
        self.reader.as_ref().unwrap()
    }

    fn end(&self) -> Option<&Position> {
        self.ends.last()
    }

    fn corruption(&self) -> &str {
        match &self.error {
            Some(ReadError::Corrupt(message)) => message,
            other => panic!("expected corruption, got {other:?}"),
        }
    }
}

fn attempt(rules: &Rules, body: Body, resume: Option<&Position>, may_grow: bool) -> Outcome {
    let mut outcome = Outcome::default();
    let result = Reader::open(rules, Open { body, scope: &Map::new(), resume, may_grow }).and_then(|reader| {
        let reader = outcome.reader.insert(reader);
        while let Some(chunk) = reader.next_chunk()? {
            assert_eq!(chunk.first_record + chunk.records.len() as u64, chunk.end.records());
            outcome.records.extend(records_of(&chunk));
            outcome.ends.push(serde_json::from_str(&serde_json::to_string(&chunk.end).unwrap()).unwrap());
        }
        Ok(())
    });
    Outcome { error: result.err(), ..outcome }
}

/// Reads a file that may grow, which must not fail.
fn follow(rules: &Rules, content: impl AsRef<[u8]>, resume: Option<&Position>) -> Outcome {
    let outcome = attempt(rules, File::new(content).body(), resume, true);
    assert!(outcome.error.is_none(), "{:?}", outcome.error);
    outcome
}

/// Reads a finished file, which must not fail.
fn read(rules: &Rules, content: impl AsRef<[u8]>) -> Outcome {
    let outcome = attempt(rules, File::new(content).body(), None, false);
    assert!(outcome.error.is_none(), "{:?}", outcome.error);
    outcome
}

fn read_damaged(rules: &Rules, content: impl AsRef<[u8]>) -> Outcome {
    attempt(rules, File::new(content).body(), None, false)
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    sirocco::compress(sirocco::Format::Gzip, sirocco::deflate::Level::DEFAULT, content.as_ref())
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// JSON lines of about 1 KiB each.
fn numbered_lines(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|n| format!("{{\"n\":{n},\"pad\":\"{}\"}}\n", format!("{:010}", n * 7919).repeat(100))).collect()
}
