//! Tests of the object source, on real folders and a real MinIO.

mod files;
mod paths;
mod s3;

use std::io::Read;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use trawl_model::Catalog;
use trawl_model::config::{self, LogLevel};
use trawl_model::time::TimeRange;

use super::*;
use crate::{Credential, Fault, Host, open_source};

/// An executor that has nothing to share.
struct Alone;

#[async_trait]
impl Host for Alone {
    async fn refresh_secrets(&self) -> Result<(), Failure> {
        Ok(())
    }

    async fn credential(&self, _: &str, _: Option<u64>) -> Result<Credential, Failure> {
        Err(Failure::permanent("objects need no shared credential"))
    }

    async fn renewed(&self, _: &str, _: u64, _: Option<Value>) -> Result<u64, Failure> {
        Err(Failure::permanent("objects need no shared credential"))
    }

    async fn pace(&self, _: &str, _: Duration) -> Result<(), Failure> {
        Ok(())
    }
}

#[derive(Default)]
struct Warnings(Mutex<String>);

impl Log for Warnings {
    fn enabled(&self, level: LogLevel) -> bool {
        level <= LogLevel::Warn
    }

    fn write(&self, level: LogLevel, message: &str) {
        if self.enabled(level) {
            *self.0.lock().unwrap() += &format!("{message}\n");
        }
    }
}

fn context(kind: &str, conf: Value) -> SourceContext {
    SourceContext {
        catalog: Arc::new(Catalog::ready(&[]).unwrap()),
        collector: config::parse(json!({"id": "test", "collector": {"type": kind, "conf": conf}})).unwrap(),
        env: Env::default(),
        range: TimeRange::default(),
        listing_range: TimeRange::default(),
        filter: None,
        state: json!({}),
        fingerprints: None,
        outputs: Vec::new(),
        host: Arc::new(Alone),
        policy: Arc::default(),
        redactor: Arc::default(),
    }
}

fn ms(time: &str) -> i64 {
    time.parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

fn june_12() -> TimeRange {
    TimeRange { earliest_ms: Some(ms("2024-06-12T00:00:00Z")), latest_ms: Some(ms("2024-06-13T00:00:00Z")) }
}

#[async_trait]
impl Found for Vec<Item> {
    async fn push(&mut self, item: Item) -> Result<(), Failure> {
        Vec::push(self, item);
        Ok(())
    }
}

struct Discovery {
    source: Arc<dyn Source>,
    items: Vec<Item>,
    warnings: String,
    outcome: Result<(), Failure>,
}

async fn discover(cx: SourceContext) -> Discovery {
    let source = open_source(cx).await.unwrap();
    let (mut items, log) = (Vec::new(), Warnings::default());
    let outcome = source.discover(&mut items, &log).await;
    items.sort_by_key(|item| item.fields["source"].to_string());
    Discovery { source, items, warnings: log.0.into_inner().unwrap(), outcome }
}

impl Discovery {
    /// The paths found by a discovery that must have succeeded, from after `root`.
    fn under(&self, root: &str) -> Vec<&str> {
        self.outcome.as_ref().unwrap();
        self.items.iter().map(|item| &item.object.as_ref().unwrap().path[root.len() + 1..]).collect()
    }

    fn failure(&self) -> &Failure {
        self.outcome.as_ref().unwrap_err()
    }

    async fn collect(&self, index: usize) -> Result<Collected, Failure> {
        let mut collected = Collected::default();
        self.source.collect(&self.items[index], None, &mut collected, &Warnings::default()).await?;
        Ok(collected)
    }

    async fn remove(&self, index: usize) {
        self.source.remove(self.items[index].object.as_ref().unwrap()).await.unwrap();
    }
}

#[derive(Debug, Default)]
struct Collected {
    text: String,
    source: String,
    fields: Value,
    reference_ms: Option<i64>,
    may_grow: bool,
}

#[async_trait]
impl Feed for Collected {
    async fn read(&mut self, part: Part) -> Result<u64, Failure> {
        let Part { body: Body::Seekable(mut body), source, fields, reference_ms, may_grow } = part else {
            panic!("an object is not a live stream")
        };
        let read = move || {
            let mut text = String::new();
            body.read_to_string(&mut text).map(|_| text)
        };
        let text = spawn_blocking(read).await.unwrap().map_err(Failure::from_io)?;
        *self = Self { text, source, fields: fields.into(), reference_ms, may_grow };
        Ok(1)
    }

    async fn reached(&mut self, _: Value) -> Result<(), Failure> {
        Err(Failure::permanent("objects have no cursor"))
    }
}
