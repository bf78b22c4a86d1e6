//! Reads a job's parcels as one stream in order of time.
//!
//! A parcel is loaded only when the stream reaches its first entry, so memory holds about one for each process that
//! was writing at that moment, however long the job.

use std::collections::BTreeMap;

use async_stream::try_stream;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tonic::Status;
use trawl_proto::v1::ParcelEntry;

use crate::layout::Sizes;
use crate::shelf::{JobFolder, ParcelName, Shelf};

const READ_AHEAD: usize = 8;
const RUN_BYTES: usize = 128 << 10;

/// Runs of entries, none empty, and each small enough for one message.
pub type Entries = BoxStream<'static, Result<Vec<ParcelEntry>, Status>>;

/// The entries of `parcels`, which are in order, that are `wanted`.
pub fn entries(
    shelf: &Shelf,
    job: &JobFolder,
    parcels: Vec<ParcelName>,
    wanted: impl Fn(&ParcelEntry) -> bool + Send + Sync + 'static,
) -> Entries {
    let (shelf, job) = (shelf.clone(), job.clone());
    try_stream! {
        let starts: Vec<_> = parcels.iter().map(|name| name.first_us().unwrap_or(0)).collect();
        let load = |name: ParcelName| {
            let (shelf, job) = (shelf.clone(), job.clone());
            async move { shelf.get(&job, &name).await }
        };
        let mut loaded = stream::iter(parcels).map(load).buffered(READ_AHEAD).enumerate();
        let mut held = BTreeMap::new();
        let (mut run, mut bytes) = (Vec::new(), 0);
        while let Some((number, parcel)) = loaded.next().await {
            let entries = parcel?.into_iter().filter(&wanted).enumerate();
            held.extend(entries.map(|(index, entry)| ((entry.time_us, number, index), entry)));
            let next_start = starts.get(number + 1).copied().unwrap_or(i64::MAX);
            while let Some(first) = held.first_entry().filter(|first| first.key().0 <= next_start) {
                let entry = first.remove();
                bytes += entry.text.len() + 1;
                run.push(entry);
                if bytes >= RUN_BYTES {
                    bytes = 0;
                    yield std::mem::take(&mut run);
                }
            }
        }
        if !run.is_empty() {
            yield run;
        }
    }
    .boxed()
}

/// The files that `parcels` make up.
pub async fn sizes(shelf: &Shelf, job: &JobFolder, parcels: Vec<ParcelName>) -> Result<Sizes, Status> {
    let (mut all, mut sizes) = (entries(shelf, job, parcels, |_| true), Sizes::default());
    while let Some(run) = all.try_next().await? {
        run.iter().for_each(|entry| sizes.add(entry));
    }
    Ok(sizes)
}

/// The last of `entries`.
pub async fn last(entries: Entries) -> Result<Option<ParcelEntry>, Status> {
    entries.try_fold(None, |_, mut run| std::future::ready(Ok(run.pop()))).await
}
