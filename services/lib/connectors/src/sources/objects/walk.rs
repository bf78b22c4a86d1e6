//! Discovery: one listing for each folder that the path's tokens lead to, then everything below.

use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use tokio_util::task::AbortOnDropHandle;
use trawl_model::config::LogLevel;
use trawl_storage::{Depth, Entry, Error, ErrorKind, Object};

use super::Objects;
use super::own_files::{OwnFiles, check_outputs};
use super::selector::Captures;
use crate::{Failure, Found, Log};

/// How many things of one kind the log names, before it only counts them.
const NAMED: u64 = 20;
/// How many of a folder's subfolders a bucket is asked for at once, so that their round trips overlap. On a file
/// system, each would take a thread and that thread's memory.
const SIBLINGS: usize = 32;

pub async fn discover(source: &Objects, found: &mut dyn Found, log: &dyn Log) -> Result<(), Failure> {
    check_outputs(source)?;
    let mut walk = Walk { source, found, log, tally: Tally::default() };
    let template = &source.selector.template;
    let may_be_file = template.segments.is_empty() && !template.ends_in_folder && !source.base.is_empty();
    let url = source.store.url(&source.base);

    if source.local && template.segments.is_empty() {
        match source.store.stat(&source.base).await? {
            Some(Entry::Object(file)) => {
                source.prepare(&url).await?;
                return walk.take(file, &Captures::default()).await;
            }
            Some(Entry::Special { what, .. }) => {
                return Err(Failure::permanent(format!("{url} is {what}, not a file")));
            }
            _ => {}
        }
    }
    walk.run(source.base_folder()).await?;

    // A bucket has no folders to be missing, only keys. A name that is no folder is a key, or the start of some.
    if !source.local && walk.tally.listed == 0 && may_be_file {
        match source.store.stat(&source.base).await? {
            Some(Entry::Object(object)) => return walk.take(object, &Captures::default()).await,
            _ => walk.run(source.base.clone()).await?,
        }
    }
    // That may be a typing mistake, but a prefix is also empty before its first object and after its last.
    if !source.local && walk.tally.listed == 0 {
        log.write(LogLevel::Warn, &format!("no key starts as the path does, with {url}"));
    }
    walk.tally.report(log)
}

struct Walk<'a> {
    source: &'a Objects,
    found: &'a mut dyn Found,
    log: &'a dyn Log,
    tally: Tally,
}

/// A folder being listed.
struct Listing {
    folder: String,
    /// How many folders lie between the base and its entries.
    depth: usize,
    captures: Captures,
    entries: BoxStream<'static, Result<Entry, Error>>,
}

impl Walk<'_> {
    fn listing(&self, folder: String, depth: usize, captures: Captures) -> Listing {
        let Objects { store, selector, recurse, .. } = self.source;
        let entries = match selector.template.segments.get(depth) {
            Some(segment) => store.entries(&format!("{folder}{}", segment.name_start), Depth::Level),
            None => store.entries(&folder, if *recurse { Depth::Recursive } else { Depth::Level }),
        };
        // The first page is fetched while other folders are walked.
        let begun = AbortOnDropHandle::new(tokio::spawn(entries.fuse().into_future()));
        let entries = begun.map(|begun| match begun {
            Ok((first, rest)) => stream::iter(first).chain(rest).boxed(),
            Err(error) => stream::iter([Err(error.into())]).boxed(),
        });
        Listing { folder, depth, captures, entries: entries.flatten_stream().boxed() }
    }

    /// Walks everything whose key starts with `start`.
    async fn run(&mut self, start: String) -> Result<(), Failure> {
        let own = OwnFiles::under(&start, self.source)?;
        let mut open = vec![self.listing(start, 0, Captures::default())];
        let mut below = Vec::new();
        while let Some(listing) = open.last_mut() {
            match listing.entries.next().await {
                Some(Ok(entry)) => {
                    self.tally.listed += 1;
                    if !own.contains(entry.key()) {
                        below.extend(self.visit(entry, &listing.folder, listing.depth, &listing.captures).await?);
                    }
                    if below.len() < if self.source.local { 1 } else { SIBLINGS } {
                        continue;
                    }
                }
                Some(Err(error)) if listing.depth == 0 || error.kind == ErrorKind::Transient => {
                    return Err(error.into());
                }
                // A folder that was deleted a moment ago has nothing to lose.
                Some(Err(error)) if error.kind != ErrorKind::Missing => self.tally.unreadable(error, self.log),
                Some(Err(_)) | None => drop(open.pop()),
            }
            open.extend(below.drain(..).rev());
        }
        Ok(())
    }

    /// Deals with one entry of `folder`. Returns its listing if it is a folder to enter.
    async fn visit(
        &mut self,
        entry: Entry,
        folder: &str,
        depth: usize,
        above: &Captures,
    ) -> Result<Option<Listing>, Failure> {
        let Objects { store, selector, .. } = self.source;
        let in_template = depth < selector.template.segments.len();
        let captured;
        let captures = if in_template {
            let name = entry.key().strip_prefix(folder).unwrap_or_default().trim_end_matches('/');
            let in_place = !matches!(entry, Entry::Object(_)) || selector.template.has_files_at(depth);
            match in_place.then(|| selector.capture(depth, name, above, self.log)).flatten() {
                Some(captures) => captured = captures,
                None => {
                    self.tally.misfits += 1;
                    self.tally.first_misfit.get_or_insert_with(|| store.url(entry.key()));
                    return Ok(None);
                }
            }
            &captured
        } else {
            above
        };
        match entry {
            Entry::Object(object) => self.take(object, captures).await?,
            _ if in_template && !selector.wants_folder(depth, captures) => self.tally.ruled_out += 1,
            Entry::Folder(key) => return Ok(in_template.then(|| self.listing(key, depth + 1, captures.clone()))),
            Entry::Special { key, what } => self.tally.special(&store.url(&key), what, self.log),
            Entry::Unreadable { error, .. } => self.tally.unreadable(error, self.log),
        }
        Ok(None)
    }

    async fn take(&mut self, object: Object, captures: &Captures) -> Result<(), Failure> {
        if !self.source.selector.wants_file(&self.source.store.url(&object.key), captures) {
            self.tally.ruled_out += 1;
            return Ok(());
        }
        self.tally.taken += 1;
        self.found.push(self.source.item(object, captures)).await
    }
}

/// What a walk met, so that nothing is passed over in silence.
#[derive(Default)]
struct Tally {
    listed: u64,
    taken: u64,
    ruled_out: u64,
    misfits: u64,
    first_misfit: Option<String>,
    special: u64,
    unreadable: u64,
    first_unreadable: Option<Error>,
}

impl Tally {
    fn special(&mut self, url: &str, what: &str, log: &dyn Log) {
        self.special += 1;
        if self.special <= NAMED {
            log.write(LogLevel::Warn, &format!("{url} is {what}, and is not collected"));
        }
    }

    fn unreadable(&mut self, error: Error, log: &dyn Log) {
        self.unreadable += 1;
        if self.unreadable <= NAMED {
            log.write(LogLevel::Error, &error.message);
        }
        self.first_unreadable.get_or_insert(error);
    }

    /// Fails if the listing had gaps. Everything that could be listed has been handed over by then.
    fn report(self, log: &dyn Log) -> Result<(), Failure> {
        let Self { taken, ruled_out, misfits, special, unreadable, .. } = self;
        log.write(
            LogLevel::Info,
            &format!("files found: {taken}; files and folders ruled out by range or filter: {ruled_out}"),
        );
        if let Some(first) = self.first_misfit {
            let level = if taken + ruled_out == 0 { LogLevel::Warn } else { LogLevel::Info };
            log.write(level, &format!("names that do not fit the path: {misfits}, such as {first}"));
        }
        if special > NAMED {
            log.write(LogLevel::Warn, &format!("{special} links, pipes, sockets and devices in all are not collected"));
        }
        self.first_unreadable.map_or(Ok(()), |mut error| {
            if unreadable > 1 {
                error.message += &format!(" (and {} more)", unreadable - 1);
            }
            Err(error.into())
        })
    }
}
