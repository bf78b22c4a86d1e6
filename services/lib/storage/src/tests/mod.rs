//! Tests on a real folder and a real MinIO.

mod both;
mod directory;
mod network;
mod s3;

use std::io::{self, Read, Write};
use std::sync::{Arc, LazyLock};

use futures::TryStreamExt;
use tokio::task::spawn_blocking;
use trawl_testkit::Minio;

use crate::{Depth, Entry, FileName, KeyPair, Reader, S3Options, Staged, Store};

static MINIO: LazyLock<Minio> = LazyLock::new(Minio::start);

/// Options for a folder of the test's own in the shared bucket.
fn minio_options() -> S3Options {
    S3Options {
        bucket: MINIO.bucket().into(),
        prefix: uuid::Uuid::new_v4().to_string(),
        region: Some(Minio::REGION.into()),
        endpoint: Some(MINIO.endpoint()),
        keys: Some(Arc::new(|| Ok(keys(Minio::SECRET_KEY)))),
        ..S3Options::default()
    }
}

fn keys(secret_key: &str) -> KeyPair {
    KeyPair { access_key: Minio::ACCESS_KEY.into(), secret_key: secret_key.into() }
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes
}

fn file_name<'a>(folder: &'a str, tag: &'a str, serial: &'a str) -> FileName<'a> {
    FileName { folder, prefix: "out", tag, serial, extension: "gz" }
}

async fn try_stage(store: &Store, name: FileName<'static>, content: &[u8]) -> io::Result<Staged> {
    let (store, content) = (store.clone(), content.to_vec());
    let write = move || {
        let mut writer = store.stage(&name)?;
        writer.write_all(&content)?;
        writer.finish()
    };
    spawn_blocking(write).await.unwrap()
}

async fn stage(store: &Store, name: FileName<'static>, content: &[u8]) -> Staged {
    try_stage(store, name, content).await.unwrap()
}

async fn entries(store: &Store, prefix: &str, depth: Depth) -> Vec<Entry> {
    let mut entries: Vec<_> = store.entries(prefix, depth).try_collect().await.unwrap();
    entries.sort_by(|a, b| a.key().cmp(b.key()));
    entries
}

async fn visible(store: &Store) -> Vec<String> {
    let mut keys: Vec<_> = store.list("").map_ok(|object| object.key).try_collect().await.unwrap();
    keys.sort();
    keys
}

async fn read_to_end(mut reader: Reader) -> io::Result<Vec<u8>> {
    let read = move || {
        let mut content = Vec::new();
        reader.read_to_end(&mut content).map(|_| content)
    };
    spawn_blocking(read).await.unwrap()
}

async fn content(store: &Store, key: &str) -> Vec<u8> {
    read_to_end(store.open(key).await.unwrap()).await.unwrap()
}

fn inner(error: io::Error) -> crate::Error {
    error.downcast().unwrap()
}
