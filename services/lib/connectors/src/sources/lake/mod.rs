//! The Lake collector, which replays a dataset, and the [`upkeep`] of a dataset by system jobs.
//!
//! The catalogue says which files to read. The folders of the range are listed all the same, since they may hold files
//! that this catalogue has never heard of.

mod upkeep;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use trawl_engine::Body;
use trawl_engine::lake::{Sieve, folder_range};
use trawl_expr::Map;
use trawl_model::config::{Dataset, LakeCollector, SourceConf};
use trawl_model::{LogLevel, TimeRange};
use trawl_storage::{Depth, ErrorKind, Object, Store};
pub use upkeep::open_upkeep;

use crate::dataset::{self, Catalogue, Entry};
use crate::{Failure, Feed, Found, Item, Log, ObjectVersion, Part, Source, SourceContext};

/// How many listed files the catalogue is asked about at once.
const LOOKUP: usize = 500;
/// How many requests to storage are in flight at once.
const AT_ONCE: usize = 16;

pub(crate) struct Lake {
    cx: SourceContext,
    dataset: Dataset,
    store: Store,
    catalogue: Arc<dyn Catalogue>,
    sieve: Sieve,
}

impl Lake {
    pub fn new(cx: &SourceContext) -> Result<Self, Failure> {
        let SourceConf::Lake(LakeCollector { dataset: id }) = &cx.collector.collector.source else {
            return Err(Failure::permanent("the collector names no dataset"));
        };
        let (dataset, location) =
            cx.catalog.dataset(id).ok_or_else(|| Failure::permanent(format!("there is no Dataset `{id}`")))?;
        let store = dataset::store(id, location, &cx.env, &cx.policy).map_err(Failure::permanent)?;
        let catalogue = cx.host.catalogue(id, &store.url(""))?;
        let sieve = Sieve::new(&cx.collector, cx.filter.as_deref(), &cx.env);
        Ok(Self { cx: cx.clone(), dataset: dataset.clone(), store, catalogue, sieve })
    }

    async fn refresh_secrets(&self) -> Result<(), Failure> {
        if self.store.url("").contains("://") { self.cx.host.refresh_secrets().await } else { Ok(()) }
    }

    /// The data files in the folders that can hold events of `range`.
    fn files(&self, range: TimeRange) -> BoxStream<'_, Result<Object, Failure>> {
        let is_wanted = move |key: &str| {
            let overlaps = folder_range(key).is_none_or(|held| {
                range.earliest_ms.is_none_or(|earliest| held.end > earliest)
                    && range.latest_ms.is_none_or(|latest| held.start < latest)
            });
            overlaps && !key.split('/').any(|name| name.starts_with(['.', '_'])) && !self.catalogue.is_own(key)
        };
        let below = self.store.entries("", Depth::Level).flat_map(move |entry| match entry {
            Ok(trawl_storage::Entry::Folder(folder)) if is_wanted(&folder) => self.store.list(&folder),
            Ok(trawl_storage::Entry::Object(object)) => stream::iter([Ok(object)]).boxed(),
            // A dataset has no folder until its first file.
            Ok(trawl_storage::Entry::Unreadable { error, .. }) | Err(error) if error.kind != ErrorKind::Missing => {
                stream::iter([Err(error)]).boxed()
            }
            _ => stream::empty().boxed(),
        });
        below.try_filter(move |object| std::future::ready(is_wanted(&object.key))).map_err(Failure::from).boxed()
    }

    /// The next files of a listing, each with its entry in the catalogue. None at the end.
    async fn look_up(
        &self,
        files: &mut BoxStream<'_, Result<Object, Failure>>,
    ) -> Result<Vec<(Object, Option<Entry>)>, Failure> {
        let mut objects = Vec::new();
        while objects.len() < LOOKUP
            && let Some(object) = files.try_next().await?
        {
            objects.push(object);
        }
        let entries = self.catalogue.get(objects.iter().map(|object| object.key.clone()).collect()).await?;
        let mut entries: HashMap<_, _> = entries.into_iter().map(|entry| (entry.key.clone(), entry)).collect();
        Ok(objects
            .into_iter()
            .map(|object| {
                let entry = entries.remove(&object.key);
                (object, entry)
            })
            .collect())
    }

    /// Splits paths into those that are in storage and those that are not.
    async fn probe(&self, keys: Vec<String>) -> Result<(Vec<Object>, Vec<String>), Failure> {
        let stat = |key: String| async move { self.store.stat(&key).await.map(|entry| (key, entry)) };
        let mut answers = stream::iter(keys).map(stat).buffered(AT_ONCE);
        let (mut present, mut gone) = (Vec::new(), Vec::new());
        while let Some(answer) = answers.try_next().await? {
            match answer {
                (_, Some(trawl_storage::Entry::Object(object))) => present.push(object),
                (key, _) => gone.push(key),
            }
        }
        Ok((present, gone))
    }

    /// A file never changes, and a copy of it is the same version.
    fn item(&self, key: &str, size: u64) -> Item {
        let path = self.store.url(key);
        let fields = Map::from_iter([("path".into(), path.as_str().into()), ("size".into(), size.into())]);
        Item { fields, object: Some(ObjectVersion { path, version: size.to_string(), size, created_ms: None }) }
    }

    /// Finds the files that the catalogue does not show, or not as they are. Returns how many it has never heard of.
    async fn discover_strays(&self, found: &mut dyn Found) -> Result<usize, Failure> {
        let (mut files, mut count) = (self.files(self.cx.listing_range).fuse().boxed(), 0);
        loop {
            let listed = self.look_up(&mut files).await?;
            if listed.is_empty() {
                return Ok(count);
            }
            let mut unknown = Vec::new();
            for (object, entry) in listed {
                match entry {
                    Some(entry) if entry.is_expired => {}
                    Some(entry) if entry.is_staged || entry.bytes != object.size => {
                        found.push(self.item(&object.key, object.size)).await?
                    }
                    Some(_) => {}
                    None => unknown.push(object.key),
                }
            }
            // Retention may have removed them since they were listed. It forgets a file only after deleting it.
            for object in self.probe(unknown).await?.0 {
                count += 1;
                found.push(self.item(&object.key, object.size)).await?;
            }
        }
    }
}

#[async_trait]
impl Source for Lake {
    async fn discover(&self, found: &mut dyn Found, log: &dyn Log) -> Result<(), Failure> {
        self.refresh_secrets().await?;
        // These come first, so that a file which the catalogue begins to show meanwhile is found twice, not never.
        let strays = self.discover_strays(found).await?;
        if strays > 0 {
            let advice = format!("`trawl dataset rebuild {}` adds them", self.dataset.id);
            log.write(
                LogLevel::Warn,
                &format!("{strays} files are not in the catalogue, so none of them is skipped: {advice}"),
            );
        }
        let (mut page, mut skipped) = (self.catalogue.list(self.cx.listing_range, None).await?, 0);
        while !page.is_empty() {
            for entry in page.iter().filter(|entry| !self.catalogue.is_own(&entry.key)) {
                match self.sieve.may_keep(entry.bounds()) {
                    true => found.push(self.item(&entry.key, entry.bytes)).await?,
                    false => skipped += 1,
                }
            }
            page = self.catalogue.list(self.cx.listing_range, page.last()).await?;
        }
        log.write(LogLevel::Info, &format!("the filter rules out {skipped} files of the range"));
        Ok(())
    }

    async fn collect(&self, item: &Item, _: Option<Value>, feed: &mut dyn Feed, _: &dyn Log) -> Result<(), Failure> {
        let (id, path) = (&self.dataset.id, item.object.as_ref().map_or("", |object| &object.path));
        let key = self.store.key(path).ok_or_else(|| Failure::permanent(format!("{path} is not in dataset `{id}`")))?;
        self.refresh_secrets().await?;
        let reader = self.store.open(key).await.map_err(|error| match error.kind {
            ErrorKind::Missing => Failure::permanent(format!(
                "{path} is gone: it expired while the job was at rest, or was deleted by hand. \
                 `trawl dataset rebuild {id}` makes the catalogue forget such files"
            )),
            _ => error.into(),
        })?;
        let _connection = reader.cancel_on_drop();
        let (body, source) = (Body::Seekable(Box::new(reader)), path.to_owned());
        feed.read(Part { body, source, fields: Map::new(), reference_ms: None, may_grow: false }).await.map(drop)
    }
}
