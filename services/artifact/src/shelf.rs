//! Parcels in storage: `jobs/<group>/<job-id>/.parcels/<time>-<batch>.<kinds>`.
//!
//! A name says when the parcel's first entry was written and which kinds of entry it holds, so that a reader can
//! order parcels, and pass over most, from the listing alone.

use std::collections::BTreeSet;
use std::path::PathBuf;

use futures::{TryStreamExt, future};
use prost::Message;
use tonic::Status;
use trawl_proto::v1::{EntryKind, Job, Parcel, ParcelEntry};
use trawl_runtime::request::{self, invalid};
use trawl_storage::{Store, text_to_path};

use crate::folder;

pub const PARCELS: &str = ".parcels";

/// The key of a job's folder.
#[derive(Clone, PartialEq)]
pub struct JobFolder(String);

impl JobFolder {
    pub fn new(group: &str, job_id: &str) -> Result<Self, Status> {
        let is_number = |text: &str| (1..=20).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
        match job_id.split_once('.') {
            Some((seconds, micros)) if is_number(seconds) && is_number(micros) => {
                Ok(Self(format!("jobs/{}/{job_id}", request::group(group)?)))
            }
            _ => Err(invalid("job_id", "is not a job's id")),
        }
    }

    pub fn of(job: &Job) -> Result<Self, Status> {
        Self::new(&job.group, &job.id)
    }

    fn key(&self, parcel: &ParcelName) -> String {
        format!("{}/{PARCELS}/{}", self.0, parcel.0)
    }
}

/// Sorts by the time of the parcel's first entry.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ParcelName(pub String);

impl ParcelName {
    pub fn new(batch: &str, entries: &[ParcelEntry]) -> Self {
        let first_us = entries.first().map_or(0, |entry| entry.time_us.max(0));
        let kinds: BTreeSet<_> = entries.iter().map(|entry| digit(entry.kind())).collect();
        Self(format!("{first_us:019}-{batch}.{}", String::from_iter(kinds)))
    }

    /// `None` for a file that is no parcel.
    pub fn parse(name: &str) -> Option<Self> {
        let name = Self(name.into());
        name.first_us().map(|_| name)
    }

    pub fn first_us(&self) -> Option<i64> {
        self.0.split_once('-')?.0.parse().ok()
    }

    fn holds(&self, kind: EntryKind) -> bool {
        self.0.rsplit_once('.').is_some_and(|(_, kinds)| kinds.contains(digit(kind)))
    }
}

fn digit(kind: EntryKind) -> char {
    char::from(b'0' + kind as u8)
}

#[derive(Clone)]
pub struct Shelf {
    store: Store,
    /// Set if the store is a directory.
    root: Option<PathBuf>,
}

impl Shelf {
    pub fn new(store: Store) -> Self {
        let root = Some(store.url("")).filter(|url| url.starts_with('/')).map(|url| text_to_path(&url));
        Self { store, root }
    }

    /// Creates or replaces a parcel, all at once.
    pub async fn put(&self, job: &JobFolder, name: ParcelName, entries: Vec<ParcelEntry>) -> Result<(), Status> {
        let parcel = Parcel { entries, ..Parcel::default() };
        let Some(root) = &self.root else {
            return self.store.put(&job.key(&name), parcel.encode_to_vec()).await.map_err(unavailable);
        };
        let (path, url) = (root.join(&job.0), self.store.url(&job.0));
        let written = tokio::task::spawn_blocking(move || folder::put(&path, &name, &parcel)).await;
        written.map_err(unavailable)?.map_err(|error| unavailable(format!("cannot write to {url}: {error}")))
    }

    /// A job's parcels that hold any of `kinds`, in order.
    pub async fn list(&self, job: &JobFolder, kinds: &[EntryKind]) -> Result<Vec<ParcelName>, Status> {
        let names = self.store.list(&format!("{}/{PARCELS}", job.0)).try_filter_map(|object| {
            let name = object.key.rsplit('/').next().and_then(ParcelName::parse);
            future::ok(name.filter(|name| kinds.iter().any(|kind| name.holds(*kind))))
        });
        let mut names: Vec<_> = names.try_collect().await.map_err(unavailable)?;
        names.sort_unstable();
        Ok(names)
    }

    pub async fn get(&self, job: &JobFolder, name: &ParcelName) -> Result<Vec<ParcelEntry>, Status> {
        let chunks = self.store.get(&job.key(name)).await.map_err(unavailable)?;
        let chunks =
            chunks.ok_or_else(|| Status::not_found("the artifacts were removed while they were being read"))?;
        let bytes = chunks.try_collect::<Vec<_>>().await.map_err(unavailable)?.concat();
        Ok(decode(&bytes, &self.store.url(&job.key(name))))
    }

    /// Removes all that a job has. Safe to repeat.
    pub async fn clear(&self, job: &JobFolder) -> Result<(), Status> {
        self.store.delete_prefix(&job.0).await.map_err(unavailable)
    }
}

/// A parcel that a power cut has damaged must not hide the others.
pub fn decode(bytes: &[u8], place: &str) -> Vec<ParcelEntry> {
    let parcel = Parcel::decode(bytes).inspect_err(|error| tracing::warn!("the job logs in {place} are lost: {error}"));
    parcel.unwrap_or_default().entries
}

pub fn unavailable(error: impl std::fmt::Display) -> Status {
    Status::unavailable(format!("the artifact storage failed: {error}"))
}
