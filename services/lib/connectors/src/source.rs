//! What a source type implements, and what the executor lends it.

use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trawl_engine::rows::Rows;
use trawl_expr::{Env, Map};
use trawl_model::config::{Collector, LogLevel};
use trawl_model::time::TimeRange;
use trawl_model::{Catalog, Redactor};

use crate::{Catalogue, Failure};

/// One type of collector. An executor builds one for each job, and all the job's tasks there share it.
///
/// A task is cancelled by dropping its future, which must close its sockets.
#[async_trait]
pub trait Source: Send + Sync {
    /// Finds what there is to collect.
    async fn discover(&self, found: &mut dyn Found, log: &dyn Log) -> Result<(), Failure>;

    /// Reads one item, from the last cursor that an earlier attempt [`reached`](Feed::reached).
    async fn collect(
        &self,
        item: &Item,
        cursor: Option<Value>,
        feed: &mut dyn Feed,
        log: &dyn Log,
    ) -> Result<(), Failure>;

    /// Whether its live bodies never repeat themselves, so that what has come can be kept without a cursor.
    fn is_real_time(&self) -> bool {
        false
    }

    /// Waits, briefly, for what dropped tasks still have to tell a server.
    async fn wind_down(&self) {}

    /// Deletes a collected object if it still is that version. Safe to repeat.
    async fn remove(&self, object: &ObjectVersion) -> Result<(), Failure> {
        Err(Failure::permanent(format!("this type of collector cannot delete {}", object.path)))
    }
}

/// A unit of collection: a file, an object, or one run of requests.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Item {
    /// The discovered fields: `__collectible` in events, and what discover mode prints.
    pub fields: Map,
    /// Set for files and objects, which are bundled by size and tracked by version.
    pub object: Option<ObjectVersion>,
}

/// A file or object as it was listed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ObjectVersion {
    /// An absolute path, or `s3://bucket/key`.
    pub path: String,
    /// Changes whenever the content may have.
    pub version: String,
    pub size: u64,
    /// When a local file came to be, if that is known.
    pub created_ms: Option<i64>,
}

/// Takes items while discovery runs.
#[async_trait]
pub trait Found: Send {
    async fn push(&mut self, item: Item) -> Result<(), Failure>;

    /// Pushes an item whose fields may come out differently when a discovery is repeated. Of the items that are
    /// pushed under one `name`, a job collects only the first.
    async fn push_as(&mut self, _name: &str, item: Item) -> Result<(), Failure> {
        self.push(item).await
    }

    /// How many times this job has begun its discovery before.
    fn earlier_attempts(&self) -> u32 {
        0
    }
}

/// One stream of bytes that is broken into events: a file, an object or a response.
pub struct Part {
    pub body: trawl_engine::Body,
    /// The events' `source`: a path, or a URL without query or credentials.
    pub source: String,
    /// Fields for each event, such as path captures and `__collectStats`. The executor adds the item's
    /// fields to `__collectible`.
    pub fields: Map,
    /// The date that a timestamp without a year is taken to be near.
    pub reference_ms: Option<i64>,
    /// Whether the object was written so lately that its last line may be half there.
    pub may_grow: bool,
}

impl Part {
    /// Content that is at hand, with no fields.
    pub fn of(content: Vec<u8>, source: &str) -> Part {
        let body = trawl_engine::Body::Seekable(Box::new(Cursor::new(content)));
        Part { body, source: source.to_owned(), fields: Map::new(), reference_ms: None, may_grow: false }
    }
}

/// Takes an item's bytes.
///
/// An item that has an [`ObjectVersion`] is one part, and reading it must be the last step of [`Source::collect`],
/// which may be called before the item's turn. The executor itself resumes inside such an item, and
/// checkpoints the live body of a [real-time](Source::is_real_time) source whenever it falls idle. Anything else
/// resumes from a cursor, and without one is kept only once its item is done.
#[async_trait]
pub trait Feed: Send {
    /// Breaks one part into events and stages them. Returns how many it held, dropped ones included.
    ///
    /// An error of the body comes back as the [`Failure`] or storage error inside its `io::Error`.
    async fn read(&mut self, part: Part) -> Result<u64, Failure>;

    /// [`read`](Self::read) of the rows' JSON lines, which an executor can often do without writing those.
    async fn read_rows(&mut self, rows: Rows, source: &str) -> Result<u64, Failure> {
        self.read(Part::of(rows.into_lines(), source)).await
    }

    /// Says that `cursor` leads to exactly what has not been read yet. Cheap: the executor decides
    /// when to checkpoint. If the task fails, it keeps everything up to its last cursor.
    async fn reached(&mut self, cursor: Value) -> Result<(), Failure>;

    /// [`reached`](Self::reached), for a source that tracks state itself: `share` is the task's whole part in the
    /// next state as of `cursor`, and is checkpointed with it.
    async fn reached_with(&mut self, cursor: Value, _share: Vec<u8>) -> Result<(), Failure> {
        self.reached(cursor).await
    }

    /// The share that goes with the cursor that the attempt started from.
    fn share(&self) -> &[u8] {
        &[]
    }
}

/// A task's log. Known secrets are removed from each line.
pub trait Log: Send + Sync {
    fn enabled(&self, level: LogLevel) -> bool;
    fn write(&self, level: LogLevel, message: &str);
}

/// What a collector's tasks share across executors.
#[async_trait]
pub trait Host: Send + Sync {
    /// Brings the secrets in [`SourceContext::env`] up to date.
    async fn refresh_secrets(&self) -> Result<(), Failure>;

    /// The credential under `key`, unless it is missing or its version is `stale`. Then one caller in
    /// the group is told to renew it, and the others wait here for the result.
    async fn credential(&self, key: &str, stale: Option<u64>) -> Result<Credential, Failure>;

    /// Ends a renewal: stores `value`, encrypted and durably, and returns its version.
    /// With `None` the renewal failed, and the old value stays for the next caller.
    async fn renewed(&self, key: &str, turn: u64, value: Option<Value>) -> Result<u64, Failure>;

    /// Takes `cost` out of the collector's budget of this name, and waits until its turn has come.
    async fn pace(&self, budget: &str, cost: Duration) -> Result<(), Failure>;

    /// The catalogue of the dataset that is kept at `root`.
    fn catalogue(&self, dataset: &str, root: &str) -> Result<Arc<dyn Catalogue>, Failure> {
        Err(Failure::permanent(format!("there is no catalogue of dataset `{dataset}` at {root}")))
    }
}

/// The answer of [`Host::credential`].
pub enum Credential {
    Current {
        version: u64,
        value: Value,
    },
    /// The caller must renew it, and call [`Host::renewed`] with this `turn`.
    Renew {
        turn: u64,
        previous: Option<Value>,
    },
}

/// What the executor's operator allows, whatever a configuration says.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub allow_insecure_tls: bool,
    pub allow_metadata_addresses: bool,
    /// Whether script collectors and custom commands may run.
    pub allow_scripts: bool,
    /// PEM files of certificate authorities to trust beside the system's.
    pub ca_files: Vec<std::path::PathBuf>,
    /// Canonical folders and files that hold Trawl's own keys and database: never read or written.
    pub private_paths: Vec<std::path::PathBuf>,
    /// Where large responses spill.
    pub spill_dir: std::path::PathBuf,
    /// The folder of the Lake's `default` location, unless that names its own.
    pub default_lake: Option<String>,
    /// Where the events that a network destination rejects go, unless it names a place.
    pub dead_letter_dir: Option<std::path::PathBuf>,
}

/// All that a source is built from.
#[derive(Clone)]
pub struct SourceContext {
    pub catalog: Arc<Catalog>,
    pub collector: Collector,
    pub env: Env,
    pub range: TimeRange,
    /// The range that a listing must cover. It starts before `range` when a stateful run has a gap to close.
    pub listing_range: TimeRange,
    pub filter: Option<String>,
    /// The collector's state, frozen when the job started; `{}` if there is none.
    pub state: Value,
    /// What was remembered beside the state, if the job tracks it and leaves that to the source.
    pub fingerprints: Option<Vec<u8>>,
    /// Folders and `s3://` prefixes that the job writes to, so that it never collects its own output.
    pub outputs: Vec<String>,
    pub host: Arc<dyn Host>,
    pub policy: Arc<Policy>,
    /// Learns the tokens and signatures that arise while the job runs.
    pub redactor: Arc<Redactor>,
}

impl SourceContext {
    /// `earliest` and `latest`, in epoch seconds.
    pub(crate) fn range_variables(&self) -> Map {
        let seconds = |ms: i64| if ms % 1000 == 0 { Value::from(ms / 1000) } else { Value::from(ms as f64 / 1000.0) };
        let ends = [("earliest", self.range.earliest_ms), ("latest", self.range.latest_ms)];
        ends.into_iter().filter_map(|(name, ms)| Some((name.to_owned(), seconds(ms?)))).collect()
    }
}
