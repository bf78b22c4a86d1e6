//! The task-executor service: runs discover and collect tasks for one worker group.
//!
//! `work` takes attempts from the orchestrator and `attempt` runs one. A collect task's way is `collect` (its
//! items, opened `ahead`), `feed` (bytes into the engine), `haul` (what awaits a checkpoint), `staging` (the engine's
//! files, until they are `finished`), `sending` (its events for the network) and `commit` (checkpoint, then publish).

mod ahead;
mod attempt;
mod body;
mod catalogue;
mod collect;
mod commit;
mod destinations;
mod discover;
mod feed;
mod finished;
mod haul;
mod host;
mod items;
mod job;
mod log;
mod retention;
mod rotation;
mod sample;
mod sending;
mod staging;
mod tally;
mod work;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
pub use trawl_connectors::{Policy, test_connection};
pub use trawl_engine::check;
use trawl_expr::Map;
use trawl_runtime::{Peers, Shipper};

/// How an executor runs.
#[derive(Clone, Debug)]
pub struct Options {
    /// Unique to this process.
    pub id: String,
    pub group: String,
    pub policy: Arc<Policy>,
    /// What expressions see as `C.env`.
    pub exposed_env: Map,
    /// Whether someone is reading this process's stdout.
    pub has_stdout: bool,
}

/// The service.
pub struct Executor {
    options: Options,
    peers: Peers,
    shipper: Shipper,
    jobs: job::Jobs,
    tally: tally::Tally,
}

impl Executor {
    pub fn new(peers: Peers, shipper: Shipper, options: Options) -> Arc<Self> {
        Arc::new(Self { options, peers, shipper, jobs: job::Jobs::default(), tally: tally::Tally::default() })
    }

    /// Works for whoever orchestrates the group. After `stop` it checkpoints its tasks, hands them back and returns.
    pub async fn run(self: Arc<Self>, stop: CancellationToken) {
        tokio::select! {
            () = work::Worker::new(self.clone(), stop).run() => {}
            () = self.tally.report(&self.options.id, &self.options.group) => {}
        }
    }
}
