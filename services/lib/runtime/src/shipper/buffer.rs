//! What has been written and not yet sent, and the count of what had to be dropped.

use std::collections::HashMap;
use std::sync::Arc;

use trawl_proto::v1::{Parcel, ParcelEntry, ShipArtifactsRequest};

use super::job_log_entry;

const MAX_BUFFERED_BYTES: usize = 32 << 20;
/// With this, no message that a user is sent exceeds gRPC's usual 4 MiB.
const MAX_ENTRY_BYTES: usize = 2 << 20;
const BATCH_BYTES: usize = 1 << 20;
/// Each job of a batch costs the service one write.
const BATCH_JOBS: usize = 64;

#[derive(PartialEq, Eq, Hash)]
pub struct JobName {
    pub group: String,
    pub id: String,
    pub trace: String,
}

#[derive(Default)]
pub struct Buffer {
    entries: HashMap<Arc<JobName>, Vec<ParcelEntry>>,
    bytes: usize,
    last_us: i64,
    dropped: HashMap<Arc<JobName>, usize>,
    /// How many entries were ever accepted.
    pub accepted: u64,
}

fn weight(entry: &ParcelEntry) -> usize {
    size_of::<ParcelEntry>() + entry.text.len()
}

impl Buffer {
    pub fn add(&mut self, job: &Arc<JobName>, entry: ParcelEntry) {
        if entry.text.len() > MAX_ENTRY_BYTES || self.bytes > MAX_BUFFERED_BYTES {
            *self.dropped.entry(job.clone()).or_default() += 1;
        } else {
            self.keep(job, entry);
        }
    }

    fn keep(&mut self, job: &Arc<JobName>, mut entry: ParcelEntry) {
        // Readers sort by time, which has to keep the order of writing even if the clock is set back.
        self.last_us = entry.time_us.max(self.last_us + 1);
        entry.time_us = self.last_us;
        self.bytes += weight(&entry);
        self.accepted += 1;
        self.entries.entry(job.clone()).or_default().push(entry);
    }

    pub fn has_a_full_batch(&self) -> bool {
        self.bytes >= BATCH_BYTES
    }

    /// Counts a batch that could be neither sent nor spilled.
    pub fn count_lost(&mut self, batch: ShipArtifactsRequest) {
        for Parcel { group, job_id: id, entries, trace } in batch.parcels {
            *self.dropped.entry(Arc::new(JobName { group, id, trace })).or_default() += entries.len();
        }
    }

    /// Says in each job's own log how much it has lost.
    pub fn report_drops(&mut self) {
        for (job, count) in std::mem::take(&mut self.dropped) {
            let message = format!("{count} log lines were dropped: too large, or more than could be held back");
            tracing::warn!("job {}: {message}", job.id);
            self.keep(&job, job_log_entry("warn", "JobLogs", &message));
        }
    }

    /// Empties the buffer. The batches are cut as they are taken, so that writers do not wait for that.
    pub fn take(&mut self) -> impl Iterator<Item = ShipArtifactsRequest> + use<> {
        self.bytes = 0;
        let jobs = std::mem::take(&mut self.entries).into_iter();
        let mut jobs = jobs.map(|(job, entries)| (job, entries.into_iter())).peekable();
        std::iter::from_fn(move || {
            let (mut parcels, mut bytes) = (Vec::new(), 0);
            while bytes < BATCH_BYTES
                && parcels.len() < BATCH_JOBS
                && let Some((job, rest)) = jobs.peek_mut()
            {
                let mut entries = Vec::new();
                while bytes < BATCH_BYTES
                    && let Some(entry) = rest.next()
                {
                    bytes += weight(&entry);
                    entries.push(entry);
                }
                parcels.push(Parcel {
                    group: job.group.clone(),
                    job_id: job.id.clone(),
                    entries,
                    trace: job.trace.clone(),
                });
                jobs.next_if(|(_, rest)| rest.len() == 0);
            }
            let batch = format!("{:016x}", fastrand::u64(..));
            (!parcels.is_empty()).then_some(ShipArtifactsRequest { batch, parcels })
        })
    }
}
