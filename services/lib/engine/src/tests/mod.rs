//! Tests of the output half, through its public interface, and the means that they share.

mod events;
mod failures;
mod functions;
mod latest;
mod partitions;
mod pipelines;
mod steering;
mod tracking;

use std::io::{self, Cursor, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use trawl_expr::Env;
use trawl_model::time::TimeRange;
use trawl_model::{Catalog, Object};

use crate::tracking::Memory;
use crate::{Body, Bookmark, Counters, Error, File, Files, Input, Plan, Pump, Session, Settings, Stream};

/// Epoch seconds, in June 2024.
pub(crate) const T0: i64 = 1_718_150_400;

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// A collector of JSON lines, and an unpartitioned destination `default`.
#[derive(Clone)]
pub(crate) struct Job {
    pub collector: Value,
    pub destination: Value,
    pub objects: Vec<Value>,
    pub range: TimeRange,
    pub filter: Option<&'static str>,
    pub from_saved_state: bool,
    pub tracks_objects: bool,
    pub tracking: Option<Memory>,
}

impl Job {
    pub fn new(format: &str) -> Job {
        Job {
            collector: json!({
                "id": "files",
                "collector": {"type": "filesystem", "conf": {"path": "/in"}},
                "input": {"breakerRulesets": ["Cribl"]},
            }),
            destination: destination("default", format),
            objects: Vec::new(),
            range: TimeRange::default(),
            filter: None,
            from_saved_state: false,
            tracks_objects: false,
            tracking: None,
        }
    }

    /// With an `input.pipeline` of these functions.
    pub fn through(mut self, functions: Value) -> Job {
        self.collector["input"]["pipeline"] = json!("first");
        self.objects.push(pipeline("first", functions));
        self
    }

    /// Writing only the records' own fields.
    pub fn fields_only(self) -> Job {
        self.through(json!([{"id": "eval", "conf": {"remove": ["_raw", "_time", "source"]}}]))
    }

    pub fn broken_by(mut self, rule: Value) -> Job {
        self.collector["input"]["breakerRulesets"] = json!(["rules"]);
        self.objects.push(json!({"id": "rules", "rules": [rule]}));
        self
    }

    /// With a range that is given in seconds after [`T0`].
    pub fn between(mut self, earliest: Option<i64>, latest: Option<i64>) -> Job {
        let ms = |seconds| (T0 + seconds) * 1000;
        self.range = TimeRange { earliest_ms: earliest.map(ms), latest_ms: latest.map(ms) };
        self
    }

    pub fn catalog(&self) -> Catalog {
        let bodies = self.objects.iter().chain([&self.collector, &self.destination]);
        let objects: Vec<_> = bodies.map(|body| Object::from_value("test.json", body.clone()).unwrap()).collect();
        Catalog::ready(&objects).unwrap()
    }

    pub fn plan(&self) -> Arc<Plan> {
        let catalog = self.catalog();
        let settings = Settings {
            catalog: &catalog,
            collector: &catalog.collectors["files"],
            env: Env::default(),
            range: self.range,
            filter: self.filter,
            output: None,
            input_id: "collection:files".into(),
            created_ms: (T0 + 3600) * 1000,
            from_saved_state: self.from_saved_state,
            tracks_objects: self.tracks_objects,
            tracking: self.tracking.clone(),
        };
        Arc::new(Plan::new(settings).unwrap())
    }

    pub fn session(&self) -> (Session, Folder) {
        let folder = Folder::default();
        (Session::new(self.plan(), Box::new(folder.clone()), None), folder)
    }

    pub fn run(&self, content: impl AsRef<[u8]>) -> Run {
        self.run_input(input(content))
    }

    pub fn run_input(&self, input: Input) -> Run {
        let (mut session, folder) = self.session();
        let stream = read_all(&mut session, input).unwrap();
        let sealed = session.seal().unwrap();
        let counters = sealed.counters;
        let dropped = counters.dropped_time_range
            + counters.dropped_filter
            + counters.dropped_duplicate
            + counters.dropped_pipeline;
        assert_eq!(counters.events_read, counters.events_delivered + dropped);
        assert_eq!(counters.bytes_written, folder.files().iter().map(|file| file.bytes.len() as u64).sum::<u64>());
        Run { folder, counters, notes: sealed.notes, bookmark: stored(&stream) }
    }
}

pub(crate) struct Run {
    pub folder: Folder,
    pub counters: Counters,
    pub notes: Vec<String>,
    pub bookmark: Bookmark,
}

/// The stream's bookmark, as it comes back from the database.
fn stored(stream: &Stream) -> Bookmark {
    serde_json::from_str(&serde_json::to_string(&stream.bookmark().unwrap()).unwrap()).unwrap()
}

fn destination(id: &str, format: &str) -> Value {
    json!({"kind": "Destination", "id": id, "type": "filesystem", "destPath": "/out", "format": format, "partitionExpr": ""})
}

fn pipeline(id: &str, functions: Value) -> Value {
    json!({"id": id, "conf": {"functions": functions}})
}

pub(crate) fn input(content: impl AsRef<[u8]>) -> Input {
    Input {
        body: Body::Seekable(Box::new(Cursor::new(content.as_ref().to_vec()))),
        source: "/in/a.log".into(),
        fields: Default::default(),
        reference_ms: None,
        resume: None,
        other_bookmarks: Vec::new(),
        may_grow: false,
        identity: Default::default(),
    }
}

pub(crate) fn read_all(session: &mut Session, input: Input) -> Result<Stream, Error> {
    let mut stream = session.open(input)?;
    while session.pump(&mut stream)? != Pump::Done {}
    Ok(stream)
}

pub(crate) fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

/// A record that is dated this many seconds after [`T0`].
fn dated(id: i64, seconds: i64) -> Value {
    json!({"time": T0 + seconds, "id": id})
}

/// The finished files of a session.
#[derive(Clone, Default)]
pub(crate) struct Folder {
    finished: Arc<Mutex<Vec<Stored>>>,
    /// Each open file holds a clone.
    open: Arc<()>,
    most_open: Arc<Mutex<usize>>,
}

#[derive(Clone, Default)]
pub(crate) struct Stored {
    pub destination: String,
    pub partition: String,
    pub extension: String,
    pub bytes: Vec<u8>,
    pub events: u64,
    pub bounds: Option<trawl_expr::Bounds>,
}

impl Stored {
    fn text(&self) -> String {
        let bytes = match self.extension.ends_with(".gz") {
            true => sirocco::decompress(sirocco::Format::Gzip, &self.bytes, usize::MAX).unwrap(),
            false => self.bytes.clone(),
        };
        String::from_utf8(bytes).unwrap()
    }

    fn events(&self) -> Vec<Value> {
        let events: Vec<Value> = self.text().lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(events.len() as u64, self.events);
        events
    }
}

impl Folder {
    pub fn files(&self) -> Vec<Stored> {
        self.finished.lock().clone()
    }

    pub fn text(&self) -> String {
        self.files().iter().map(Stored::text).collect()
    }

    pub fn events(&self) -> Vec<Value> {
        self.files().iter().flat_map(Stored::events).collect()
    }

    fn events_of(&self, destination: &str) -> Vec<Value> {
        self.files().iter().filter(|file| file.destination == destination).flat_map(Stored::events).collect()
    }

    fn ids(&self) -> Vec<i64> {
        self.events().iter().map(|event| event["id"].as_i64().unwrap()).collect()
    }
}

struct Writing {
    stored: Stored,
    finished: Arc<Mutex<Vec<Stored>>>,
    _open: Arc<()>,
}

impl Files for Folder {
    fn create(&mut self, destination: &str, partition: &str, extension: &str) -> io::Result<Box<dyn File>> {
        let (destination, partition, extension) = (destination.into(), partition.into(), extension.into());
        let stored = Stored { destination, partition, extension, ..Stored::default() };
        let file = Writing { stored, finished: self.finished.clone(), _open: self.open.clone() };
        let mut most_open = self.most_open.lock();
        *most_open = (*most_open).max(Arc::strong_count(&self.open) - Arc::strong_count(&self.most_open));
        Ok(Box::new(file))
    }
}

impl Write for Writing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stored.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl File for Writing {
    fn finish(self: Box<Self>, events: u64, bounds: Option<&trawl_expr::Bounds>) -> io::Result<()> {
        assert!(events > 0, "no file is empty");
        self.finished.lock().push(Stored { events, bounds: bounds.cloned(), ..self.stored });
        Ok(())
    }
}
