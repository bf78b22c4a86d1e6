//! One dataset's part of the Lake's catalogue, which the store keeps.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::runtime::Handle;
use trawl_connectors::{Catalogue, Entry, Failure};
use trawl_engine::lake::{Column, ColumnRegistry, MAX_COLUMNS};
use trawl_model::TimeRange;
use trawl_proto::v1::{
    AmendLakeFilesRequest, ExpireLakeFilesRequest, GetLakeFilesRequest, LakeColumn, LakeFile, ListLakeFilesRequest,
    PinLakeColumnsRequest,
};
use trawl_runtime::{Peers, persist};

/// How long a core waits for the store to give a field its column, before the attempt fails.
const PIN_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct StoreCatalogue {
    pub peers: Peers,
    pub group: String,
    /// What the names of the job's own files start with.
    pub job_tag: String,
    pub tracks_objects: bool,
    pub dataset: String,
    pub root: String,
}

/// Makes a call until the store answers.
macro_rules! ask {
    ($catalogue:expr, $method:ident, $request:expr) => {{
        let (client, request) = ($catalogue.peers.lake_store(), $request);
        let answer = persist("use the catalogue", || async { client.clone().$method(request.clone()).await }).await;
        answer.map_err(|status| Failure::transient(status.message()))?
    }};
}

impl StoreCatalogue {
    /// The entry as a checkpoint carries it.
    pub fn staged(&self, entry: Entry) -> LakeFile {
        LakeFile { dataset: self.dataset.clone(), root: self.root.clone(), ..record(entry) }
    }

    /// For the engine's threads. Call it within the runtime.
    pub fn registry(self: &Arc<Self>) -> Box<dyn ColumnRegistry> {
        Box::new(Registry(self.clone(), Handle::current()))
    }
}

fn record(Entry { key, events, bytes, span, bounds_json, written_ms, .. }: Entry) -> LakeFile {
    let (earliest_ms, latest_ms) = span.map(|[first, last]| (first, last)).unzip();
    LakeFile { key, events, bytes, earliest_ms, latest_ms, bounds_json, written_ms, ..Default::default() }
}

fn entry(file: LakeFile) -> Entry {
    let LakeFile { key, events, bytes, bounds_json, written_ms, staged: is_staged, expired: is_expired, .. } = file;
    let span = file.earliest_ms.zip(file.latest_ms).map(<[i64; 2]>::from);
    Entry { key, events, bytes, span, bounds_json, written_ms, is_staged, is_expired }
}

#[async_trait]
impl Catalogue for StoreCatalogue {
    async fn list(&self, range: TimeRange, after: Option<&Entry>) -> Result<Vec<Entry>, Failure> {
        let request = ListLakeFilesRequest {
            root: self.root.clone(),
            earliest_ms: range.earliest_ms,
            latest_ms: range.latest_ms,
            with_late_arrivals: self.tracks_objects,
            after: after.cloned().map(record),
        };
        Ok(ask!(self, list_lake_files, request).files.into_iter().map(entry).collect())
    }

    async fn get(&self, keys: Vec<String>) -> Result<Vec<Entry>, Failure> {
        let request = GetLakeFilesRequest { root: self.root.clone(), keys };
        Ok(ask!(self, get_lake_files, request).files.into_iter().map(entry).collect())
    }

    async fn amend(&self, found: Vec<Entry>, gone: Vec<String>) -> Result<(), Failure> {
        let Self { group, dataset, root, .. } = self.clone();
        let found = found.into_iter().map(record).collect();
        ask!(self, amend_lake_files, AmendLakeFilesRequest { group, dataset, root, found, gone });
        Ok(())
    }

    async fn expire(&self, retention: Duration) -> Result<Vec<String>, Failure> {
        let Self { dataset, root, .. } = self.clone();
        let retention_ms = retention.as_millis() as u64;
        Ok(ask!(self, expire_lake_files, ExpireLakeFilesRequest { dataset, root, retention_ms }).keys)
    }

    async fn pin(&self, wanted: Vec<Column>) -> Result<Vec<Column>, Failure> {
        let wanted = wanted.into_iter().map(|(name, kind)| LakeColumn { name, r#type: kind.to_string() }).collect();
        let request = PinLakeColumnsRequest { root: self.root.clone(), wanted, limit: MAX_COLUMNS as u32 };
        let column = |LakeColumn { name, r#type }| match r#type.parse() {
            Ok(kind) => Ok((name, kind)),
            Err(_) => Err(Failure::transient(format!("column `{name}` has a type from a newer Trawl"))),
        };
        ask!(self, pin_lake_columns, request).columns.into_iter().map(column).collect()
    }

    fn is_own(&self, key: &str) -> bool {
        key.rsplit('/').next().is_some_and(|name| name.starts_with(&self.job_tag))
    }
}

struct Registry(Arc<StoreCatalogue>, Handle);

impl ColumnRegistry for Registry {
    fn pin(&self, wanted: Vec<Column>) -> io::Result<Vec<Column>> {
        let pinned = self.1.block_on(async { tokio::time::timeout(PIN_PATIENCE, self.0.pin(wanted)).await });
        pinned.unwrap_or_else(|_| Err(Failure::transient("the store does not answer"))).map_err(io::Error::other)
    }
}
