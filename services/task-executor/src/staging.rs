//! Where the engine's files go: unseen into their destinations, or to a preview's caller.

use std::io::{self, Write};
use std::sync::Arc;

use serde_json::Value;
use trawl_connectors::{Entry, Staging};
use trawl_engine::lake::Bounds;
use trawl_engine::{File, Files};
use trawl_proto::v1::{JobMode, StagedFile};

use crate::attempt::Context;
use crate::catalogue::StoreCatalogue;
use crate::commit::crash_point;
use crate::destinations::Opened;
use crate::finished::Finished;
use crate::sample::Sample;
use crate::sending::Sending;

pub struct TaskFiles {
    cx: Arc<Context>,
    finished: Finished,
    count: u32,
}

impl TaskFiles {
    pub fn new(cx: Arc<Context>, finished: Finished) -> Self {
        Self { cx, finished, count: 0 }
    }
}

impl Files for TaskFiles {
    fn create(&mut self, destination: &str, partition: &str, extension: &str) -> io::Result<Box<dyn File>> {
        let Context { job, attempt, .. } = &*self.cx;
        if job.record.job().mode() == JobMode::Preview {
            return Ok(Box::new(Sample(self.cx.clone())));
        }
        self.count += 1;
        let serial = format!("{}-{}", attempt.attempt, self.count);
        let Opened { outlet, sender, dataset } = job.destinations.get(destination).map_err(io::Error::other)?;
        if let Some(sender) = sender {
            return Ok(Box::new(Sending::start(&self.cx, sender, outlet.clone(), destination, serial, &self.finished)));
        }
        let tag = job.tag(attempt.task);
        let staging = outlet.stage(partition, &tag, &serial, extension)?;
        let key = || Entry::key_of(partition, &tag, &serial, extension).map_err(io::Error::other);
        let dataset = dataset.clone().map(|catalogue| key().map(|key| (catalogue, key))).transpose()?;
        Ok(Box::new(Staged {
            staging,
            destination: destination.to_owned(),
            dataset,
            bytes: 0,
            finished: self.finished.clone(),
        }))
    }
}

struct Staged {
    staging: Box<dyn Staging>,
    destination: String,
    /// Its catalogue, and its path there.
    dataset: Option<(Arc<StoreCatalogue>, String)>,
    bytes: u64,
    finished: Finished,
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.staging.write_all(bytes)?;
        self.bytes += bytes.len() as u64;
        crash_point("written");
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.staging.flush()
    }
}

impl File for Staged {
    fn finish(self: Box<Self>, events: u64, bounds: Option<&Bounds>) -> io::Result<()> {
        let Self { staging, destination, dataset, bytes, finished } = *self;
        let entry = |key| Entry::new(key, events, bytes, bounds.unwrap_or(&Bounds::default()));
        let lake = dataset.map(|(catalogue, key)| catalogue.staged(entry(key)));
        let record = |handle: Value| StagedFile { destination, handle_json: handle.to_string(), lake };
        finished.end(bytes, || Ok(staging.finish()?.map(record)))
    }
}
