//! The two tasks that send: one the buffer, the other what was spilled.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};
use trawl_proto::v1::artifact_intake_service_client::ArtifactIntakeServiceClient;
use trawl_proto::v1::{ParcelEntry, ShipArtifactsRequest};

use super::buffer::{Buffer, JobName, Load};
use super::journal::Journal;
use super::spill::Spill;
use crate::{Backoff, Channel};

/// How long a line waits for others to share its batch.
const LINGER: Duration = Duration::from_millis(500);
/// A batch that takes longer goes by way of the disk, so that the buffer keeps emptying.
const DIRECT_TIMEOUT: Duration = Duration::from_secs(1);
const REPLAY_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Courier {
    client: ArtifactIntakeServiceClient<Channel>,
    buffer: Mutex<Buffer>,
    spill: Spill,
    /// Set from a failed send until the spill is empty. Meanwhile batches go straight to the disk.
    outage: AtomicBool,
    written: Notify,
    hurry: Notify,
    spilled: Notify,
    /// How many of the accepted entries have left the buffer for good.
    handled: watch::Sender<u64>,
    /// Whether the spill may hold batches, and the service has not just failed to take one.
    replaying: watch::Sender<bool>,
}

impl Courier {
    pub fn start(artifact: Channel, spill: Spill, stop: CancellationToken) -> Arc<Self> {
        let (outage, written, hurry, spilled, handled) = Default::default();
        let buffer = Mutex::new(Buffer::new(spill.folder.clone()));
        let client = ArtifactIntakeServiceClient::new(artifact);
        let replaying = watch::Sender::new(true);
        let courier = Arc::new(Self { client, buffer, spill, outage, written, hurry, spilled, handled, replaying });
        tokio::spawn(courier.clone().send_buffer(stop.clone()));
        tokio::spawn(stop.run_until_cancelled_owned(courier.clone().send_spill()));
        courier
    }

    pub fn add(&self, job: &Arc<JobName>, entries: Vec<ParcelEntry>) {
        let mut buffer = self.buffer.lock();
        buffer.add(job, entries);
        if buffer.has_a_full_batch() {
            self.hurry.notify_one();
        }
        self.written.notify_one();
    }

    pub async fn flush(&self) {
        let accepted = self.buffer.lock().accepted;
        if *self.handled.borrow() < accepted {
            self.hurry.notify_one();
            // The sender is a field of `self`, so the wait cannot fail.
            let _ = self.handled.subscribe().wait_for(|handled| *handled >= accepted).await;
        }
    }

    /// Waits until the spill is empty, or the service turns out to be down.
    pub async fn replayed(&self) {
        let _ = self.replaying.subscribe().wait_for(|replaying| !replaying).await;
    }

    async fn send_buffer(self: Arc<Self>, stop: CancellationToken) {
        let mut running = true;
        while running {
            let due = async {
                self.written.notified().await;
                timeout(LINGER, self.hurry.notified()).await
            };
            running = stop.run_until_cancelled(due).await.is_some();
            let (load, accepted) = {
                let mut buffer = self.buffer.lock();
                if !running || !self.outage.load(Ordering::Relaxed) {
                    buffer.report_drops();
                }
                (buffer.take(), buffer.accepted)
            };
            if let Some(load) = load {
                self.deliver(load).await;
            }
            self.handled.send_replace(accepted);
        }
    }

    pub async fn recover(&self) {
        for load in Load::orphans(&self.spill.folder) {
            self.deliver(load).await;
        }
    }

    async fn deliver(&self, load: Load) {
        let (batches, journal) = load.cut();
        for batch in batches {
            self.send_or_spill(batch).await;
        }
        journal.into_iter().for_each(Journal::remove);
    }

    async fn send_or_spill(&self, batch: ShipArtifactsRequest) {
        if !self.outage.load(Ordering::Relaxed) {
            let Err(status) = self.send(batch.clone(), DIRECT_TIMEOUT).await else { return };
            tracing::warn!("holding job logs back until the artifact service takes them: {}", status.message());
            self.outage.store(true, Ordering::Relaxed);
            self.replaying.send_replace(true);
        }
        if let Err(error) = self.spill.add(&batch).await {
            tracing::debug!("cannot hold job logs back: {error}");
            self.buffer.lock().count_lost(batch);
        }
        self.spilled.notify_one();
    }

    async fn send_spill(self: Arc<Self>) {
        loop {
            let files = self.spill.files().await;
            if files.is_empty() {
                if self.outage.load(Ordering::Relaxed) {
                    // If nothing could be spilled, an empty spill says nothing about the service.
                    self.insist(ShipArtifactsRequest::default()).await;
                    self.outage.store(false, Ordering::Relaxed);
                    self.written.notify_one();
                }
                self.replaying.send_replace(false);
                self.spilled.notified().await;
            }
            for file in files {
                if let Some(batch) = self.spill.read(&file).await {
                    self.insist(batch).await;
                }
                self.spill.remove(file).await;
            }
        }
    }

    async fn insist(&self, batch: ShipArtifactsRequest) {
        let mut backoff = Backoff::default();
        while self.send(batch.clone(), REPLAY_TIMEOUT).await.is_err() {
            self.replaying.send_replace(false);
            backoff.wait().await;
        }
        self.replaying.send_replace(true);
    }

    /// Fails only if the batch is worth sending again.
    async fn send(&self, batch: ShipArtifactsRequest, limit: Duration) -> Result<(), Status> {
        match timeout(limit, self.client.clone().ship_artifacts(batch)).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(status)) if status.code() == Code::InvalidArgument => {
                tracing::warn!("the artifact service refused some job logs: {}", status.message());
                Ok(())
            }
            Ok(Err(status)) => Err(status),
            Err(_) => Err(Status::deadline_exceeded("it does not answer")),
        }
    }
}
