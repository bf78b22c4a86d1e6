//! The service on a real directory and a real bucket, with a stand-in for the store.

mod reading;
mod reaping;
mod store;

use std::sync::{Arc, LazyLock};

use futures::TryStreamExt;
use store::Records;
use tempfile::TempDir;
use tonic::{Request, Status};
use trawl_proto::v1::artifact_intake_service_server::ArtifactIntakeService;
use trawl_proto::v1::artifact_service_server::ArtifactService;
use trawl_proto::v1::*;
use trawl_storage::{KeyPair, S3Options, Store};
use trawl_testkit::Minio;

use crate::Artifacts;
use crate::shelf::Shelf;

const JOB: &str = "1718150400.000001";

struct Bench {
    service: Artifacts,
    records: Records,
    storage: Store,
    folder: TempDir,
}

impl Bench {
    fn directory() -> Self {
        let folder = TempDir::new().unwrap();
        Self::on(Store::directory(folder.path()).unwrap(), folder)
    }

    fn both() -> [Self; 2] {
        static MINIO: LazyLock<Minio> = LazyLock::new(Minio::start);
        let folder = TempDir::new().unwrap();
        let keys = KeyPair { access_key: Minio::ACCESS_KEY.into(), secret_key: Minio::SECRET_KEY.into() };
        let options = S3Options {
            bucket: MINIO.bucket().into(),
            prefix: folder.path().to_string_lossy().into(),
            region: Some(Minio::REGION.into()),
            endpoint: Some(MINIO.endpoint()),
            keys: Some(Arc::new(move || Ok(keys.clone()))),
            ..S3Options::default()
        };
        [Self::directory(), Self::on(Store::s3(options).unwrap(), folder)]
    }

    fn on(storage: Store, folder: TempDir) -> Self {
        let records = Records::default();
        let service =
            Artifacts { shelf: Shelf::new(storage.clone()), peers: records.peers(), last_listing: Arc::default() };
        Self { service, records, storage, folder }
    }

    async fn ship(&self, batch: u32, entries: Vec<ParcelEntry>) {
        let parcels = vec![Parcel { group: "default".into(), job_id: JOB.into(), entries, trace: String::new() }];
        let request = ShipArtifactsRequest { batch: batch.to_string(), parcels };
        self.service.ship_artifacts(Request::new(request)).await.unwrap();
    }

    async fn logs(&self, task: Option<u32>, level: &str) -> Result<Vec<String>, Status> {
        let request = ReadLogsRequest { job_id: JOB.into(), task, level: level.into(), follow: false };
        self.service.read_logs(Request::new(request)).await?.into_inner().map_ok(|run| run.lines).try_concat().await
    }

    async fn read(&self, path: &str) -> Result<String, Status> {
        let request = ReadArtifactRequest { job_id: JOB.into(), path: path.into() };
        self.service.read_artifact(Request::new(request)).await?.into_inner().map_ok(|run| run.text).try_collect().await
    }

    /// How many files or objects there are.
    async fn stored(&self) -> usize {
        self.storage.list("").try_collect::<Vec<_>>().await.unwrap().len()
    }
}

fn entry(time_us: i64, kind: EntryKind, label: &str, text: &str) -> ParcelEntry {
    ParcelEntry { time_us, kind: kind.into(), task: 0, label: label.into(), text: text.into() }
}

fn job_line(time_us: i64, text: &str) -> ParcelEntry {
    entry(time_us, EntryKind::JobLog, "info", text)
}

fn task_line(time_us: i64, task: u32, level: &str, text: &str) -> ParcelEntry {
    ParcelEntry { task, ..entry(time_us, EntryKind::TaskLog, level, text) }
}
