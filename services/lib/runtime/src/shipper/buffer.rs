//! What has been written and not yet sent, and the count of what had to be dropped.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use trawl_proto::v1::{Parcel, ParcelEntry, ShipArtifactsRequest};

use super::job_log_entry;
use super::journal::Journal;

const MAX_BUFFERED_BYTES: usize = 32 << 20;
/// With this, no message that a user is sent exceeds gRPC's usual 4 MiB.
const MAX_ENTRY_BYTES: usize = 2 << 20;
const BATCH_BYTES: usize = 1 << 20;
/// Each job of a batch costs the service one write.
const BATCH_JOBS: usize = 64;

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobName {
    pub group: String,
    pub id: String,
    pub trace: String,
}

impl JobName {
    fn wrap(&self, entries: Vec<ParcelEntry>) -> Parcel {
        Parcel { group: self.group.clone(), job_id: self.id.clone(), entries, trace: self.trace.clone() }
    }

    fn unwrap(Parcel { group, job_id: id, entries, trace }: Parcel) -> (Arc<Self>, Vec<ParcelEntry>) {
        (Arc::new(Self { group, id, trace }), entries)
    }
}

#[derive(Default)]
pub struct Buffer {
    /// Where journals are kept.
    folder: PathBuf,
    load: Option<Load>,
    bytes: usize,
    last_us: i64,
    dropped: HashMap<Arc<JobName>, usize>,
    /// How many entries were ever accepted.
    pub accepted: u64,
}

/// The entries that leave the buffer together.
pub struct Load {
    id: u64,
    entries: BTreeMap<Arc<JobName>, Vec<ParcelEntry>>,
    /// Holds every entry, or else is `None`.
    journal: Option<Journal>,
}

fn weight(entry: &ParcelEntry) -> usize {
    size_of::<ParcelEntry>() + entry.text.len()
}

impl Buffer {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, ..Self::default() }
    }

    pub fn add(&mut self, job: &Arc<JobName>, mut entries: Vec<ParcelEntry>) {
        entries.retain(|entry| {
            let fits = entry.text.len() <= MAX_ENTRY_BYTES && self.bytes <= MAX_BUFFERED_BYTES;
            match fits {
                true => self.bytes += weight(entry),
                false => *self.dropped.entry(job.clone()).or_default() += 1,
            }
            fits
        });
        if !entries.is_empty() {
            self.keep(job, entries);
        }
    }

    fn keep(&mut self, job: &Arc<JobName>, mut entries: Vec<ParcelEntry>) {
        for entry in &mut entries {
            // Readers sort by time, which has to keep the order of writing even if the clock is set back.
            self.last_us = entry.time_us.max(self.last_us + 1);
            entry.time_us = self.last_us;
        }
        self.accepted += entries.len() as u64;
        self.load.get_or_insert_with(|| Load::begin(&self.folder)).add(job, entries);
    }

    pub fn has_a_full_batch(&self) -> bool {
        self.bytes >= BATCH_BYTES
    }

    /// Counts a batch that could be neither sent nor spilled.
    pub fn count_lost(&mut self, batch: ShipArtifactsRequest) {
        for (job, entries) in batch.parcels.into_iter().map(JobName::unwrap) {
            *self.dropped.entry(job).or_default() += entries.len();
        }
    }

    /// Says in each job's own log how much it has lost.
    pub fn report_drops(&mut self) {
        for (job, count) in std::mem::take(&mut self.dropped) {
            let message = format!("{count} log lines were dropped: too large, or more than could be held back");
            tracing::warn!("job {}: {message}", job.id);
            self.keep(&job, vec![job_log_entry("warn", "JobLogs", &message)]);
        }
    }

    /// Empties the buffer.
    pub fn take(&mut self) -> Option<Load> {
        self.bytes = 0;
        self.load.take()
    }
}

impl Load {
    fn begin(folder: &Path) -> Self {
        let id = fastrand::u64(..);
        Self { id, entries: BTreeMap::new(), journal: Journal::create(folder, id).ok() }
    }

    /// The loads that dead processes had not finished sending.
    pub fn orphans(folder: &Path) -> impl Iterator<Item = Self> + use<> {
        Journal::orphans(folder).map(|(journal, id, parcels)| {
            let mut entries = BTreeMap::<_, Vec<_>>::new();
            for (job, more) in parcels.into_iter().map(JobName::unwrap) {
                entries.entry(job).or_default().extend(more);
            }
            Self { id, entries, journal: Some(journal) }
        })
    }

    fn add(&mut self, job: &Arc<JobName>, entries: Vec<ParcelEntry>) {
        let parcel = job.wrap(entries);
        // A part of a load, sent after the whole, would take its place.
        if let Some(failed) = self.journal.take_if(|journal| journal.append(&parcel).is_err()) {
            failed.remove();
        }
        self.entries.entry(job.clone()).or_default().extend(parcel.entries);
    }

    /// The batches, and the journal to remove once they are safe. A load always gives the same batches under the same
    /// ids, so the service stores once what it is sent twice.
    pub fn cut(self) -> (impl Iterator<Item = ShipArtifactsRequest>, Option<Journal>) {
        let mut jobs = self.entries.into_iter().map(|(job, entries)| (job, entries.into_iter())).peekable();
        let batches = (0..).map_while(move |number| {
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
                parcels.push(job.wrap(entries));
                jobs.next_if(|(_, rest)| rest.len() == 0);
            }
            let batch = format!("{:016x}", self.id.wrapping_add(number));
            (!parcels.is_empty()).then_some(ShipArtifactsRequest { batch, parcels })
        });
        (batches, self.journal)
    }
}
