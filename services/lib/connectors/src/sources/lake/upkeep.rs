//! The system jobs of a dataset. Each does its work as the job's discovery, and finds nothing to collect.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use trawl_engine::lake::Inventory;
use trawl_engine::{Body, ReadError};
use trawl_model::job::Upkeep;
use trawl_model::{LogLevel, TimeRange};
use trawl_storage::Object;

use super::{AT_ONCE, Lake};
use crate::dataset::Entry;
use crate::{Failure, Fault, Feed, Found, Item, Log, Source, SourceContext};

/// How many files a rebuild reads at once.
const READERS: usize = 4;

/// What a system job runs in place of its collector, which names the dataset.
pub fn open_upkeep(cx: &SourceContext, upkeep: Upkeep) -> Result<Arc<dyn Source>, Failure> {
    Ok(Arc::new(Keeper { lake: Lake::new(cx)?, upkeep }))
}

struct Keeper {
    lake: Lake,
    upkeep: Upkeep,
}

#[async_trait]
impl Source for Keeper {
    async fn discover(&self, _: &mut dyn Found, log: &dyn Log) -> Result<(), Failure> {
        self.lake.refresh_secrets().await?;
        match self.upkeep {
            Upkeep::Retention => self.lake.expire(log).await,
            Upkeep::Rebuild => self.lake.rebuild(log).await,
        }
    }

    async fn collect(&self, _: &Item, _: Option<Value>, _: &mut dyn Feed, _: &dyn Log) -> Result<(), Failure> {
        Err(Failure::permanent("a system job has nothing to collect"))
    }
}

impl Lake {
    /// Each file is hidden, deleted and then forgotten. After a crash the next job finds it hidden, and goes on; the
    /// other way round, a replay would take it for a stray.
    async fn expire(&self, log: &dyn Log) -> Result<(), Failure> {
        let Some(retention) = self.dataset.retention() else { return Ok(()) };
        let mut count = 0;
        loop {
            let keys = self.catalogue.expire(retention).await?;
            if keys.is_empty() {
                log.write(LogLevel::Info, &format!("removed {count} files from {}", self.store.url("")));
                return Ok(());
            }
            let delete = |object: Object| async move {
                match self.store.delete_version(&object.key, &object.version).await? {
                    true => Ok(()),
                    false => Err(Failure::transient(format!("{} changed while it was being deleted", object.key))),
                }
            };
            let (present, _) = self.probe(keys.clone()).await?;
            stream::iter(present).map(delete).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
            count += keys.len();
            self.catalogue.amend(Vec::new(), keys).await?;
        }
    }

    async fn rebuild(&self, log: &dyn Log) -> Result<(), Failure> {
        let (mut files, everything) = (self.files(TimeRange::default()).fuse().boxed(), TimeRange::default());
        let (mut added, mut forgotten, mut unreadable) = (0, 0, None);
        loop {
            let listed = self.look_up(&mut files).await?;
            if listed.is_empty() {
                break;
            }
            let is_shown = |entry: &Entry, size| !entry.is_staged && !entry.is_expired && entry.bytes == size;
            let strays = listed
                .into_iter()
                .filter(|(object, entry)| !entry.as_ref().is_some_and(|it| is_shown(it, object.size)));
            let strays: Vec<_> = strays.map(|(object, _)| self.examine(object)).collect();
            let mut found = Vec::new();
            for examined in stream::iter(strays).buffered(READERS).collect::<Vec<_>>().await {
                match examined {
                    Ok(entry) => found.push(entry),
                    // One damaged file must not keep the others out.
                    Err(failure) if failure.fault == Fault::Permanent => {
                        log.write(LogLevel::Warn, &failure.message);
                        unreadable = Some(failure);
                    }
                    Err(failure) => return Err(failure),
                }
            }
            added += found.len();
            self.catalogue.amend(found, Vec::new()).await?;
        }
        let mut page = self.catalogue.list(everything, None).await?;
        while !page.is_empty() {
            let (_, gone) = self.probe(page.iter().map(|entry| entry.key.clone()).collect()).await?;
            forgotten += gone.len();
            self.catalogue.amend(Vec::new(), gone).await?;
            page = self.catalogue.list(everything, page.last()).await?;
        }
        log.write(LogLevel::Info, &format!("added {added} files, and forgot {forgotten} that are gone"));
        unreadable.map_or(Ok(()), Err)
    }

    async fn examine(&self, object: Object) -> Result<Entry, Failure> {
        let reader = self.store.open(&object.key).await?;
        let _connection = reader.cancel_on_drop();
        let reading = tokio::task::spawn_blocking(|| Inventory::of(Body::Seekable(Box::new(reader))));
        let inventory = reading.await.map_err(Failure::permanent)?.map_err(|error| match error {
            ReadError::Io(error) => Failure::from_io(error),
            ReadError::Corrupt(why) => Failure::permanent(format!("{}: {why}", self.store.url(&object.key))),
        })?;
        if !inventory.columns.is_empty() {
            self.catalogue.pin(inventory.columns).await?;
        }
        let entry = Entry::new(object.key, inventory.events, object.size, &inventory.bounds);
        Ok(Entry { written_ms: object.modified_ms, ..entry })
    }
}
